"""What callers have said about a path, and their votes."""

from datetime import datetime

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, true

from app.core.errors import BridgeError, not_found
from app.storage import changes
from app.storage.tables import feedback, votes

ENTRIES_PER_OWNER = 10
HIDING_SCORE = -3
SHOWN_IN_HELP = 5


class Entry(Struct):
    id: str
    path: str
    title: str
    detail: str
    owner: str
    created_at: datetime
    up: int = 0
    down: int = 0

    @property
    def score(self) -> int:
        return self.up - self.down

    @property
    def is_hidden(self) -> bool:
        return self.score <= HIDING_SCORE


def best(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if not entry.is_hidden][:SHOWN_IN_HELP]


def at(connection: Connection, path: str) -> list[Entry]:
    return _ranked(connection, feedback.c.path == path)


def best_titles(connection: Connection) -> dict[str, str]:
    """The titles of each path's best entries, as one text in lower case."""
    by_path: dict[str, list[Entry]] = {}
    for entry in _ranked(connection, true()):
        by_path.setdefault(entry.path, []).append(entry)
    return {path: " ".join(entry.title for entry in best(entries)).lower() for path, entries in by_path.items()}


def add(connection: Connection, entry: Entry) -> None:
    _begin(connection)
    if sum(other.owner == entry.owner for other in at(connection, entry.path)) >= ENTRIES_PER_OWNER:
        message = f"An owner may leave {ENTRIES_PER_OWNER} entries on a path. Vote on one that is there instead."
        raise BridgeError("rate_limited", message, retryable=True)
    connection.execute(insert(feedback), {column.name: getattr(entry, column.name) for column in feedback.c})


def vote(connection: Connection, entry_id: str, owner: str, up: bool | None) -> Entry:
    _begin(connection)
    if not _ranked(connection, feedback.c.id == entry_id):
        raise not_found()
    connection.execute(delete(votes).where(votes.c.feedback_id == entry_id, votes.c.owner == owner))
    if up is not None:
        connection.execute(insert(votes).values(feedback_id=entry_id, owner=owner, up=up))
    return _ranked(connection, feedback.c.id == entry_id)[0]


def remove(connection: Connection, entry_id: str) -> None:
    _begin(connection)
    connection.execute(delete(feedback).where(feedback.c.id == entry_id))


def _begin(connection: Connection) -> None:
    changes.begin(connection)
    changes.mark(connection, "feedback")


def _ranked(connection: Connection, which: ColumnElement[bool]) -> list[Entry]:
    up, down = (func.count(votes.c.owner).filter(side) for side in (votes.c.up, ~votes.c.up))
    query = select(feedback, up, down).outerjoin(votes).where(which).group_by(feedback.c.id)
    return [Entry(*row) for row in connection.execute(query.order_by(down - up, feedback.c.created_at.desc()))]
