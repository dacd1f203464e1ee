"""Replies too large to hand to a model, kept for a while for the key that got them."""

import zlib
from datetime import datetime

from sqlalchemy import Connection, delete, func, insert, select

from app.core.wire import now
from app.storage.tables import replies


def add(connection: Connection, handle: str, key_id: str, content: bytes, expires_at: datetime, cap: int) -> None:
    """The oldest replies make room, so that all of them together stay within `cap` bytes."""
    kept_so_far = func.sum(replies.c.size).over(order_by=(replies.c.expires_at.desc(), replies.c.handle))
    newest_first = select(replies.c.handle, kept_so_far.label("total")).subquery()
    overflow = select(newest_first.c.handle).where(newest_first.c.total > cap - len(content))
    connection.execute(delete(replies).where(replies.c.handle.in_(overflow)))
    row = {"handle": handle, "key_id": key_id, "size": len(content), "expires_at": expires_at}
    connection.execute(insert(replies), row | {"content": zlib.compress(content, level=1)})


def read(connection: Connection, handle: str, key_id: str) -> bytes | None:
    query = select(replies.c.content).where(replies.c.handle == handle, replies.c.key_id == key_id)
    content = connection.scalar(query.where(replies.c.expires_at > now()))
    return None if content is None else zlib.decompress(content)


def remove_expired(connection: Connection) -> None:
    connection.execute(delete(replies).where(replies.c.expires_at <= now()))
