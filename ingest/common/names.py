"""Path segments made from a document's names."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Container

from ingest.common.words import part_humps

MAX_LENGTH = 100
_TRIED_IN_TURN = 16

_NOT_A_WORD = re.compile(r"\W")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]")
_SPRINGFOX = re.compile(r"(\w+)Using(?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS)(?:_\d+)?")
_NESTJS = re.compile(r"([A-Z][A-Za-z0-9]*)Controller_(\w+)")
_EXTENSIONS = re.compile(r"(?<=.)(\.(json|ya?ml|zip|txt|swagger|postman|postman_collection))+$", re.IGNORECASE)


def slug(text: str) -> str:
    """`Public Data` -> `public-data`."""
    return _joined(text, "-")


def collection_slug(name: str) -> str:
    """`specs/Forecast API.yaml` -> `forecast-api`."""
    base = re.split(r"[/\\]", name.rstrip("/\\"))[-1]
    return slug(_EXTENSIONS.sub("", base))


def snake_case(text: str) -> str:
    """`getPetByID` -> `get_pet_by_id`."""
    return _joined(part_humps(text), "_")


def tool_name(operation_id: str, method: str, path: str) -> str:
    return snake_case(operation_id if any(map(str.isalnum, operation_id)) else f"{method} {path}")


def short_tool_name(operation_id: str, method: str, path: str) -> str:
    """A tool's name without what a generator added to its function's name, or nothing if none did."""
    # FastAPI adds the route and the method.
    route = f"{_NOT_A_WORD.sub('_', path)}_{method.lower()}" if operation_id.endswith(method.lower()) else ""
    if route and operation_id.endswith(route):
        kept = operation_id.removesuffix(route)
    elif found := _SPRINGFOX.fullmatch(operation_id) or _NESTJS.fullmatch(operation_id):
        kept = " ".join(found.groups())
    else:
        return ""
    return snake_case(kept) if any(map(str.isalnum, kept)) else ""


def unique(name: str, taken: Container[str], separator: str = "-") -> str:
    """The name itself, or else the first of `name-2`, `name-3`... that is free.

    A long run of taken numbers is searched by halves, which may pass over a gap in it.
    """

    def is_free(number: int) -> bool:
        return f"{name}{separator}{number}" not in taken

    if name not in taken:
        return name
    last_taken, free = 1, 2
    while not is_free(free):
        last_taken, free = free, free + 1 if free < _TRIED_IN_TURN else free * 2
    return f"{name}{separator}{bisect_left(range(free), True, last_taken + 1, key=is_free)}"


def _joined(text: str, separator: str) -> str:
    # Marks (category M) are the vowels of Indic scripts and Thai, which `\w` would cut out.
    letters = unicodedata.normalize("NFKC", text).replace("İ", "i").lower()
    spaced = _NOT_ALPHANUMERIC.sub(lambda found: found[0] if _is_vowel_mark(found[0]) else " ", letters)
    return separator.join(spaced.split())[:MAX_LENGTH].rstrip(separator) or "unnamed"


def _is_vowel_mark(character: str) -> bool:
    is_emoji_selector = "\ufe00" <= character <= "\ufe0f"
    return unicodedata.category(character) in ("Mn", "Mc") and not is_emoji_selector
