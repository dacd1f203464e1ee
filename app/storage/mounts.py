"""The mounts, and the tools that each last listed."""

from collections.abc import Iterable
from datetime import datetime

import msgspec
from msgspec.structs import asdict, replace
from sqlalchemy import Connection, delete, insert, select, update

from app.core.errors import ErrorBody
from app.core.mount_records import ACCOUNT_SCHEME, DIRECTORY, Health, ListedTool, Listing, Mount, StoredMount, ToolHead
from app.core.wire import now
from app.storage import accounts, changes, managed
from app.storage.secrets import put as put_any_secret
from app.storage.tables import mount_tools, mounts, secrets

PENDING = Health(state="pending", tools=0)
# Beyond this, reading every mount is quicker than naming those that changed.
MANY = 500


def secret_of(path: str) -> str:
    """Names the secret in which a mount's OAuth client is kept. No caller can store one with a colon."""
    return f"mount:{path}"


def load(connection: Connection, paths: list[str] | None = None) -> dict[str, StoredMount]:
    """Gives mounts by path, and perhaps more than those asked for."""
    query = select(mounts.c.record, mounts.c.health, mounts.c.digest)
    rows = connection.execute(query if paths is None or len(paths) > MANY else query.where(mounts.c.path.in_(paths)))
    found = [StoredMount(msgspec.convert(r.record, Mount), msgspec.convert(r.health, Health), r.digest) for r in rows]
    return {each.mount.path: each for each in found}


def kinds(connection: Connection) -> dict[str, str]:
    return {row.path: row.kind for row in connection.execute(select(mounts.c.path, mounts.c.kind))}


def locked(connection: Connection, path: str) -> StoredMount | None:
    """Begins a change, and gives the mount at a path. `put` and `remove` come after it."""
    changes.begin(connection)
    return load(connection, [path]).get(path)


def put(connection: Connection, mount: Mount, present: Mount | None) -> None:
    """Stores a mount in place of the present one, whose tools and accounts go if the `config` differs."""
    path = mount.path
    if present and present.config == mount.config:
        connection.execute(update(mounts).where(mounts.c.path == path).values(record=mount))
        changes.mark(connection, "mount", path)
    else:
        _remove(connection, path)
        row = {"path": path, "kind": mount.kind, "record": mount, "health": PENDING, "digest": ""}
        connection.execute(insert(mounts).values(**row, due_at=None if mount.kind == DIRECTORY else now()))


def remove(connection: Connection, path: str) -> None:
    _remove(connection, path)
    managed.forget(connection, "mount", path)


def _remove(connection: Connection, path: str) -> None:
    connection.execute(delete(mounts).where(mounts.c.path == path))
    changes.mark(connection, "mount", path)
    accounts.remove_all_with(connection, path, ACCOUNT_SCHEME)
    if connection.execute(delete(secrets).where(secrets.c.name == secret_of(path))).rowcount:
        changes.mark(connection, "secrets")


def put_secret(connection: Connection, mount: Mount, ciphertext: str) -> None:
    if _if_unchanged(connection, mount):
        put_any_secret(connection, secret_of(mount.path), ciphertext)


def note_listing(
    connection: Connection, mount: Mount, digest: str, listing: Listing | None, due_at: datetime | None
) -> None:
    """Records a good listing, unless the mount has changed meanwhile. None stands for the one that is stored."""
    stored = _if_unchanged(connection, mount)
    if stored is None or (listing is None and digest != stored.digest):
        return
    health = replace(stored.health, state="ok", checked_at=now(), listed_at=now(), error=None)
    if listing:
        health.tools, health.warnings = len(listing.tools), listing.warnings
        connection.execute(delete(mount_tools).where(mount_tools.c.mount == mount.path))
        if rows := [asdict(tool) | {"mount": mount.path, "position": at} for at, tool in enumerate(listing.tools)]:
            connection.execute(insert(mount_tools), rows)
    connection.execute(
        update(mounts).where(mounts.c.path == mount.path).values(health=health, digest=digest, due_at=due_at)
    )
    changes.mark(connection, "mount" if listing else "mount_health", mount.path)


def note_failure(connection: Connection, mount: Mount, error: ErrorBody, due_at: datetime | None) -> None:
    if stored := _if_unchanged(connection, mount):
        health = replace(stored.health, state="stale" if stored.digest else "failing", checked_at=now(), error=error)
        connection.execute(update(mounts).where(mounts.c.path == mount.path).values(health=health, due_at=due_at))
        changes.mark(connection, "mount_health", mount.path)


def _if_unchanged(connection: Connection, mount: Mount) -> StoredMount | None:
    stored = locked(connection, mount.path)
    return stored if stored and stored.mount.config == mount.config else None


def due(connection: Connection) -> list[str]:
    return list(connection.scalars(select(mounts.c.path).where(mounts.c.due_at <= now()).order_by(mounts.c.due_at)))


def claim(connection: Connection, paths: Iterable[str], until: datetime) -> list[str]:
    """Gives those of the mounts that no other replica has begun to list."""
    taking = update(mounts).where(mounts.c.due_at <= now()).values(due_at=until)
    return [path for path in sorted(paths) if connection.execute(taking.where(mounts.c.path == path)).rowcount]


def heads(connection: Connection, path: str) -> list[ToolHead]:
    query = select(*mount_tools.c[ToolHead.__struct_fields__]).where(mount_tools.c.mount == path)
    return [ToolHead(*row) for row in connection.execute(query.order_by(mount_tools.c.position))]


def for_search(connection: Connection, path: str) -> list[ListedTool]:
    """Gives a mount's tools without their details."""
    query = select(*mount_tools.c[ListedTool.__struct_fields__[:-1]]).where(mount_tools.c.mount == path)
    return [
        ListedTool(**row._asdict(), detail=b"") for row in connection.execute(query.order_by(mount_tools.c.position))
    ]


def detail(connection: Connection, tool_id: str) -> bytes | None:
    found: bytes | None = connection.scalar(select(mount_tools.c.detail).where(mount_tools.c.id == tool_id))
    return found


def mount_of(connection: Connection, tool_id: str) -> str | None:
    found: str | None = connection.scalar(select(mount_tools.c.mount).where(mount_tools.c.id == tool_id))
    return found
