"""`~stream`: reads a reply as events, while it arrives."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable
from typing import Literal

import msgspec
from msgspec import Raw

from app.core.errors import BridgeError, ErrorBody
from app.core.wire import Output
from app.runtime.call import Call, Event
from app.runtime.controls import MOST_EVENTS
from app.runtime.jobs.job import cause_of, summed_up
from app.upstream.events import Frame, SseSplitter, splitter_for
from app.upstream.messages import MOCK_HEADER, Reply
from app.upstream.reading import Arriving
from ingest.common import media

Bound = Literal["events", "seconds", "size"]

# Other requests run between slices of this size.
SLICE_BYTES = 8 * 1024
RECHECK_SECONDS = 1
OPENS_JSON = re.compile(rb"\s*[{\[]")


class Events(Output):
    events: list[Raw]
    ended: bool
    """Whether the upstream ended the stream."""
    stopped_by: Bound | None = None
    error: ErrorBody | None = None


class EventReader:
    """Gathers the events, or hands each to the call's listener as it comes."""

    def __init__(
        self, call: Call, events: int | None, seconds: float, room: int, recheck: Callable[[], Awaitable[object]]
    ) -> None:
        """`room` bounds the bytes that are kept. `recheck` raises once the caller may no longer use the tool."""
        self._call = call
        self._most = events or (None if call.listener else MOST_EVENTS)
        self._seconds = seconds
        self._room = room
        self._recheck = recheck
        self._count = 0
        self._result = Events([], ended=False)

    def wants(self, status: int, content_type: str) -> bool:
        return True

    async def read(self, arriving: Arriving) -> Reply:
        result = self._result
        if self._call.listener:
            await self._call.listener.start(arriving.head)
        reading, checking = asyncio.create_task(self._read(arriving)), asyncio.create_task(self._keep_checking())
        try:
            done, _ = await asyncio.wait([reading, checking], timeout=self._seconds, return_when="FIRST_COMPLETED")
            result.stopped_by = done.pop().result() if done else "seconds"
            result.ended = result.stopped_by is None
        except BridgeError as cause:
            result.error = cause_of(cause)
        finally:
            reading.cancel()
            checking.cancel()
            await asyncio.gather(reading, checking, return_exceptions=True)
        return summed_up(self._call, arriving.head, result, None, result.error)

    async def _keep_checking(self) -> Bound | None:
        while True:
            await asyncio.sleep(RECHECK_SECONDS)
            await self._recheck()

    async def _read(self, arriving: Arriving) -> Bound | None:
        content_type = arriving.head.headers.get("content-type", "")
        splitter = splitter_for(content_type)
        is_sse, is_text = isinstance(splitter, SseSplitter), media.essence(content_type) == "text/plain"

        async def take(frames: Iterable[Frame]) -> Bound | None:
            for frame in frames:
                if len(frame.data) > self._room:
                    return "size"
                # In a log, a line that happens to be a number is still a line.
                is_json = not is_text or OPENS_JSON.match(frame.data)
                data = Raw(await arriving.as_json(frame.data, media.JSON if is_json else content_type))
                name, number = (arriving.as_text(part) if part else None for part in (frame.event, frame.id))
                await self._deliver(Event(event=name, id=number, data=data), is_sse)
                if self._count == self._most:
                    return "events"
            return "size" if splitter.pending > self._room else None

        self._call.progress("Reading the stream")
        async for piece in arriving.pieces:
            for start in range(0, len(piece), SLICE_BYTES):
                if bound := await take(splitter.feed(piece[start : start + SLICE_BYTES])):
                    return bound
                await asyncio.sleep(0)
            if MOCK_HEADER in arriving.head.headers and is_sse and b"data:" not in piece:
                # A document describes an event's data more often than the stream around it.
                await take([Frame(piece)])
        await take(splitter.finish())
        return None

    async def _deliver(self, event: Event, is_sse: bool) -> None:
        self._count += 1
        if self._call.listener:
            await self._call.listener.event(event)
            return
        kept = Raw(msgspec.json.encode(event)) if is_sse else event.data
        self._room -= len(kept)
        self._result.events.append(kept)
        self._call.progress(f"Events read: {self._count}")
        await self._call.context.hold(len(kept))
