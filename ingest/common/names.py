"""Path segments made from a document's names."""

import re
import unicodedata
from collections.abc import Container

from ingest.common.words import part_humps

MAX_LENGTH = 100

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


def unique(name: str, taken: Container[str], separator: str = "-") -> str:
    """The name itself, or else the first of `name-2`, `name-3`... that is free."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}{separator}{number}"
    return candidate


def _joined(text: str, separator: str) -> str:
    # Marks (category M) are the vowels of Indic scripts and Thai, which `\w` would cut out.
    letters = unicodedata.normalize("NFKC", text).replace("İ", "i").lower()
    spaced = "".join(c if c.isalnum() or _is_vowel_mark(c) else " " for c in letters)
    return separator.join(spaced.split())[:MAX_LENGTH].rstrip(separator) or "unnamed"


def _is_vowel_mark(character: str) -> bool:
    is_emoji_selector = "\ufe00" <= character <= "\ufe0f"
    return unicodedata.category(character) in ("Mn", "Mc") and not is_emoji_selector
