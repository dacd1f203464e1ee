"""Named leases, by which replicas take turns. One that is not renewed runs out, so a crash blocks nobody for long."""

from datetime import timedelta

from sqlalchemy import Connection, delete, update

from app.core.wire import now
from app.storage.races import insert_new
from app.storage.tables import leases


def take(connection: Connection, name: str, holder: str, seconds: float) -> bool:
    """Takes a lease that is free or has run out, or extends the holder's own."""
    present = now()
    terms = {"holder": holder, "expires_at": present + timedelta(seconds=seconds)}
    available = (leases.c.holder == holder) | (leases.c.expires_at <= present)
    if connection.execute(update(leases).where(leases.c.name == name, available).values(terms)).rowcount:
        return True
    return insert_new(connection, leases, name=name, **terms)


def release(connection: Connection, name: str, holder: str) -> None:
    connection.execute(delete(leases).where(leases.c.name == name, leases.c.holder == holder))
