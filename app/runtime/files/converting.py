"""Between a file's bytes and a reply's JSON. It runs in a child process, so it imports no more than that takes."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from app.upstream.auth.masking import mask_of
from app.upstream.decoding import decode, json_of

Result = TypeVar("Result")


class Binary(Struct):
    base64: bytes


def on_file(
    reader: Callable[..., Result], content: bytes, content_type: str, max_nesting: int, *arguments: Any
) -> Result:
    """Gives a reader of replies the JSON that this content would have been as one."""
    return reader(
        json_of(decode(content, content_type, mask_of(), max_nesting, True), content, max_nesting), *arguments
    )


def as_file(json: bytes, is_wrapped: bool) -> bytes:
    """Takes text or bytes out of the JSON that wraps them."""
    if not is_wrapped:
        return json
    value: str | Binary = msgspec.json.decode(json, type=str | Binary)
    return value.base64 if isinstance(value, Binary) else value.encode()
