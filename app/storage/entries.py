"""The entries of the service's own stores. A small one's bytes are in its row, and a larger one's are a blob."""

import secrets
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from app.core.wire import now
from app.storage import blobs as stored_blobs
from app.storage.races import take_turn
from app.storage.tables import blobs, chunks, entries, stores

# Every change holds it, so that two replicas cannot pass the same version or take the same room.
POSTGRES_LOCK = 0x5BEC_E271
ROW_BYTES = 16 * 1024
# A reader that has just found an entry can still read it after it was replaced.
LINGER_SECONDS = 30
BATCH_ROWS = 200


class Entry(Struct, kw_only=True):
    path: str
    content_type: str
    size: int
    version: str
    updated_at: datetime
    metadata: dict[str, str]

    @property
    def words(self) -> str:
        """What a search looks through."""
        return folded("\x1f".join([self.path, *self.metadata.values()]))


class Usage(Struct):
    entries: int
    bytes: int
    all_bytes: int
    """Of every store."""


class Held(Struct):
    """What one store holds."""

    name: str
    entries: int
    bytes: int


Content = bytes | str
"""An entry's bytes, or the id of the blob that has them."""

_FIELDS = entries.c[Entry.__struct_fields__]


def folded(text: str) -> str:
    # PostgreSQL cannot store a NUL.
    return text.casefold().replace("\0", "\x1f")


def new_blob_id() -> str:
    return f"entry_{secrets.token_hex(12)}"


def find(connection: Connection, store: str, path: str) -> Entry | None:
    return next(iter(_where(connection, _one(store, path), 1)), None)


def with_content(connection: Connection, store: str, path: str) -> tuple[Entry, Content] | None:
    entry = find(connection, store, path)
    if entry is None:
        return None
    blob_id, content = connection.execute(select(entries.c.blob_id, entries.c.content).where(_one(store, path))).one()
    return entry, blob_id or content


def level(connection: Connection, store: str, folder: str, after: str, limit: int) -> list[Entry | str]:
    """Lists a folder's entries and the paths of its folders, which end in a slash. It reads no deeper folder whole."""
    path, names = entries.c.path, dict[str, None]()
    inside = (entries.c.store == store) & ((path >= folder) & (path < _beyond(folder)) if folder else True)
    while len(names) < limit:
        rest = path >= _beyond(after) if after.endswith("/") else path > after
        found = connection.scalars(select(path).where(inside, rest).order_by(path).limit(limit)).all()
        for each in found:
            name, slash, _ = each[len(folder) :].partition("/")
            names[after := folder + name + slash] = None
        if len(found) < limit:
            break
    shown = list(names)[:limit]
    details = {each.path: each for each in _where(connection, inside & path.in_(shown), limit)}
    return [details.get(name, name) for name in shown]


def matching(connection: Connection, store: str, query: str, after: str, limit: int) -> list[Entry]:
    has_it = entries.c.words.contains(folded(query), autoescape=True)
    return _where(connection, (entries.c.store == store) & (entries.c.path > after) & has_it, limit)


def usage(connection: Connection, store: str) -> Usage:
    is_own = stores.c.name == store
    sums = func.sum(stores.c.entries).filter(is_own), func.sum(stores.c.bytes).filter(is_own), func.sum(stores.c.bytes)
    return Usage(*(int(each or 0) for each in connection.execute(select(*sums)).one()))


def every_store(connection: Connection) -> list[Held]:
    return sorted((Held(*row) for row in connection.execute(select(stores))), key=lambda each: each.name)


def put(
    connection: Connection, store: str, path: str, make: Callable[[Entry | None, Usage], Entry], content: Content | None
) -> Entry:
    """Stores what `make` gives for the present entry. With no `content`, that entry keeps its own."""
    take_turn(connection, POSTGRES_LOCK)
    before = find(connection, store, path)
    entry = make(before, usage(connection, store))
    row = msgspec.structs.asdict(entry) | {"words": entry.words}
    if content is not None:
        stored_blobs.check_disk(connection, 0 if isinstance(content, str) else len(content))
        _let_go(connection, _one(store, path))
        row |= {"blob_id": None, "content": None} | {"blob_id" if isinstance(content, str) else "content": content}
    if before:
        connection.execute(update(entries).where(_one(store, path)).values(row))
    else:
        connection.execute(insert(entries).values(store=store, **row))
    _count(connection, store, 0 if before else 1, weight(entry) - weight(before))
    return entry


