"""The record of what changed when, from which every process and search index catches up."""

from collections import defaultdict
from typing import Literal

from sqlalchemy import Connection, delete, insert, select, update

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


def begin(connection: Connection) -> None:
    """Call it before reading what a change depends on. Its lock makes changes commit in the order of their numbers."""
    connection.execute(update(installation).values(sequence=installation.c.sequence + 1))


def mark(connection: Connection, kind: Kind, *subjects: str) -> None:
    sequence = current(connection)
    for subject in subjects or ("",):
        connection.execute(delete(changes).where(changes.c.kind == kind, changes.c.subject == subject))
        connection.execute(insert(changes).values(kind=kind, subject=subject, sequence=sequence))


def current(connection: Connection) -> int:
    sequence: int = connection.execute(select(installation.c.sequence)).scalar_one()
    return sequence


def installation_id(connection: Connection) -> str:
    identifier: str = connection.execute(select(installation.c.id)).scalar_one()
    return identifier


def since(connection: Connection, sequence: int) -> tuple[int, dict[Kind, list[str]]]:
    """The current sequence number, and what changed after the given one. With a negative one, nothing is listed."""
    present = current(connection)
    found: dict[Kind, list[str]] = defaultdict(list)
    if 0 <= sequence < present:
        later = select(changes.c.kind, changes.c.subject).where(changes.c.sequence > sequence)
        for kind, subject in connection.execute(later):
            found[kind].append(subject)
    return present, found


def latest(connection: Connection, kind: Kind) -> int:
    """The sequence number of the last change of one kind, or 0."""
    newest_first = select(changes.c.sequence).where(changes.c.kind == kind).order_by(changes.c.sequence.desc())
    return connection.scalar(newest_first.limit(1)) or 0
