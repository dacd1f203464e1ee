"""Callers' files. A file's bytes are the blob that has its path as id, and it expires with that blob."""

from datetime import datetime

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from app.core.wire import now
from app.storage import blobs as stored_blobs
from app.storage.races import take_turn
from app.storage.tables import blobs, files, grants

POSTGRES_LOCK = 0x5BEC_F11E

_WITH_EXPIRY = files.join(blobs)
_FIELDS = (*(column for column in files.c if column.name not in ("is_whole", "created_at")), blobs.c.expires_at)


class File(Struct, kw_only=True):
    path: str
    key_id: str
    name: str
    content_type: str
    size: int
    link_key: str
    """Signs its links, so that they work on every replica and end with the file."""
    expires_at: datetime


class Usage(Struct):
    own_files: int
    own_bytes: int
    all_bytes: int


def usage(connection: Connection, key_id: str) -> Usage:
    """Counts those of a key or person with all their clients', and those still arriving by the room they claimed."""
    holder = connection.scalar(select(grants.c.holder).where(grants.c.id == key_id)) or key_id
    of_clients = files.c.key_id.in_(select(grants.c.id).where(grants.c.holder == holder))
    size, is_own = files.c.size, (files.c.key_id == holder) | of_clients
    sums = select(func.count().filter(is_own), func.sum(size).filter(is_own), func.sum(size))
    return Usage(*(int(each or 0) for each in connection.execute(sums.select_from(_WITH_EXPIRY).where(_live())).one()))


def locked_usage(connection: Connection, key_id: str) -> Usage:
    """Holds until the transaction ends, so that two replicas cannot give away the same room."""
    take_turn(connection, POSTGRES_LOCK)
    return usage(connection, key_id)


def begin(connection: Connection, file: File) -> None:
    given = {column.name: getattr(file, column.name) for column in _FIELDS if column.table is files}
    connection.execute(insert(files).values(**given, is_whole=False, created_at=now()))


def resize(connection: Connection, path: str, size: int, *, is_whole: bool) -> None:
    connection.execute(update(files).where(files.c.path == path).values(size=size, is_whole=is_whole))


def find(connection: Connection, path: str) -> File | None:
    found = _whole(connection, files.c.path == path)
    return found[0] if found else None


def owned_by(connection: Connection, key_id: str) -> list[File]:
    """Lists the newest first."""
    return _whole(connection, files.c.key_id == key_id)


def expire_all_of(connection: Connection, key_id: str) -> None:
    theirs = select(files.c.path).where(files.c.key_id == key_id)
    connection.execute(update(blobs).where(blobs.c.id.in_(theirs)).values(expires_at=stored_blobs.LONG_AGO))


def _whole(connection: Connection, wanted: ColumnElement[bool]) -> list[File]:
    query = select(*_FIELDS).select_from(_WITH_EXPIRY).where(wanted, files.c.is_whole, _live())
    return [File(**row) for row in connection.execute(query.order_by(files.c.created_at.desc())).mappings()]


def _live() -> ColumnElement[bool]:
    return blobs.c.expires_at > now()
