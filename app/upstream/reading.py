"""Turning an upstream's answer into a reply, at the cost of the caller who asked for it."""

import asyncio
from collections.abc import Awaitable, Callable

from msgspec import Struct

from app.core.errors import BridgeError
from app.settings import Settings
from app.upstream.auth.masking import Mask
from app.upstream.decoding import Decoded, decode, decode_headers, json_of, whole_part
from app.upstream.error_replies import upstream_answer
from app.upstream.messages import Reply
from app.upstream.net.connection_errors import Unfinished
from app.upstream.net.outgoing import Answer, Hold
from ingest.common import media

# The largest bodies that are decoded on the event loop, and in a thread. A child process takes the rest.
_PLAIN_SIZES = 64 * 1024, 1024 * 1024
# A body that echoes a credential is gone through value by value, at a hundred times the cost.
_ECHOING_SIZES = 8 * 1024, 128 * 1024

Offload = Callable[..., Awaitable[Decoded]]
"""Runs `function(*arguments)` away from the event loop. Both, and the result, can be pickled."""


class Reading(Struct, frozen=True):
    """How one caller's reply is counted, and where it is decoded."""

    hold: Hold | None
    in_thread: Offload
    in_process: Offload

    async def reply(self, answer: Answer, mask: Mask, max_nesting: int, expects_json: bool) -> Reply:
        content = answer.content
        job = content, answer.headers.get("Content-Type", ""), mask, max_nesting, expects_json
        size = len(content)
        echoes = _ECHOING_SIZES[0] < size <= _PLAIN_SIZES[1] and mask.suspects(content)
        on_loop, in_thread = _ECHOING_SIZES if echoes else _PLAIN_SIZES
        if size <= on_loop:
            result = decode(*job)
        else:
            result = await (self.in_thread(decode, *job) if size <= in_thread else self._decode_large(*job))
            if self.hold and result.json and len(result.json) > size:
                await self.hold(len(result.json) - size)
        reply = Reply(answer.status, decode_headers(answer.headers, mask), json_of(result, content, max_nesting))
        if result.is_binary:
            reply.binary_type = media.essence(reply.headers.get("content-type", "")) or media.BYTES
        return reply

    async def _decode_large(self, *job: object) -> Decoded:
        try:
            return await self.in_process(decode, *job)
        except BridgeError as error:
            if error.body.reason != "over_limit":
                raise
        # The upstream has acted, so its reply must not be lost. Its size bounds the work.
        return await self.in_thread(decode, *job)


UNCOUNTED = Reading(None, asyncio.to_thread, asyncio.to_thread)
"""For a request that no caller made."""


def add_what_arrived(error: Unfinished, mask: Mask, settings: Settings) -> None:
    """Puts the whole lines and values of a stream into its error. They are of use even though it never ended."""
    answer, longest = error.answer, settings.inline_reply_bytes
    content_type = answer.headers.get("Content-Type", "")
    content = whole_part(answer.content[:longest], content_type)
    result = decode(content, content_type, mask, settings.max_nesting)
    if content and not result.too_deep:
        error.body.upstream = upstream_answer(Reply(answer.status, {}, result.json or content), longest)
        error.body.details["bytesRead"] = len(answer.content)
