"""Names taken apart into the words that they are made of."""

import re
from functools import lru_cache

Words = tuple[str, ...]

# `getPet`, `v2Pets` and `HTTPServer` part before the capital; the plural in `userIDs` stays whole.
_HUMP = re.compile(r"(?=[A-Z])(?:(?<=[a-z0-9])|(?<=[A-Z])(?=.(?!s(?![a-z]))[a-z]))")
_WORD = re.compile(r"[^\W_]+")


def part_humps(text: str) -> str:
    return text if text.islower() else _HUMP.sub(" ", text)


@lru_cache(maxsize=8192)
def singular_words(name: str) -> Words:
    """`userCategories` and `user_category` both give `("user", "category")`."""
    return tuple(_singular(word) for word in _WORD.findall(part_humps(name).lower()))


def _singular(word: str) -> str:
    """Only has to agree with itself on both forms of a word: `movie` and `movies` both give `movy`."""
    if len(word) < 3:
        return word
    if word.endswith(("ies", "ie")):
        return word[: word.rindex("ie")] + "y"
    if word.endswith(("sses", "uses", "xes", "ches", "shes")):
        return word[:-2]
    if word.endswith(("che", "use")):
        return word[:-1]
    return word if word.endswith(("ss", "us")) else word.removesuffix("s")