def remove(connection: Connection, store: str, path: str) -> bool:
    take_turn(connection, POSTGRES_LOCK)
    return bool(_remove(connection, store, entries.c.path == path))


def remove_some(connection: Connection, store: str) -> int:
    """Deletes a part of a store, so that no transaction takes long. Gives the number of entries."""
    take_turn(connection, POSTGRES_LOCK)
    return _remove(connection, store, entries.c.path > "")


def weight(entry: Entry | None) -> int:
    """The bytes that it counts for."""
    return entry.size + len(msgspec.json.encode(entry.metadata)) - len("{}") if entry else 0


def copy(source: Connection, target: Connection) -> None:
    """Copies every entry, in place of any at the same path."""
    take_turn(target, POSTGRES_LOCK)
    for store in source.scalars(select(entries.c.store).distinct()).all():
        own, after = entries.c.store == store, ""
        query = select(entries).where(own).order_by(entries.c.path).limit(BATCH_ROWS)
        while rows := [dict(row) for row in source.execute(query.where(entries.c.path > after)).mappings()]:
            _remove(target, store, entries.c.path.in_([row["path"] for row in rows]))
            size = sum(
                weight(msgspec.convert({name: row[name] for name in Entry.__struct_fields__}, Entry)) for row in rows
            )
            for row in rows:
                row["blob_id"] = _copy_content(source, target, row)
            target.execute(insert(entries), rows)
            _count(target, store, len(rows), size)
            after = rows[-1]["path"]


def _copy_content(source: Connection, target: Connection, row: dict[str, Any]) -> str | None:
    """Copies an entry's blob under a new id, since an export may come back to where the old one still is."""
    blob_id, size = row["blob_id"] and new_blob_id(), len(row["content"] or b"")
    if blob_id:
        target.execute(insert(blobs).values(id=blob_id, expires_at=None))
        for number in range(-(-row["size"] // stored_blobs.CHUNK_BYTES)):
            wanted = chunks.c.blob_id == row["blob_id"], chunks.c.number == number
            content = source.scalar(select(chunks.c.content).where(*wanted)) or b""
            target.execute(insert(chunks).values(blob_id=blob_id, number=number, content=content))
            size += len(content)
    if size != row["size"]:
        raise ValueError(f"The entry {row['path']!r} is not whole.")
    return blob_id or None


def _remove(connection: Connection, store: str, wanted: ColumnElement[bool]) -> int:
    own = entries.c.store == store
    if found := _where(connection, own & wanted, BATCH_ROWS):
        those = own & entries.c.path.in_([each.path for each in found])
        _let_go(connection, those)
        connection.execute(delete(entries).where(those))
        _count(connection, store, -len(found), -sum(map(weight, found)))
    return len(found)


def _let_go(connection: Connection, wanted: ColumnElement[bool]) -> None:
    theirs, soon = select(entries.c.blob_id).where(wanted), now() + timedelta(seconds=LINGER_SECONDS)
    connection.execute(update(blobs).where(blobs.c.id.in_(theirs)).values(expires_at=soon))


def _count(connection: Connection, store: str, more: int, size: int) -> None:
    own, sums = stores.c.name == store, {"entries": stores.c.entries + more, "bytes": stores.c.bytes + size}
    if not connection.execute(update(stores).where(own).values(sums)).rowcount:
        connection.execute(insert(stores).values(name=store, entries=more, bytes=size))
    elif more < 0:
        connection.execute(delete(stores).where(own, stores.c.entries == 0))


def _where(connection: Connection, wanted: ColumnElement[bool], limit: int) -> list[Entry]:
    query = select(*_FIELDS).where(wanted).order_by(entries.c.path).limit(limit)
    return [Entry(**row) for row in connection.execute(query).mappings()]


def _one(store: str, path: str) -> ColumnElement[bool]:
    return (entries.c.store == store) & (entries.c.path == path)


def _beyond(folder: str) -> str:
    """The first path after all of a folder's, since `0` follows `/`."""
    return folder[:-1] + "0"
