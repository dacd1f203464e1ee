"""`~feedback`: what callers learned about a place, for the callers after them."""

import secrets
from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta

from app.catalog.view import Endpoint
from app.core.errors import not_found
from app.core.wire import NOT_BLANK, Done, Input, Output, convert, now
from app.runtime.context import RequestContext
from app.storage import feedback
from app.storage.feedback import Entry
from app.tools.builtin import Builtin
from app.tree.places import ROOT, Place, TagNode, lasting_path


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
    """The feedback of one place, for a key that can see the place."""

    def __init__(self, context: RequestContext, place: Place) -> None:
        if place is ROOT:
            raise not_found()
        self._context = context
        self._place = place
        self._path = lasting_path(place)
        self._shown_path = place.tool_path[1:] if isinstance(place, Endpoint) else place.path
        self._searched_in = place.collection.id if isinstance(place, TagNode) else None

    async def entries(self, *, hidden_too: bool) -> EntryList:
        entries = await self._context.service.database.read(feedback.at, self._path)
        return EntryList([_view(entry) for entry in entries if hidden_too or not entry.is_hidden])

    async def entry(self, entry_id: str) -> EntryView:
        entry = await self._find(entry_id)
        view = _view(entry)
        view.path, view.detail = self._shown_path, entry.detail
        return view

    async def submit(self, arguments: dict[str, Any]) -> Receipt:
        self._require("call")
        given = convert(arguments, Submission)
        owner = self._context.key.record.owner
        entry = Entry(f"fb_{secrets.token_hex(6)}", self._path, given.title.strip(), given.detail.strip(), owner, now())
        await self._context.service.feed.write(feedback.add, entry, self._searched_in)
        return Receipt(entry.id, self._shown_path, entry.title, entry.created_at)

    async def vote(self, entry_id: str, arguments: dict[str, Any]) -> EntryView:
        self._require("call")
        up = {"up": True, "down": False, "clear": None}[convert(arguments, Vote).vote]
        entry, owner = await self._find(entry_id), self._context.key.record.owner
        return _view(await self._context.service.feed.write(feedback.vote, entry.id, owner, up, self._searched_in))

    async def delete(self, entry_id: str) -> Done:
        self._require("admin")
        entry = await self._find(entry_id)
        await self._context.service.feed.write(feedback.remove, entry.id, self._searched_in)
        return Done(True)

    async def _find(self, entry_id: str) -> Entry:
        for entry in await self._context.service.database.read(feedback.at, self._path):
            if entry.id == entry_id:
                return entry
        raise not_found()

    def _require(self, action: Literal["call", "admin"]) -> None:
        if action == "call" and isinstance(self._place, Endpoint):
            allowed = self._context.visible.may_call(self._place)
        else:
            node = self._shown_path.rpartition("/")[0] if isinstance(self._place, Endpoint | Builtin) else None
            effect: Literal["destructive"] | None = "destructive" if action == "admin" else None
            allowed = self._context.key.may(action, self._shown_path, node or self._shown_path, effect=effect)
        if not allowed:
            raise not_found()


def _view(entry: Entry) -> EntryView:
    return EntryView(entry.id, entry.title, entry.owner, entry.created_at, entry.up, entry.down, entry.score)
