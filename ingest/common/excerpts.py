"""Text of any length, made short enough for a message."""

from collections.abc import Iterable


def clip(text: str, length: int = 60) -> str:
    return text if len(text) <= length else text[:length] + "…"


def shorten(text: str, length: int) -> str:
    """One line of at most `length` characters."""
    line = " ".join(text[: length * 8].split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


def listing(names: Iterable[str], length: int = 400, quote: str = "") -> str:
    """As many of the names as fit in `length` characters, and a count of the rest."""
    names, shown = list(names), list[str]()
    for name in names:
        name = quote + clip(name, 80) + quote
        length -= len(name) + 2
        if length < 0:
            return f"{', '.join(shown)} and {len(names) - len(shown)} more"
        shown.append(name)
    return ", ".join(shown) or "none"
