"""The record of what changed when, from which every process and search index catches up."""

from collections import defaultdict
from typing import Literal

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from app.storage.tables import changes, installation

Kind = Literal[
    "collection",
    "keys",
    "secrets",
    "feedback",
    "people",
    "roles",
    "account",
    "mount",
    "mount_health",
    "notes",
    "remote_hosts",
    "plugins",
    "device",
    "tool_sets",
]

# Every change runs these, and building a statement takes as long as running it.
_RAISE = update(installation).values(sequence=installation.c.sequence + 1)
_CURRENT = select(installation.c.sequence)
_FORGET = delete(changes).where(changes.c.kind == bindparam("kind"), changes.c.subject == bindparam("subject"))
_NOTE = insert(changes).values(sequence=_CURRENT.scalar_subquery())
_LATER = select(changes.c.kind, changes.c.subject).where(changes.c.sequence > bindparam("sequence"))
_LATEST = (
    select(changes.c.sequence).where(changes.c.kind == bindparam("kind")).order_by(changes.c.sequence.desc()).limit(1)
)


def begin(connection: Connection) -> None:
    """Call it before reading what a change depends on. Its lock makes changes commit in the order of their numbers."""
    connection.execute(_RAISE)


def mark(connection: Connection, kind: Kind, *subjects: str) -> None:
    for subject in subjects or ("",):
        for statement in (_FORGET, _NOTE):
            connection.execute(statement, {"kind": kind, "subject": subject})


def current(connection: Connection) -> int:
    sequence: int = connection.execute(_CURRENT).scalar_one()
    return sequence


def installation_id(connection: Connection) -> str:
    identifier: str = connection.execute(select(installation.c.id)).scalar_one()
    return identifier


def since(connection: Connection, sequence: int) -> tuple[int, dict[Kind, list[str]]]:
    """The current sequence number, and what changed after the given one. With a negative one, nothing is listed."""
    present = current(connection)
    found: dict[Kind, list[str]] = defaultdict(list)
    if 0 <= sequence < present:
        for kind, subject in connection.execute(_LATER, {"sequence": sequence}):
            found[kind].append(subject)
    return present, found


def latest(connection: Connection, kind: Kind) -> int:
    """The sequence number of the last change of one kind, or 0."""
    return connection.scalar(_LATEST, {"kind": kind}) or 0
