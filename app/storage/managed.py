"""What configuration files declare. A mark goes with its subject, so that a namesake made by hand is never pruned."""

from typing import Literal

import msgspec
from sqlalchemy import Connection, delete, insert, select

from app.core.wire import Output
from app.storage.tables import managed

Kind = Literal["secret", "key", "spec", "collection", "mount", "role", "toolset"]


class Mark(Output):
    kind: Kind
    name: str
    """A collection's is `<domain>/<slug>`."""
    config: str
    """The `name` in the file, which tells several files apart."""
    file: str
    is_made: bool
    """An `apply` created it, and did not just find it there."""
    fingerprint: str | None = None
    """Of the value that was last applied to a secret whose refresh token the service replaces."""


def every(connection: Connection) -> list[Mark]:
    stored = msgspec.convert(connection.scalars(select(managed.c.record)).all(), list[Mark])
    return sorted(stored, key=lambda mark: (mark.kind, mark.name))


def put(connection: Connection, mark: Mark) -> None:
    forget(connection, mark.kind, mark.name)
    connection.execute(insert(managed).values(id=f"{mark.kind}:{mark.name}", record=mark))


def forget(connection: Connection, kind: Kind, *names: str) -> None:
    connection.execute(delete(managed).where(managed.c.id.in_([f"{kind}:{name}" for name in names])))
