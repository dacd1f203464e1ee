"""Contents of any size, stored as numbered chunks. No transaction handles more than a few, so none takes long."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select, update

from app.core.errors import BridgeError
from app.core.wire import now
from app.storage.tables import blobs, chunks

# Part of the stored format: a byte's offset says which chunk it is in.
CHUNK_BYTES = 512 * 1024
REMOVED_AT_ONCE = 4
# On a disk that is quite full, SQLite cannot even delete.
SPARE_DISK_BYTES = 64 * 1024 * 1024
# Past by every replica's clock.
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


def create(connection: Connection, blob_id: str, expiry: datetime) -> None:
    connection.execute(insert(blobs).values(id=blob_id, expires_at=expiry))


def append(connection: Connection, blob_id: str, number: int, content: bytes, expiry: datetime) -> None:
    check_disk(connection, len(content))
    keep(connection, blob_id, expiry)
    connection.execute(insert(chunks).values(blob_id=blob_id, number=number, content=content))


def keep(connection: Connection, blob_id: str, expiry: datetime | None) -> None:
    """Sets when a blob expires, or that it never does. One that has expired may have lost chunks, and is refused."""
    is_live = blobs.c.expires_at.is_(None) | (blobs.c.expires_at > now())
    if not connection.execute(update(blobs).where(blobs.c.id == blob_id, is_live).values(expires_at=expiry)).rowcount:
        raise gone()


def read(connection: Connection, blob_id: str, number: int) -> bytes:
    content: bytes | None = connection.scalar(
        select(chunks.c.content).where(chunks.c.blob_id == blob_id, chunks.c.number == number)
    )
    if content is None:
        raise gone()
    return content


def expire(connection: Connection, blob_id: str) -> None:
    """Leaves alone one that is kept for good. Its writer may have been cancelled just as it was finished."""
    is_passing = blobs.c.id == blob_id, blobs.c.expires_at.is_not(None)
    connection.execute(update(blobs).where(*is_passing).values(expires_at=LONG_AGO))


def one_expired(connection: Connection) -> str | None:
    blob_id: str | None = connection.scalar(select(blobs.c.id).where(blobs.c.expires_at <= now()).limit(1))
    return blob_id


def remove_part(connection: Connection, blob_id: str) -> None:
    """Deletes an expired blob's last few chunks, and with the first of them all that refers to it."""
    # Its writer may have renewed it since it was found.
    is_expired = blobs.c.id == blob_id, blobs.c.expires_at <= now()
    if not connection.execute(update(blobs).where(*is_expired).values(expires_at=LONG_AGO)).rowcount:
        return
    own = chunks.c.blob_id == blob_id
    last = connection.scalar(select(chunks.c.number).where(own).order_by(chunks.c.number.desc()).limit(1)) or 0
    connection.execute(delete(chunks).where(own, chunks.c.number > last - REMOVED_AT_ONCE))
    if last < REMOVED_AT_ONCE:
        connection.execute(delete(blobs).where(blobs.c.id == blob_id))


def check_disk(connection: Connection, size: int) -> None:
    """Refuses bytes that would fill SQLite's disk. PostgreSQL's disk cannot be seen from here."""
    if connection.dialect.name == "sqlite":
        free = shutil.disk_usage(Path(str(connection.engine.url.database)).resolve().parent).free
        unused = _pragma(connection, "freelist_count") * _pragma(connection, "page_size")
        if free - max(size - unused, 0) < SPARE_DISK_BYTES:
            message = "The service's disk has no room for this. Delete stored files, or have an admin make room."
            raise BridgeError("unavailable", message, reason="disk_full", retryable=True)


def gone() -> BridgeError:
    return BridgeError("not_found", "The file was deleted, or expired, while it was in use.", reason="file_gone")


def _pragma(connection: Connection, name: str) -> int:
    return int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())
