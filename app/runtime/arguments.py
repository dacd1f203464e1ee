"""Decodes a caller's JSON, and takes the control fields out of a call's arguments."""

from typing import Any

from msgspec import Struct

from app.core.errors import invalid
from app.core.packing import decode_packed, is_light
from app.core.wire import Input, convert, decode_object
from app.runtime.context import RequestContext
from app.runtime.heavy_work import HeavyWork

# Even one string of this size takes milliseconds to look through.
INLINE_BYTES = 1024 * 1024


class Destination(Input):
    """Where a call goes. As `~expect`, it is where its caller was told that it would go."""

    mock: bool | None = None
    origin: str | None = None


class Controls(Struct, frozen=True):
    dry_run: bool = False
    select: str | None = None
    expect: Destination | None = None


class Decoder:
    def __init__(self, work: HeavyWork, max_nesting: int) -> None:
        self._work = work
        self._max_nesting = max_nesting

    async def decode(self, context: RequestContext, content: bytes, levels_around: int = 0) -> dict[str, Any]:
        """Decodes a JSON object. The bulk of a large one stays packed, for whoever needs it to unpack in a child."""
        if len(content) <= INLINE_BYTES and is_light(content):
            return decode_object(content, self._max_nesting + levels_around)
        return await self._work.in_process(context, decode_packed, content, self._max_nesting + levels_around)


def take_controls(arguments: dict[str, Any]) -> Controls:
    """Removes the control fields from the arguments, and returns them."""
    dry_run, selection = arguments.pop("~dry_run", None), arguments.pop("~select", None)
    if not isinstance(dry_run, bool | None):
        raise invalid("`~dry_run` must be true or false.")
    if not isinstance(selection, str | None):
        raise invalid("`~select` must be a JMESPath expression, such as `items[].id`.")
    expected = arguments.pop("~expect", None)
    if not isinstance(expected, dict | None):
        raise invalid('`~expect` must be an object, such as {"mock": true}.')
    return Controls(bool(dry_run), selection, convert(expected, Destination) if expected else None)
