"""Decodes a caller's JSON, within a bound on what that may cost."""

from typing import Any

from app.core.packing import decode_packed, is_light
from app.core.wire import decode_object
from app.runtime.context import RequestContext
from app.runtime.heavy_work import HeavyWork

# Even one string of this size takes milliseconds to look through.
INLINE_BYTES = 1024 * 1024


class Decoder:
    def __init__(self, work: HeavyWork, max_nesting: int) -> None:
        self._work = work
        self._max_nesting = max_nesting

    async def decode(self, context: RequestContext, content: bytes, levels_around: int = 0) -> dict[str, Any]:
        """Decodes a JSON object. The bulk of a large one stays packed, for whoever needs it to unpack in a child."""
        if len(content) <= INLINE_BYTES and is_light(content):
            return decode_object(content, self._max_nesting + levels_around)
        return await self._work.in_process(context, decode_packed, content, self._max_nesting + levels_around)
