"""Turning an upstream's answer into a reply, at the cost of the caller who asked for it."""

import asyncio
from base64 import b64decode
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Protocol

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from multidict import CIMultiDict

from app.core.errors import BridgeError
from app.settings import Settings
from app.upstream.auth.masking import Mask, mask_of
from app.upstream.decoding import Decoded, classify, decode, decode_headers, json_of, whole_part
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


class Arriving(Struct):
    """A successful reply whose body is still on its way."""

    head: Reply
    """Its status and headers."""
    pieces: AsyncIterator[bytes]
    """Decompressed, but not masked. It raises a `BridgeError` if the body breaks off."""
    mask: Mask
    as_json: Callable[[bytes, str], Awaitable[bytes]]
    """Decodes and masks a part of the body that has the given content type, as a whole reply would be."""
    seconds: float | None = None
    """How long the upstream is given to answer. None if the body has arrived already."""

    def as_text(self, content: bytes) -> str:
        return self.mask.in_text(content.decode(errors="replace"))


class Reader(Protocol):
    """Takes a successful reply's body as it arrives, so that it is never whole in memory."""

    def wants(self, status: int, content_type: str) -> bool: ...

    async def read(self, arriving: Arriving) -> Reply:
        """Gives the reply that the caller gets. It must bound its own time and bytes, since nothing else does."""


class Reading(Struct, frozen=True):
    """How one caller's reply is waited for and counted, and where it is decoded."""

    hold: Hold | None
    in_thread: Offload
    in_process: Offload
    seconds: float | None = None
    """The caller's own time limit."""
    reader: Reader | None = None

    async def take(
        self,
        reader: Reader,
        head: Reply,
        pieces: AsyncIterator[bytes],
        mask: Mask,
        max_nesting: int,
        seconds: float | None = None,
    ) -> Reply:
        async def as_json(content: bytes, content_type: str) -> bytes:
            part = Answer(head.status, CIMultiDict({"Content-Type": content_type}), content)
            return (await replace(self, hold=None).reply(part, mask, max_nesting, False)).json

        return replace(await reader.read(Arriving(head, pieces, mask, as_json, seconds)), was_read=True)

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


async def read_whole(reply: Reply, reader: Reader, max_nesting: int) -> Reply:
    """Gives a reader a successful reply that came whole, as a mock's does, or that of a provider with no streams."""
    if reply.was_read or not 200 <= reply.status < 300:
        return reply
    content_type = reply.headers.get("content-type", media.JSON)

    async def pieces() -> AsyncIterator[bytes]:
        if reply.binary_type or classify(content_type)[0] == "binary":
            yield await asyncio.to_thread(lambda: b64decode(reply.base64) if reply.json != b'""' else b"")
        elif reply.json.startswith(b'"') and (classify(content_type)[0] != "json" or reply.json == b'""'):
            yield msgspec.json.decode(reply.json).encode()
        else:
            yield reply.json

    head = replace(reply, headers=reply.headers | {"content-type": content_type}, json=b"null")
    return await UNCOUNTED.take(reader, head, pieces(), mask_of(), max_nesting)


def add_what_arrived(error: Unfinished, mask: Mask, settings: Settings) -> None:
    """Puts the whole lines and values of a stream into its error. They are of use even though it never ended."""
    answer, longest = error.answer, settings.inline_reply_bytes
    content_type = answer.headers.get("Content-Type", "")
    content = whole_part(answer.content[:longest], content_type)
    result = decode(content, content_type, mask, settings.max_nesting)
    if content and not result.too_deep:
        error.body.upstream = upstream_answer(Reply(answer.status, {}, result.json or content), longest)
        error.body.details["bytesRead"] = len(answer.content)
