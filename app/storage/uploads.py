"""Replacing a collection with a new upload, in the caller's one transaction."""

import hashlib
from typing import Any

from msgspec import Struct, structs
from sqlalchemy import Connection, Row, delete, insert, select, update

from app.errors import BridgeError
from app.storage import changes, revisions
from app.storage.contents import Listing, StoredEndpoint, listing
from app.storage.specs import Origin
from app.storage.tables import collections, documents, endpoints, seeds, specs, tags, tool_paths
from app.wire import now
from ingest import ids
from ingest.names import collection_slug, unique
from ingest.rows import CollectionRows, EndpointRow
from ingest.sources import PackedSource


class Changes(Struct):
    added: list[str]
    removed: list[str]
    changed: list[str]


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
    changes: Changes
    before: Listing
    after: Listing


def plan(connection: Connection, upload: Upload, rows: CollectionRows, source: PackedSource) -> Plan:
    """What storing the upload would do."""
    stored = _stored(connection, upload)
    revision = stored.revision if stored else 0
    if upload.replaces_revision not in (None, revision):
        raise BridgeError("conflict", "The collection changed while this upload was being read. Send it again.")
    if stored and upload.same_title_only and stored.title != rows.outline.title:
        raise BridgeError(
            "conflict",
            f"`{upload.domain}` already holds {stored.title!r}, and this document is {rows.outline.title!r}. "
            f"Pass another `name` to add it, or `name={stored.name}` to replace the one that is there.",
        )
    taken = set(connection.scalars(select(collections.c.slug).where(collections.c.spec_id == upload.spec_id)))
    slug = stored.slug if stored else unique(collection_slug(upload.name), taken, "-")
    is_new = revisions.digest(connection, upload.collection_id, revision) != source.digest
    return Plan(
        slug=slug,
        revision=revision + is_new,
        changes=_changes(connection, upload.collection_id, rows.endpoints),
        before=listing(connection, upload.collection_id),
        after=Listing(rows.tags, _placed(_reserved_paths(connection, upload.collection_id), rows)),
    )


def store(connection: Connection, upload: Upload, rows: CollectionRows, source: PackedSource, keep: int) -> Plan:
    changes.begin(connection)
    planned = plan(connection, upload, rows, source)
    collection_id = upload.collection_id
    _write_collection(connection, upload, rows, planned)
    _write_contents(connection, collection_id, rows, planned.after.endpoints)
    if revisions.digest(connection, collection_id, planned.revision) is None:
        revision = revisions.Revision(
            planned.revision,
            now(),
            upload.author,
            upload.reason,
            rows.outline.version,
            len(rows.endpoints),
            *(len(names) for names in structs.astuple(planned.changes)),
        )
        revisions.add(connection, collection_id, revision, source, keep)
    if upload.seed_digest:
        connection.execute(delete(seeds).where(seeds.c.collection_id == collection_id))
        connection.execute(insert(seeds).values(collection_id=collection_id, digest=upload.seed_digest))
    changes.mark(connection, "spec", upload.spec_id)
    changes.mark(connection, "collection", collection_id)
    return planned


def seed_digests(connection: Connection) -> dict[str, str]:
    return {row.collection_id: row.digest for row in connection.execute(select(seeds))}


def _stored(connection: Connection, upload: Upload) -> Row[Any] | None:
    return connection.execute(select(collections).where(collections.c.id == upload.collection_id)).first()


def _write_collection(connection: Connection, upload: Upload, rows: CollectionRows, planned: Plan) -> None:
    if connection.scalar(select(specs.c.id).where(specs.c.id == upload.spec_id)) is None:
        connection.execute(insert(specs).values(id=upload.spec_id, domain=upload.domain, settings={}))
    stored = _stored(connection, upload)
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
        connection.execute(update(collections).where(collections.c.id == stored.id).values(values))
    else:
        values |= {"id": upload.collection_id, "spec_id": upload.spec_id, "name": upload.name, "slug": planned.slug}
        connection.execute(insert(collections).values(values))


def _write_contents(
    connection: Connection, collection_id: str, rows: CollectionRows, placed: list[StoredEndpoint]
) -> None:
    for table in (documents, tags, endpoints):
        connection.execute(delete(table).where(table.c.collection_id == collection_id))
    owner = {"collection_id": collection_id}
    document = {"outline": rows.outline, "usage": rows.usage, "problems": rows.problems, "schemas": rows.schemas}
    connection.execute(insert(documents), owner | document)
    paths = [
        owner | {"identity": _identity(row), "node": place.node, "name": place.name}
        for row, place in zip(rows.endpoints, placed, strict=True)
    ]
    reserved = _reserved_paths(connection, collection_id)
    for table, values in (
        (tags, [owner | structs.asdict(tag) for tag in rows.tags]),
        (endpoints, [structs.asdict(row) | path for row, path in zip(rows.endpoints, paths, strict=True)]),
        (tool_paths, [path for path in paths if path["identity"] not in reserved]),
    ):
        if values:
            connection.execute(insert(table), values)


def _reserved_paths(connection: Connection, collection_id: str) -> dict[str, str]:
    """`<node>/<name>` by identity, for every operation that the collection has ever had."""
    rows = connection.execute(select(tool_paths).where(tool_paths.c.collection_id == collection_id))
    return {row.identity: f"{row.node}/{row.name}" for row in rows}


def _placed(reserved: dict[str, str], rows: CollectionRows) -> list[StoredEndpoint]:
    """Each endpoint at the path that it had before, else at the first that none ever had."""
    taken = set(reserved.values())
    slugs = {tag.id: tag.slug for tag in rows.tags}
    placed = []
    for row in rows.endpoints:
        path = reserved.get(_identity(row)) or unique(f"{slugs[row.tag_ids[0]]}/{row.tool_name}", taken, "_")
        taken.add(path)
        node, name = path.split("/")
        placed.append(StoredEndpoint(row.id, row.method, row.path, row.summary, row.effect, row.tag_ids, node, name))
    return placed


def _changes(connection: Connection, collection_id: str, rows: list[EndpointRow]) -> Changes:
    query = select(*endpoints.c["identity", "method", "path", "digest"])
    old = {row.identity: row for row in connection.execute(query.where(endpoints.c.collection_id == collection_id))}
    new = {_identity(row): row for row in rows}

    def labels(listed: list[Any]) -> list[str]:
        return [f"{row.method} {row.path}" for row in sorted(listed, key=lambda row: (row.path, row.method))]

    return Changes(
        added=labels([row for key, row in new.items() if key not in old]),
        removed=labels([row for key, row in old.items() if key not in new]),
        changed=labels([row for key, row in new.items() if key in old and old[key].digest != row.digest]),
    )


def _identity(row: EndpointRow) -> str:
    """Hashed, because a path can be longer than PostgreSQL lets an index entry be."""
    return hashlib.sha256(row.identity.encode()).hexdigest()[:32]
