"""Finds the answer to one request among the messages that an MCP server sends for it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec import Raw, Struct

from app.core.errors import BridgeError, over_limit
from app.core.wire import decoded
from app.runtime.call import Call
from app.upstream.error_replies import one_line
from app.upstream.events import SSE, SseSplitter
from app.upstream.messages import Reply
from app.upstream.net.connection_errors import MAY_HAVE_ACTED, Unfinished
from app.upstream.reading import Arriving
from ingest.common import media

# A stream that has answered should end. Waiting this long for that keeps its connection for the next call.
ENDING_SECONDS = 0.05
COUNTED_STEP = 64 * 1024
EVENTS_PER_TURN = 50


class Fault(Struct):
    code: int
    message: str = ""


class _Progress(Struct):
    progress: float = 0
    total: float | None = None
    message: str | None = None


class Message(Struct):
    jsonrpc: str
    id: int | str | None = None
    method: str | None = None
    params: Raw = Raw()
    result: Raw = Raw()
    error: Fault | None = None

    @property
    def progress(self) -> str:
        """Puts a progress notification into words."""
        said = decoded(self.params, _Progress) or _Progress()
        return one_line(said.message or f"{said.progress:g}" + (f" of {said.total:g}" if said.total else ""))


class Answer:
    """A `Reader` for a reply that is a stream of events. It may be given several, if the server breaks off."""

    def __init__(
        self,
        path: str,
        number: int,
        seconds: float,
        most_bytes: int,
        hear: Callable[[Message], Awaitable[None]],
        call: Call | None,
        only_reads: bool,
    ) -> None:
        self.message: Message | None = None
        self.last_id = ""
        """Of the last event that had one."""
        self._path, self._number = path, number
        self._seconds, self._deadline = seconds, asyncio.get_running_loop().time() + seconds
        self._most_bytes, self._size, self._counted = most_bytes, 0, 0
        self._hear, self._call, self._only_reads = hear, call, only_reads

    def wants(self, status: int, content_type: str) -> bool:
        return media.essence(content_type) == SSE

    async def read(self, arriving: Arriving) -> Reply:
        try:
            async with asyncio.timeout_at(self._deadline) as timer:
                await self._read_events(arriving)
                if self.message:
                    timer.reschedule(asyncio.get_running_loop().time() + ENDING_SECONDS)
                    with suppress(BridgeError):
                        await anext(arriving.pieces, None)
        except TimeoutError:
            if self.message is None:
                raise self._too_late() from None
        except Unfinished:
            if not self.last_id:
                raise
        return arriving.head

    async def pause(self, seconds: float) -> None:
        if asyncio.get_running_loop().time() + seconds >= self._deadline:
            raise self._too_late()
        await asyncio.sleep(seconds)

    async def _read_events(self, arriving: Arriving) -> None:
        splitter = SseSplitter()
        async for piece in arriving.pieces:
            await self._count(len(piece))
            for count, frame in enumerate(splitter.feed(piece), 1):
                self.last_id = one_line((frame.id or b"").decode(errors="replace")) or self.last_id
                said = decoded(await arriving.as_json(frame.data, media.JSON), Message) if frame.data else None
                if said and said.method:
                    await self._hear(said)
                elif said and said.id in (self._number, None):
                    self.message = said
                    return
                if not count % EVENTS_PER_TURN:
                    await asyncio.sleep(0)

    async def _count(self, size: int) -> None:
        self._size += size
        if self._size > self._most_bytes:
            said = over_limit(f"The reply from the server of /{self._path}", "max_reply_bytes", self._most_bytes)
            raise self._failed(said, "reply_too_large", retryable=False)
        if self._call and self._size - self._counted >= COUNTED_STEP:
            await self._call.context.hold(self._size - self._counted)
            self._counted = self._size

    def _too_late(self) -> BridgeError:
        said = (
            f"The server of /{self._path} did not answer in {self._seconds:g} s. The control field `timeout` sets that."
        )
        return self._failed(said, "upstream_timeout", retryable=self._only_reads)

    def _failed(self, said: str, reason: str, *, retryable: bool) -> BridgeError:
        message = said if self._only_reads else f"{said} {MAY_HAVE_ACTED}"
        return BridgeError("unavailable", message, reason=reason, retryable=retryable, details={"mount": self._path})
