"""Keys, by the SHA-256 of their secrets."""

from collections.abc import Callable

import msgspec
from sqlalchemy import Connection, delete, insert, select, update

from app.core.access import KeyRecord
from app.core.errors import not_found
from app.storage import changes, grants, managed
from app.storage.tables import keys


def put(connection: Connection, record: KeyRecord, digest: str) -> None:
    remove(connection, record.id)
    connection.execute(insert(keys).values(id=record.id, digest=digest, record=record))


def by_digest(connection: Connection, digest: str) -> KeyRecord | None:
    stored = connection.scalar(select(keys.c.record).where(keys.c.digest == digest))
    return msgspec.convert(stored, KeyRecord) if stored else None


def by_id(connection: Connection, key_id: str) -> KeyRecord | None:
    stored = connection.scalar(select(keys.c.record).where(keys.c.id == key_id))
    return msgspec.convert(stored, KeyRecord) if stored else None


def every(connection: Connection) -> list[KeyRecord]:
    return msgspec.convert(connection.scalars(select(keys.c.record)).all(), list[KeyRecord])


def change(connection: Connection, key_id: str, changed: Callable[[KeyRecord], KeyRecord]) -> KeyRecord:
    changes.begin(connection)
    stored = by_id(connection, key_id)
    if stored is None:
        raise not_found()
    record = changed(stored)
    connection.execute(update(keys).where(keys.c.id == key_id).values(record=record))
    changes.mark(connection, "keys")
    return record


def rotate(connection: Connection, key_id: str, digest: str) -> KeyRecord:
    """Its grants end, since whoever had the old secret may have made one."""
    record = change(connection, key_id, lambda key: key)
    connection.execute(update(keys).where(keys.c.id == key_id).values(digest=digest))
    grants.remove_all_of(connection, key_id)
    return record


def remove(connection: Connection, key_id: str) -> None:
    changes.begin(connection)
    connection.execute(delete(keys).where(keys.c.id == key_id))
    grants.remove_all_of(connection, key_id)
    grants.remove_belongings(connection, key_id)
    managed.forget(connection, "key", key_id)
    changes.mark(connection, "keys")
