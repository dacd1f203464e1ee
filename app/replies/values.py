"""Decoding a stored reply, and describing its values within a size."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec

from app.core.errors import invalid
from ingest.common.excerpts import listing
from ingest.common.values import json_size

T = TypeVar("T")

TYPE_NAMES: dict[type, str] = {
    dict: "object",
    list: "array",
    str: "string",
    int: "number",
    float: "number",
    bool: "bool",
    type(None): "null",
}


def _fraction(digits: str) -> float | str:
    """A number beyond any float becomes its text, rather than making the whole reply unreadable."""
    number = float(digits)
    return number if math.isfinite(number) else digits


_decode = msgspec.json.Decoder(float_hook=_fraction).decode


@contextmanager
def decoded(content: bytes) -> Iterator[Any]:
    """The reply's value. Nesting that is too deep for the decoder, or for the work done on it, is one clear error."""
    try:
        yield _decode(content)
    except RecursionError:
        raise invalid("The reply is nested too deeply to be read in parts. Ask the endpoint for less.") from None
    except msgspec.DecodeError as error:
        raise invalid(f"The reply cannot be read in parts: {error}. Ask the endpoint for less.") from None


def type_name(value: Any) -> str:
    return TYPE_NAMES[type(value)]


def item_type(items: list[Any]) -> str | None:
    names = {TYPE_NAMES[kind] for kind in set(map(type, items))}
    return "mixed" if len(names) > 1 else next(iter(names), None)


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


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
