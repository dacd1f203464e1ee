"""`~feedback`: what callers learned about a place, for the callers after them."""

import secrets
from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta

from app.core.errors import not_found
from app.core.principal import Principal
from app.core.wire import NOT_BLANK, Done, Input, Output, convert, now
from app.runtime.places import Place, Target
from app.state.change_feed import ChangeFeed
from app.storage import feedback
from app.storage.database import Database
from app.storage.feedback import Entry
from ingest.model import Effect


class Submission(Input):
    title: Annotated[str, Meta(max_length=80, pattern=NOT_BLANK)]
    detail: Annotated[str, Meta(max_length=500, pattern=NOT_BLANK)]


class Vote(Input):
    vote: Literal["up", "down", "clear"]


class Receipt(Output):
    id: str
    path: str
    title: str
    at: datetime


class EntryView(Output):
    id: str
    title: str
    by: str
    at: datetime
    up: int
    down: int
    score: int
    path: str | None = None
    detail: str | None = None


class EntryList(Output):
    items: list[EntryView]


class PathFeedback:
    """The feedback of one place, for a principal that can see the place."""

    def __init__(self, database: Database, feed: ChangeFeed, principal: Principal, place: Place) -> None:
        if not place.path:
            raise not_found()
        self._database = database
        self._feed = feed
        self._principal = principal
        self._place = place
        self._path = place.lasting_path

    async def entries(self, *, hidden_too: bool) -> EntryList:
        entries = await self._database.read(feedback.at, self._path)
        return EntryList([_view(entry) for entry in entries if hidden_too or not entry.is_hidden])

    async def entry(self, entry_id: str) -> EntryView:
        entry = await self._find(entry_id)
        view = _view(entry)
        view.path, view.detail = self._place.path, entry.detail
        return view

    async def submit(self, arguments: dict[str, Any]) -> Receipt:
        self._require("call")
        given = convert(arguments, Submission)
        owner = self._principal.owner
        entry = Entry(f"fb_{secrets.token_hex(6)}", self._path, given.title.strip(), given.detail.strip(), owner, now())
        await self._feed.write(feedback.add, entry)
        return Receipt(entry.id, self._place.path, entry.title, entry.created_at)

    async def vote(self, entry_id: str, arguments: dict[str, Any]) -> EntryView:
        self._require("call")
        up = {"up": True, "down": False, "clear": None}[convert(arguments, Vote).vote]
        entry, owner = await self._find(entry_id), self._principal.owner
        return _view(await self._feed.write(feedback.vote, entry.id, owner, up))

    async def delete(self, entry_id: str) -> Done:
        self._require("admin")
        entry = await self._find(entry_id)
        await self._feed.write(feedback.remove, entry.id)
        return Done(True)

    async def _find(self, entry_id: str) -> Entry:
        for entry in await self._database.read(feedback.at, self._path):
            if entry.id == entry_id:
                return entry
        raise not_found()

    def _require(self, action: Literal["call", "admin"]) -> None:
        place = self._place
        effect: Effect | None = "destructive" if action == "admin" else None
        if isinstance(place, Target):
            # Whoever may call a tool may speak of it. A tool that takes no `call` asks for it with any effect.
            allowed = place.permits(
                self._principal, action, effect or (place.effect if action in place.needs else None)
            )
        else:
            allowed = self._principal.may(action, place.path, effect)
        if not allowed:
            raise not_found()


def _view(entry: Entry) -> EntryView:
    return EntryView(entry.id, entry.title, entry.owner, entry.created_at, entry.up, entry.down, entry.score)
