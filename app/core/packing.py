"""Keeps the bulk of a large JSON message as bytes, so that the service never builds millions of values from it."""

from typing import Any

import msgspec
from msgspec import Raw

from app.core.errors import invalid
from app.core.wire import decode_object

LIGHT_VALUES = 5_000
# An MCP message has the names that the service reads this deep: params, arguments, parameters, and a parameter.
OPEN_LEVELS = 4
OPEN_MEMBERS = 1_000


def is_light(content: bytes) -> bool:
    """Whether decoding it takes a few milliseconds at most. Commas and brackets in strings count too, to be quick."""
    return len(content) <= LIGHT_VALUES or _values_in(content) <= LIGHT_VALUES


def decode_packed(content: bytes, max_nesting: int) -> dict[str, Any]:
    """Decodes a JSON object, and packs its bulky members as `Raw`. It is slow, so it runs in a child process."""
    value = decode_object(content, max_nesting)
    if len(value) > OPEN_MEMBERS:
        raise invalid(f"The body has {len(value)} names, and no tool takes over {OPEN_MEMBERS}.", "too_many_names")
    return _Packer().members(value, OPEN_LEVELS)


def is_packed(value: Any, levels: int = OPEN_LEVELS) -> bool:
    if isinstance(value, dict) and levels:
        return any(is_packed(member, levels - 1) for member in value.values())
    return isinstance(value, Raw)


def unpacked(value: dict[str, Any]) -> dict[str, Any]:
    """Decodes what was packed, which is slow."""
    whole: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(value)) if is_packed(value) else value
    return whole


class _Packer:
    def __init__(self) -> None:
        self._room = LIGHT_VALUES

    def members(self, value: dict[str, Any], levels: int) -> dict[str, Any]:
        self._room -= len(value)
        return {name: self._member(member, levels - 1) for name, member in value.items()}

    def _member(self, value: Any, levels: int) -> Any:
        if not isinstance(value, dict | list):
            return value
        if isinstance(value, dict) and levels and len(value) <= min(self._room, OPEN_MEMBERS):
            return self.members(value, levels)
        content = msgspec.json.encode(value)
        if (count := _values_in(content)) > self._room:
            return Raw(content)
        self._room -= count
        return value


def _values_in(content: bytes) -> int:
    """Counts them roughly, and stops once there are too many."""
    count, step = 0, 256 * 1024
    for start in range(0, len(content), step):
        count += sum(content.count(mark, start, start + step) for mark in (b",", b"[", b"{"))
        if count > LIGHT_VALUES:
            break
    return count
