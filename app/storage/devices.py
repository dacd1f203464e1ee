"""Which replica holds each device's socket."""

from datetime import datetime

from msgspec.structs import asdict
from sqlalchemy import Connection, delete, insert, select, update

from app.core.devices import DEVICE, Whereabouts
from app.core.wire import now
from app.storage import changes, mailbox, mounts, tables
from app.storage.tables import devices

EVERY = ""
"""As the subject of a change, it stands for all devices."""


def load(connection: Connection, paths: list[str] | None = None) -> dict[str, Whereabouts]:
    query = select(*devices.c[Whereabouts.__struct_fields__])
    rows = connection.execute(query if paths is None else query.where(devices.c.path.in_(paths)))
    return {row.path: Whereabouts(*row) for row in rows}


def path_of(connection: Connection, device_id: str) -> str | None:
    found: str | None = connection.scalar(select(devices.c.path).where(devices.c.device_id == device_id))
    return found


def arrive(connection: Connection, place: Whereabouts) -> None:
    """Notes where a device is, within a change that has begun."""
    connection.execute(delete(devices).where(devices.c.path == place.path))
    connection.execute(insert(devices).values(asdict(place)))
    changes.mark(connection, "device", place.path)


def leave(connection: Connection, sessions: list[str]) -> None:
    """Marks the sessions' devices as offline. One that has connected again has another session, and stays online."""
    changes.begin(connection)
    leaving = update(devices).values(session=None, replica=None, last_seen_at=now()).returning(devices.c.path)
    for start in range(0, len(sessions), mounts.MANY):
        if paths := connection.scalars(leaving.where(devices.c.session.in_(sessions[start:][: mounts.MANY]))).all():
            changes.mark(connection, "device", *(paths if len(paths) < 10 else [EVERY]))


def note_seen(connection: Connection, replica: str) -> None:
    changes.begin(connection)
    connection.execute(update(devices).where(devices.c.replica == replica).values(last_seen_at=now()))
    changes.mark(connection, "device", EVERY)


def remove_unseen_since(connection: Connection, limit: datetime) -> None:
    """Unmounts the devices that have been away for so long, unless something still waits for them."""
    changes.begin(connection)
    every = tables.mounts.c
    # An import brings a device's mount without its whereabouts. Its time away counts from here.
    unplaced = select(every.path).where(every.kind == DEVICE, every.path.not_in(select(devices.c.path)))
    for path in connection.scalars(unplaced).all():
        device_id = (mounts.load(connection, [path])[path].mount.config or {}).get("deviceId", "")
        if path_of(connection, device_id):
            mounts.remove(connection, path)
        else:
            arrive(connection, Whereabouts(path, device_id, None, None, now()))
    awaited = mailbox.pending(connection)
    for place in load(connection).values():
        if place.is_away_since(limit) and place.device_id not in awaited:
            mounts.remove(connection, place.path)
