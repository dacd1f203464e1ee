"""Chooses, by a call's control fields, how its requests are made."""

from collections.abc import Awaitable, Callable
from functools import partial
from time import monotonic
from typing import Any

from msgspec.structs import replace

from app.core.errors import invalid
from app.runtime.call import Call
from app.runtime.controls import STREAM_SECONDS, Controls, Stream
from app.runtime.descriptions import Description
from app.runtime.jobs.bookmarks import Bookmarks, PagePlace, PollPlace
from app.runtime.jobs.job import Send, Step
from app.runtime.jobs.pages import Pager
from app.runtime.jobs.streams import EventReader
from app.runtime.jobs.waiting import wait_for
from app.runtime.places import Target
from app.settings import Settings
from app.upstream.messages import Reply
from app.upstream.reading import read_whole


class Jobs:
    def __init__(self, settings: Settings, bookmarks: Bookmarks) -> None:
        self._settings = settings
        self._bookmarks = bookmarks

    async def place(
        self, call: Call, target: Target, arguments: dict[str, Any], controls: Controls
    ) -> PagePlace | PollPlace | None:
        """Finds where `~next` or `~pages` starts, and refuses what cannot be done before anything is sent."""
        place = await self._bookmarks.find(call, arguments, controls.next) if controls.next else None
        if isinstance(place, PollPlace):
            return place if controls.wait is None else replace(place, seconds=controls.wait)
        if controls.pages:
            place = replace(place, pages=controls.pages) if place else PagePlace(Step(), controls.pages)
        if place and target.effect != "read":
            message = f"`{call.mark}pages` is for a tool whose effect is read, and this one's is {target.effect}."
            raise invalid(f"{message} Nothing was sent. If it only reads, an admin can override that.", "not_read_only")
        return place

    async def follow(
        self,
        call: Call,
        description: Description,
        arguments: dict[str, Any],
        controls: Controls,
        place: PagePlace | PollPlace | None,
        send: Send,
        recheck: Callable[[], Awaitable[object]],
    ) -> Reply:
        settings, keep = self._settings, partial(self._bookmarks.keep, call, arguments)
        longest = controls.timeout or settings.max_call_seconds
        if isinstance(place, PagePlace):
            pager = Pager(call, arguments, description.pagination, is_exact=description.is_pagination_set)
            return await pager.follow(send, place, keep, monotonic() + longest, settings.max_reply_bytes)
        if place or controls.wait is not None:
            return await wait_for(call, send, min(place.seconds if place else controls.wait or 0, longest), place, keep)
        stream = controls.stream or Stream()
        seconds = min(stream.seconds or (longest if call.listener or controls.timeout else STREAM_SECONDS), longest)
        call.reader = EventReader(call, stream.events, seconds, settings.max_reply_bytes, recheck)
        return await read_whole(await send(Step()), call.reader, settings.max_nesting)
