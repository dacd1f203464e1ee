"""Decoding a stored reply, and describing its values within a size."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from app.core.errors import invalid
from app.replies import large
from app.replies.large import Array, LargeDict, LargeList, LargeText, Object, Source, load, pieces
from ingest.common.excerpts import listing
from ingest.common.values import json_size

T = TypeVar("T")

TYPE_NAMES: dict[type, str] = {
    dict: "object",
    list: "array",
    LargeDict: "object",
    LargeList: "array",
    LargeText: "string",
    str: "string",
    int: "number",
    float: "number",
    bool: "bool",
    type(None): "null",
}


@contextmanager
def decoded(content: bytes) -> Iterator[Any]:
    """The reply's value. Nesting that is too deep for the decoder, or for the work done on it, is one clear error."""
    try:
        if len(content) > large.PIECE_BYTES:
            # Finding the pieces takes the syntax on trust. This checks it, and builds nothing.
            msgspec.json.decode(content, type=Raw)
        yield load(Source(content))
    except RecursionError:
        raise invalid("The reply is nested too deeply to be read in parts. Ask the endpoint for less.") from None
    except msgspec.DecodeError as error:
        raise invalid(f"The reply cannot be read in parts: {error}. Ask the endpoint for less.") from None


def type_name(value: Any) -> str:
    return TYPE_NAMES[type(value)]


def item_type(items: list[Any] | LargeList) -> str | None:
    names = {TYPE_NAMES[kind] for kind in (items.survey[1] if isinstance(items, LargeList) else set(map(type, items)))}
    return "mixed" if len(names) > 1 else next(iter(names), None)


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def start_of(text: str | LargeText, length: int) -> str:
    """`text[:length]`."""
    start = ""
    for piece in pieces(text):
        start += piece[: length - len(start)]
        if len(start) >= length:
            break
    return start


def members(value: Any) -> Iterable[tuple[str | int, Any]]:
    """A container's members, each after its key or index. Other values have none."""
    return value.items() if isinstance(value, Object) else enumerate(value) if isinstance(value, Array) else ()


def fitting(items: Iterable[T], budget: int) -> list[T]:
    """The leading items that take at most `budget` bytes as JSON."""
    kept = []
    for item in items:
        budget -= json_size(item) + 1
        if budget < 0:
            break
        kept.append(item)
    return kept


def quoted_list(names: Iterable[str]) -> str:
    return listing(names, 600, quote="`")
