"""Reads a reply that is still compressed, so that only the process that works on it holds it whole."""

import zlib
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")


def on_unpacked(reader: Callable[..., Result], packed: bytes, size: int, *arguments: Any) -> Result:
    # Told the size, zlib fills one buffer and does not join many.
    return reader(zlib.decompress(packed, bufsize=size + 1), *arguments)
