"""Keeps the place that a job has reached, under a short handle that works on any replica."""

import hashlib
import re
import secrets
from datetime import timedelta
from typing import Any

import msgspec
from msgspec import Struct

from app.core.errors import BridgeError, invalid
from app.core.wire import now
from app.runtime.call import Call
from app.runtime.jobs.job import Step
from app.settings import Settings
from app.storage import replies
from app.storage.database import Database

HANDLE = re.compile("next_[0-9a-f]{20}")


class PagePlace(Struct, tag="page"):
    step: Step
    pages: int
    items: str | None = None
    """Where replies have their list."""
    position: int | None = None
    """The next page's number or offset, where pages are counted."""
    passed: int = 0
    """How many items came before."""
    seen: list[str] = []
    """Digests of the latest pages and steps, by which a loop is noticed."""
    is_trial: bool = False
    """Whether it asks for page 1, which may turn out to be the page that was just read."""


class PollPlace(Struct, tag="poll"):
    step: Step
    seconds: float
    not_before: float = 0
    """As a Unix time, since the upstream's `Retry-After` holds across calls."""
    result_url: str | None = None
    """Where the result is, if that is not where the status is."""


class Bookmark(Struct):
    call: str
    """A digest of the tool and its arguments."""
    place: PagePlace | PollPlace


class Bookmarks:
    """They are stored with the large replies, and share their lifetime and quota."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self._database = database

    async def keep(self, call: Call, arguments: dict[str, Any], place: PagePlace | PollPlace) -> str:
        content = msgspec.json.encode(Bookmark(await _digest(call, arguments), place))
        handle, expiry = f"next_{secrets.token_hex(10)}", now() + timedelta(seconds=self._settings.stored_reply_seconds)
        quota = self._settings.stored_reply_bytes
        await self._database.write(replies.add, handle, call.principal.id, content, len(content), expiry, quota)
        return handle

    async def find(self, call: Call, arguments: dict[str, Any], handle: str) -> PagePlace | PollPlace:
        content = None
        if HANDLE.fullmatch(handle):
            content = await self._database.read(replies.read, handle, call.principal.id)
        if not content:
            message = f"`{call.mark}next` is not a `next` that this key was given, or it has expired. Nothing was sent."
            raise BridgeError("not_found", message, reason="no_such_next")
        bookmark = msgspec.json.decode(content, type=Bookmark)
        if bookmark.call != await _digest(call, arguments):
            message = f"`{call.mark}next` goes with the same tool and other arguments as the call that gave it."
            raise invalid(f"{message} Nothing was sent.", "next_of_another_call")
        return bookmark.place


async def _digest(call: Call, arguments: dict[str, Any]) -> str:
    def digest() -> str:
        return hashlib.sha256(msgspec.json.encode([call.record.tool, arguments], order="sorted")).hexdigest()

    return await call.work.in_thread(call.context, digest)
