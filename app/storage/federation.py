"""The hosts whose trees may be mounted."""

from datetime import datetime

from sqlalchemy import Connection, delete, insert, select

from app.storage import changes
from app.storage.tables import remote_hosts


def every(connection: Connection) -> dict[str, datetime]:
    return {row.host: row.updated_at for row in sorted(connection.execute(select(remote_hosts)))}


def put(connection: Connection, host: str, at: datetime) -> None:
    remove(connection, host)
    connection.execute(insert(remote_hosts).values(host=host, updated_at=at))


def remove(connection: Connection, host: str) -> bool:
    changes.begin(connection)
    changes.mark(connection, "remote_hosts")
    return connection.execute(delete(remote_hosts).where(remote_hosts.c.host == host)).rowcount == 1
