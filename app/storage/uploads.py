"""Replacing a collection with a new upload, in the caller's one transaction."""

from typing import Any

from msgspec import Struct, structs
from sqlalchemy import Connection, Row, delete, insert, select, update

from app.core.errors import BridgeError
from app.core.wire import now
from app.storage import changes, revisions
from app.storage.contents import Listing, listing
from app.storage.specs import Origin
from app.storage.succession import Succession, reserve, work_out
from app.storage.tables import collections, documents, endpoints, seeds, specs, tags, tool_paths
from ingest.common.names import collection_slug, unique
from ingest.common.sources import PackedSource
from ingest.derive import ids
from ingest.rows import CollectionRows


class Upload(Struct, kw_only=True):
    """Where a document goes, on whose word, and on what conditions."""

    domain: str
    name: str
    author: str
    reason: str = "upload"
    base_url: str | None = None
    origin: Origin | None = None
    seed_digest: str | None = None
    same_title_only: bool = False
    replaces_revision: int | None = None
    """Refuse if the collection has moved on from this revision. 0 is a collection that does not exist."""

    @property
    def spec_id(self) -> str:
        return ids.spec_id(self.domain)

    @property
    def collection_id(self) -> str:
        return ids.collection_id(self.spec_id, self.name)


class Plan(Struct):
    slug: str
    revision: int
    is_new_revision: bool
    replaces: Row[Any] | None
    succession: Succession
    before: Listing
    after: Listing


def plan(connection: Connection, upload: Upload, rows: CollectionRows, source: PackedSource) -> Plan:
    """What storing the upload would do."""
    stored = connection.execute(select(collections).where(collections.c.id == upload.collection_id)).first()
    revision = stored.revision if stored else 0
    if upload.replaces_revision not in (None, revision):
        raise BridgeError(
            "conflict",
            "The collection changed while this upload was being read. Send it again.",
            reason="revision_changed",
        )
    if stored and upload.same_title_only and stored.title != rows.outline.title:
        raise BridgeError(
            "conflict",
            f"`{upload.domain}` already holds {stored.title!r}, and this document is {rows.outline.title!r}. "
            f"Pass another `name` to add it, or `name={stored.name}` to replace the one that is there.",
            reason="title_differs",
            details={"name": stored.name, "storedTitle": stored.title, "title": rows.outline.title},
        )
    slug = stored.slug if stored else _free_slug(connection, upload)
    is_new = not stored or revisions.digest(connection, upload.collection_id, revision) != source.digest
    succession = work_out(connection, upload.collection_id, rows)
    before = listing(connection, upload.collection_id) if stored else Listing([], [])
    after = Listing(rows.tags, list(succession.placed.values()))
    return Plan(slug, revision + is_new, is_new, stored, succession, before, after)


def store(connection: Connection, upload: Upload, rows: CollectionRows, source: PackedSource, keep: int) -> Plan:
    changes.begin(connection)
    planned = plan(connection, upload, rows, source)
    collection_id = upload.collection_id
    _write_collection(connection, upload, rows, planned)
    _write_contents(connection, collection_id, rows, planned.succession)
    if planned.is_new_revision:
        revision = revisions.Revision(
            planned.revision,
            now(),
            upload.author,
            upload.reason,
            rows.outline.version,
            len(rows.endpoints),
            *(len(names) for names in structs.astuple(planned.succession.changes)),
        )
        revisions.add(connection, collection_id, revision, source, keep)
    if upload.seed_digest:
        connection.execute(delete(seeds).where(seeds.c.collection_id == collection_id))
        connection.execute(insert(seeds).values(collection_id=collection_id, digest=upload.seed_digest))
    changes.mark(connection, "collection", collection_id)
    return planned


def seed_digests(connection: Connection) -> dict[str, str]:
    return {row.collection_id: row.digest for row in connection.execute(select(seeds))}


def _free_slug(connection: Connection, upload: Upload) -> str:
    wanted = collection_slug(upload.name)
    rivals = select(collections.c.slug).where(collections.c.spec_id == upload.spec_id)
    return unique(wanted, set(connection.scalars(rivals.where(collections.c.slug.startswith(wanted)))), "-")


def _write_collection(connection: Connection, upload: Upload, rows: CollectionRows, planned: Plan) -> None:
    """Leaves it without contents."""
    if connection.scalar(select(specs.c.id).where(specs.c.id == upload.spec_id)) is None:
        connection.execute(insert(specs).values(id=upload.spec_id, domain=upload.domain, settings={}))
    stored = planned.replaces
    values = {
        "title": rows.outline.title,
        "settings": (stored.settings if stored else {}) | ({"baseUrl": upload.base_url} if upload.base_url else {}),
        "revision": planned.revision,
        "count_tags": len(rows.tags),
        "count_methods": len(rows.endpoints),
        "updated_at": now(),
        "origin": upload.origin,
        "checked_at": now(),
        "refresh_error": None,
    }
    if stored:
        connection.execute(update(collections).where(collections.c.id == stored.id), values)
        for table in (documents, tags, endpoints, tool_paths):
            connection.execute(delete(table).where(table.c.collection_id == stored.id))
    else:
        values |= {"id": upload.collection_id, "spec_id": upload.spec_id, "name": upload.name, "slug": planned.slug}
        connection.execute(insert(collections), values)


def _write_contents(connection: Connection, collection_id: str, rows: CollectionRows, succession: Succession) -> None:
    owner = {"collection_id": collection_id}
    document = {"outline": rows.outline, "usage": rows.usage, "problems": rows.problems, "schemas": rows.schemas}
    connection.execute(insert(documents), owner | document)
    reserve(connection, collection_id, succession.reserved)
    if rows.endpoints:
        connection.execute(insert(tags), [owner | structs.asdict(tag) for tag in rows.tags])
        values = [
            structs.asdict(row) | owner | {"identity": identity, "node": place.node, "name": place.name}
            for row, (identity, place) in zip(rows.endpoints, succession.placed.items(), strict=True)
        ]
        connection.execute(insert(endpoints), values)
