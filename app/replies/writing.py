"""Writes results that may be large as JSON, piece by piece, within a limit on memory."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Raw

from app.core.errors import BridgeError, invalid
from app.replies import large
from app.replies.large import Large, decode

_LEAST_ROOM = 16 * 1024 * 1024

_encoder = msgspec.json.Encoder(enc_hook=lambda value: Raw(value.view))
encode = _encoder.encode


def room_for(content: bytes) -> int:
    """The most bytes that a result may have. The reply, the result and one copy of it stay under five replies."""
    return max(_LEAST_ROOM, len(content) * 7 // 4)


def no_room(room: int) -> BridgeError:
    message = f"The result is over its budget of {room} bytes of memory. Ask for fewer items or fields."
    return invalid(message, "result_too_large", limit=room)


def size_of(value: Any) -> int:
    """Its length as JSON, without copying the large values in it."""
    left_out: list[Large] = []
    written = msgspec.json.encode(value, enc_hook=left_out.append)
    return len(written) + sum(each.end - each.start - len("null") for each in left_out)


def large_in(value: Any) -> list[Large]:
    """The value itself if it is large, or else the large values that a list or dict was given."""
    found: list[Large] = []
    msgspec.json.encode(value, enc_hook=found.append)
    return found


def join(pieces: Iterable[Any], brackets: bytes, room: int) -> bytearray:
    """One array or object with the members of all the pieces."""
    written = bytearray()
    for piece in pieces:
        if piece:
            start = len(written)
            if start + size_of(piece) > room:
                raise no_room(room)
            _encoder.encode_into(piece, written, -1)
            written[start] = ord(",")
            del written[-1]
    if not written:
        return bytearray(brackets)
    written[0] = brackets[0]
    written.append(brackets[1])
    return written


def from_json(written: bytearray) -> Any:
    """What was written, as a part of a result. If it is large, it stays JSON."""
    return decode(written) if len(written) <= large.PIECE_BYTES else Raw(written)


def result_of(value: Any) -> Any:
    """The value as a part of a result, which is encoded and pickled. A large one stays JSON."""
    return Raw(msgspec.json.format(value.view, indent=-1)) if isinstance(value, Large) else value
