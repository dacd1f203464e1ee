"""`system/annotation`: the admin's notes, which help and `inspect` show."""

from typing import Annotated, Any

from msgspec import Meta
from sqlalchemy import Connection

from app.core.errors import BridgeError, invalid, not_found
from app.core.expectations import check_whole
from app.core.mount_records import is_within, tree_path
from app.core.principal import Principal
from app.core.rules import MAX_DEPTH
from app.core.wire import NOT_BLANK, Done, Input, Output, Text, now
from app.runtime.mounts import SEES_ALL, Mounts
from app.state.change_feed import ChangeFeed
from app.state.notes import Notes
from app.storage import changes, notes
from app.storage.audit import Record
from app.storage.notes import Note
from app.tools.builtin import Module

NOTE_LENGTH = 2000

NotePath = Annotated[Text, Meta(max_length=1000, description="Of a node or a tool. The root's is empty.")]

annotation = Module("system/annotation", "Notes from the admin, shown in the help of a path.")


class OneNote(Input):
    path: NotePath


class NoteChange(OneNote):
    expect: Annotated[dict[str, Any], Meta(description="Refuse unless `get` gives this. {} is absent.")] | None = None


class NewNote(NoteChange, kw_only=True):
    text: Annotated[str, Meta(pattern=NOT_BLANK)]


class NoteQuery(Input):
    prefix: NotePath | None = None


class NoteList(Output):
    items: list[Note]


@annotation.tool("set", action="admin", effect="write")
async def set_note(arguments: NewNote, principal: Principal, mounts: Mounts, feed: ChangeFeed, record: Record) -> Note:
    """Set the note on a path, of at most 2000 characters."""
    note = Note(tree_path(arguments.path), arguments.text.strip(), now(), principal.holder)
    record.subject = f"/{note.path}"
    if len(note.text) > NOTE_LENGTH:
        raise invalid(f"A note has at most {NOTE_LENGTH} characters, and this one has {len(note.text)}.")
    if note.path and not await _is_in_tree(mounts, note.path):
        raise not_found()

    def store(connection: Connection) -> None:
        _check_expected(connection, arguments)
        notes.put(connection, note)

    await feed.write(store)
    return note


@annotation.tool("get")
async def get_note(arguments: OneNote, principal: Principal, known: Notes) -> Note:
    """Show the note on a path."""
    note = known.rows.get(tree_path(arguments.path))
    if note is None or not _may_read(principal, note):
        raise not_found()
    return note


@annotation.tool("list")
async def list_notes(arguments: NoteQuery, principal: Principal, known: Notes) -> NoteList:
    """List the notes on the paths that this key can read."""
    prefix = tree_path(arguments.prefix or "")
    return NoteList(
        [each for each in known.rows.values() if is_within(each.path, prefix) and _may_read(principal, each)]
    )


@annotation.tool("remove", action="admin", effect="destructive")
async def remove_note(arguments: NoteChange, feed: ChangeFeed, record: Record) -> Done:
    """Remove the note on a path."""
    record.subject = f"/{tree_path(arguments.path)}"

    def remove(connection: Connection) -> bool:
        _check_expected(connection, arguments)
        return notes.remove(connection, tree_path(arguments.path))

    if not await feed.write(remove):
        raise not_found()
    return Done(True)


def _check_expected(connection: Connection, change: NoteChange) -> None:
    if change.expect is not None:
        changes.begin(connection)
        path = tree_path(change.path)
        check_whole(f"The note on /{path}", notes.every(connection).get(path), change.expect)


def _may_read(principal: Principal, note: Note) -> bool:
    return not note.path or principal.tool_rules("read").permit(note.path.split("/"), None)


async def _is_in_tree(mounts: Mounts, path: str) -> bool:
    """Whether a node is at or above it. So a note can wait for a tool that its server does not list now."""
    if path.count("/") >= MAX_DEPTH:
        return False
    try:
        await mounts.find(SEES_ALL, path.split("/")[:1])
    except BridgeError:
        return False
    return True
