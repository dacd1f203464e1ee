"""The uploads that made each collection, with their original bytes."""

from datetime import datetime

from msgspec import convert, structs
from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from app.core.errors import BridgeError
from app.core.wire import Output
from app.storage.specs import Origin
from app.storage.tables import collections, revisions
from ingest.common.sources import PackedSource


class Revision(Output):
    number: int
    created_at: datetime
    author: str
    reason: str
    version: str
    count_methods: int
    added: int
    removed: int
    changed: int


def add(
    connection: Connection,
    collection_id: str,
    revision: Revision,
    source: PackedSource,
    origin: Origin | None,
    keep: int,
) -> None:
    row = structs.asdict(revision) | {"collection_id": collection_id, "digest": source.digest, "source": source.content}
    connection.execute(insert(revisions), row | {"origin": origin})
    if revision.number > keep:
        too_old = revisions.c.number <= revision.number - keep
        connection.execute(delete(revisions).where(revisions.c.collection_id == collection_id, too_old))


def newest_first(connection: Connection, collection_id: str) -> list[Revision]:
    query = select(*revisions.c[Revision.__struct_fields__]).where(revisions.c.collection_id == collection_id)
    return [Revision(*row) for row in connection.execute(query.order_by(revisions.c.number.desc()))]


def digest(connection: Connection, collection_id: str, number: int) -> str | None:
    found: str | None = connection.scalar(select(revisions.c.digest).where(_this(collection_id, number)))
    return found


def note_origin(connection: Connection, collection_id: str, number: int, origin: Origin | None) -> None:
    connection.execute(update(revisions).where(_this(collection_id, number)).values(origin=origin))


def origin(connection: Connection, collection_id: str, number: int) -> Origin | None:
    stored = connection.scalar(select(revisions.c.origin).where(_this(collection_id, number)))
    return convert(stored, Origin) if stored else None


def source(connection: Connection, collection_id: str, number: int) -> PackedSource:
    """With the overlays that the collection has now."""
    query = select(revisions.c.source, revisions.c.digest, collections.c.settings).join_from(revisions, collections)
    row = connection.execute(query.where(_this(collection_id, number))).first()
    if row is None:
        raise BridgeError("not_found", f"The collection has no revision {number}. List its revisions to choose one.")
    return PackedSource(row.source, row.digest, row.settings.get("overlays", []))


def _this(collection_id: str, number: int) -> ColumnElement[bool]:
    return (revisions.c.collection_id == collection_id) & (revisions.c.number == number)
