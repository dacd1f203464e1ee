"""The OAuth clients that have registered, or whose metadata documents were read."""

from datetime import datetime, timedelta

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, delete, select, update

from app.core.wire import now
from app.storage.races import insert_new
from app.storage.tables import clients

UNUSED_LIFETIME = timedelta(days=1)
# Many clients never register again, so one that was used is kept long after its last grant.
USED_LIFETIME = timedelta(days=365)


class Client(Struct, kw_only=True):
    id: str
    name: str
    redirect_uris: list[str]
    secret_digest: str | None = None


def put(connection: Connection, client: Client, most_unused: int) -> None:
    """Anyone may register, so the oldest of those that nobody has used make room."""
    expiry, is_it = now() + UNUSED_LIFETIME, clients.c.id == client.id
    if not insert_new(connection, clients, id=client.id, record=client, is_used=False, expires_at=expiry):
        connection.execute(update(clients).where(is_it).values(record=client))
        connection.execute(update(clients).where(is_it, clients.c.expires_at < expiry).values(expires_at=expiry))
    unused = select(clients.c.id).where(~clients.c.is_used).order_by(clients.c.expires_at.desc())
    connection.execute(delete(clients).where(clients.c.id.in_(unused.offset(most_unused))))


def find(connection: Connection, client_id: str) -> Client | None:
    stored = connection.scalar(select(clients.c.record).where(clients.c.id == client_id, clients.c.expires_at > now()))
    return msgspec.convert(stored, Client) if stored else None


def keep(connection: Connection, client_id: str, used_until: datetime) -> None:
    kept = {"is_used": True, "expires_at": used_until + USED_LIFETIME}
    connection.execute(update(clients).where(clients.c.id == client_id).values(kept))


def remove_expired(connection: Connection) -> None:
    connection.execute(delete(clients).where(clients.c.expires_at <= now()))
