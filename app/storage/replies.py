"""Replies too large to hand to a model, kept for a while for the key that got them."""

from datetime import datetime

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from app.core.wire import now
from app.storage.tables import replies


class Facts(Struct):
    """What a stored reply is as a file. One that an earlier release stored has no name and no link."""

    key_id: str
    name: str | None
    content_type: str | None
    """That of the text or bytes which its JSON wraps. None if the JSON is the reply itself."""
    link_key: str | None


def add(
    connection: Connection,
    /,
    handle: str,
    key_id: str,
    packed: bytes,
    size: int,
    expiry: datetime,
    cap: int,
    **facts: str | None,
) -> None:
    """Stores a compressed reply of `size` bytes, and keeps all replies together within `cap` bytes."""
    excess = (connection.scalar(select(func.sum(replies.c.size))) or 0) + size - cap
    if excess > 0:
        _make_room(connection, key_id, size, excess)
    connection.execute(
        insert(replies).values(handle=handle, key_id=key_id, size=size, expires_at=expiry, content=packed, **facts)
    )


def _make_room(connection: Connection, key_id: str, size: int, excess: int) -> None:
    """Drops the oldest replies of whoever holds the most, so that a flood of them costs only its own caller."""
    by_caller = select(replies.c.key_id, func.sum(replies.c.size)).group_by(replies.c.key_id)
    held: dict[str, int] = {row[0]: row[1] for row in connection.execute(by_caller)}
    if key_id in held:
        held[key_id] += size
    while excess > 0 and held:
        largest = max(held, key=held.__getitem__)
        theirs = select(replies.c.handle, replies.c.size).where(replies.c.key_id == largest)
        if oldest := connection.execute(theirs.order_by(replies.c.expires_at).limit(1)).first():
            connection.execute(delete(replies).where(replies.c.handle == oldest.handle))
            held[largest] -= oldest.size
            excess -= oldest.size
        else:
            del held[largest]


def size_of(connection: Connection, handle: str, key_id: str) -> int | None:
    size: int | None = connection.scalar(select(replies.c.size).where(*_this(handle, key_id)))
    return size


def facts(connection: Connection, handle: str) -> Facts | None:
    query = select(*(replies.c[name] for name in Facts.__struct_fields__))
    row = connection.execute(query.where(replies.c.handle == handle, replies.c.expires_at > now())).first()
    return Facts(*row) if row else None


def read(connection: Connection, handle: str, key_id: str) -> bytes | None:
    """Returns the reply as it was stored: compressed with zlib."""
    packed: bytes | None = connection.scalar(select(replies.c.content).where(*_this(handle, key_id)))
    return packed


def _this(handle: str, key_id: str) -> tuple[ColumnElement[bool], ...]:
    return replies.c.handle == handle, replies.c.key_id == key_id, replies.c.expires_at > now()


def remove_expired(connection: Connection) -> None:
    connection.execute(delete(replies).where(replies.c.expires_at <= now()))


def remove_all_of(connection: Connection, key_id: str) -> None:
    connection.execute(delete(replies).where(replies.c.key_id == key_id))
