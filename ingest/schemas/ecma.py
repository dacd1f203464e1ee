"""Reads a regular expression as ECMA-262 does, and rewrites what other engines would refuse or misread."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_ESCAPE = (
    r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}"
    r"|\\[upPx]\{[\w= ]+\}|\\c[A-Za-z]|\\0[0-7]{0,2}|\\."
)
_TOKEN = re.compile(
    # ECMA-262 has `[^]` for any character. In `[^]a]`, as other dialects write it, the first `]` is a member.
    r"(?P<set>\[\^?(?:\](?=[^\[\]]*+\]))?(?:\[:[a-z]+:\]|\\.|[^\]\\])*+\])"
    r"|(?P<backreference>\\k<\w+>|\\[1-9][0-9]*)"
    r"|(?P<assertion>[$^]|\\[bBAz]|\(\?[a-zA-Z-]+\))"
    r"|(?P<open>\((?:\?(?:[:=!>]|<[=!]|P?<\w+>|[a-zA-Z-]+:))?)|(?P<close>\))|(?P<bar>\|)"
    r"|(?P<repeat>(?:[*+?]|\{ *(?:[0-9]{1,10} *(?:, *[0-9]{0,10} *)?|,[0-9]{1,10})\})[?+]?)"
    rf"|(?P<character>{_ESCAPE}|.)",
    re.DOTALL,
)
_ONE_MEMBER = rf"\[:[a-z]+:\]|{_ESCAPE}|."
_SHORTHAND = r"\\[dDwWsS]|\\[pP]\{[\w= ]+\}|\[:[a-z]+:\]"
_MEMBER = re.compile(rf"((?>{_ONE_MEMBER}))(?:-((?>{_ONE_MEMBER})))?", re.DOTALL)
_POSIX = {
    "[:alpha:]": "A-Za-z",
    "[:alnum:]": "A-Za-z0-9",
    "[:digit:]": "0-9",
    "[:xdigit:]": "0-9A-Fa-f",
    "[:lower:]": "a-z",
    "[:upper:]": "A-Z",
    "[:space:]": r"\s",
    "[:blank:]": r" \t",
    "[:word:]": r"\w",
    "[:print:]": " -~",
    "[:graph:]": "!-~",
    "[:punct:]": r"!-/:-@\[-`{-~",
    "[:cntrl:]": r"\x00-\x1f\x7f",
    "[:ascii:]": r"\x00-\x7f",
}


class Token(NamedTuple):
    kind: str
    """The name of a group of `_TOKEN`."""
    text: str


def tokens(pattern: str) -> list[Token]:
    return [Token(match.lastgroup or "", match[0]) for match in _TOKEN.finditer(pattern)]


def members(character_set: str) -> tuple[str, list[tuple[str, str]]]:
    """A set's opening, and its members: each is the two ends of a range, or one member and an empty string."""
    opening = "[^" if character_set.startswith("[^") else "["
    return opening, _MEMBER.findall(character_set[len(opening) : -1])


@lru_cache(maxsize=256)
def respell(pattern: str) -> str:
    """The same pattern, in a spelling that has one meaning in ECMA-262 and in the validator's engine."""
    return "".join(_respelled(tokens(pattern)))


def _respelled(parts: list[Token]) -> Iterator[str]:
    groups = [text for kind, text in parts if kind == "open" and (text == "(" or re.search(r"<\w+>", text))]
    numbers = {text.removeprefix("(?").removeprefix("P"): number for number, text in enumerate(groups, 1)}
    for kind, text in parts:
        if kind == "set":
            yield _respelled_set(text)
        elif kind == "backreference" and text[2:] in numbers:
            yield f"(?:\\{numbers[text[2:]]})"
        elif kind == "character":
            yield r"\{" if text == "{" else _respelled_character(text)
        else:
            yield text


def _respelled_set(text: str) -> str:
    if text == "[^]":
        return r"[\s\S]"
    written, ranges = members(text)
    for ends in ranges:
        first, last = ({r"\b": r"\x08", "]": r"\]"}.get(end) or _respelled_character(end) for end in ends)
        # In `[\w-.]` there is no range, so the hyphen stands for itself.
        between = r"\-" if any(re.fullmatch(_SHORTHAND, end) for end in ends) else "-"
        written += _POSIX.get(first, first) + (between + _POSIX.get(last, last) if last else "")
    return written + "]"


def _respelled_character(text: str) -> str:
    if len(text) == 12 and text[6:8] == r"\u":
        return bytes.fromhex(text.replace(r"\u", "")).decode("utf-16-be")
    if text.startswith(r"\0"):
        return f"\\x{int(text[1:], 8):02x}"
    if len(text) == 3 and text.startswith(r"\c"):
        return f"\\x{ord(text[2]) % 32:02x}"
    # To the engine, `\<` and `\>` are the ends of a word.
    return text[1] if len(text) == 2 and (text[1] in "<>" or not text.isascii()) else text
