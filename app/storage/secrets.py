"""Upstream credentials. They arrive here already encrypted."""

from collections.abc import Callable
from datetime import datetime

from msgspec import Struct
from sqlalchemy import Connection, delete, insert, select

from app.core.wire import now
from app.storage import changes, managed
from app.storage.tables import secrets


class StoredSecret(Struct):
    name: str
    ciphertext: str
    updated_at: datetime


def every(connection: Connection) -> list[StoredSecret]:
    return [StoredSecret(*row) for row in connection.execute(select(secrets))]


def put(connection: Connection, name: str, ciphertext: str) -> None:
    _remove(connection, name)
    connection.execute(insert(secrets).values(name=name, ciphertext=ciphertext, updated_at=now()))


def replace(connection: Connection, name: str, ciphertext: str, is_expected: Callable[[str], bool]) -> bool:
    """Stores a secret only over the one that the caller expects, which it tells by its ciphertext."""
    changes.begin(connection)
    stored = connection.scalar(select(secrets.c.ciphertext).where(secrets.c.name == name))
    if stored is None or not is_expected(stored):
        return False
    put(connection, name, ciphertext)
    return True


def remove(connection: Connection, name: str) -> bool:
    was_there = _remove(connection, name)
    managed.forget(connection, "secret", name)
    return was_there


def _remove(connection: Connection, name: str) -> bool:
    changes.begin(connection)
    changes.mark(connection, "secrets")
    return connection.execute(delete(secrets).where(secrets.c.name == name)).rowcount == 1
