"""The admin's notes on paths of the tree."""

from datetime import datetime

from msgspec.structs import asdict
from sqlalchemy import Connection, delete, insert, select

from app.core.wire import Output
from app.storage import changes
from app.storage.tables import notes


class Note(Output):
    path: str
    text: str
    updated_at: datetime
    updated_by: str


def every(connection: Connection) -> dict[str, Note]:
    return {row.path: Note(*row) for row in sorted(connection.execute(select(notes)))}


def put(connection: Connection, note: Note) -> None:
    remove(connection, note.path)
    connection.execute(insert(notes).values(asdict(note)))


def remove(connection: Connection, path: str) -> bool:
    changes.begin(connection)
    changes.mark(connection, "notes")
    return connection.execute(delete(notes).where(notes.c.path == path)).rowcount == 1
