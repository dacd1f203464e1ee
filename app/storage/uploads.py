"""Replacing a collection with a new upload, in the caller's one transaction."""

from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType, structs, to_builtins
from sqlalchemy import Connection, Row, Table, bindparam, delete, insert, select, update

from app.core.errors import BridgeError
from app.core.expectations import check_revision
from app.core.upstream_settings import Network
from app.core.wire import now
from app.storage import changes, revisions, seeds
from app.storage.bulk import insert_many
from app.storage.contents import Listing, listing
from app.storage.specs import Origin
from app.storage.succession import Succession, reserve, work_out
from app.storage.tables import collections, documents, endpoints, specs, tags, tool_paths
from ingest.common.names import collection_slug, unique
from ingest.common.sources import PackedSource
from ingest.derive import ids
from ingest.rows import CollectionRows, EndpointRow, Overlay

Contents = dict[Table, list[dict[str, Any]]]
COPIED = [name for name in EndpointRow.__struct_fields__ if name in endpoints.c]

_COLLECTION = select(collections).where(collections.c.id == bindparam("id"))
_SPEC = select(specs.c.id).where(specs.c.id == bindparam("id"))


class Upload(Struct, kw_only=True):
    """Where a document goes, on whose word, and on what conditions."""

    domain: str
    name: str
    author: str
    reason: str = "upload"
    base_url: str | None = None
    overlays: list[Overlay] | None = None
    """They replace the collection's. None keeps those."""
    origin: Origin | None = None
    network: Network | UnsetType | None = UNSET
    """What to download through, if not the stored settings'."""
    seed_digest: str | None = None
    same_title_only: bool = False
    is_from_storage: bool = False
    """Nothing was downloaded, as in a rollback, so the outcome of the last refresh stays as it is."""
    replaces_revision: int | None = None
    """Refuse if the collection has moved on from this revision. 0 is a collection that does not exist."""
    expected_revision: int | None = None
    """The same, but named by the caller, who must look again and not just repeat the request."""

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
    stored = connection.execute(_COLLECTION, {"id": upload.collection_id}).first()
    revision = stored.revision if stored else 0
    check_revision(upload.expected_revision, revision)
    has_other_overlays = upload.overlays is None and _overlays(stored) != source.overlays
    if upload.replaces_revision not in (None, revision) or has_other_overlays:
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
    succession = work_out(connection, stored.id if stored else None, rows)
    before = listing(connection, upload.collection_id) if stored else Listing([], [])
    after = Listing(rows.tags, list(succession.placed.values()))
    return Plan(slug, revision + is_new, is_new, stored, succession, before, after)


def store(connection: Connection, upload: Upload, rows: CollectionRows, source: PackedSource, keep: int) -> Plan:
    changes.begin(connection)
    planned = plan(connection, upload, rows, source)
    collection_id = upload.collection_id
    if upload.seed_digest:
        seeds.note_digest(connection, collection_id, upload.seed_digest)
    if planned.replaces and not (upload.is_from_storage and planned.replaces.origin == to_builtins(upload.origin)):
        this = update(collections).where(collections.c.id == collection_id)
        connection.execute(this.values(checked_at=now(), refresh_error=None))
    contents = _contents(collection_id, rows, planned.succession)
    if _changes_nothing(connection, upload, planned, contents):
        return planned
    _write_collection(connection, upload, rows, planned)
    reserve(connection, collection_id, planned.succession.reserved)
    for table, values in contents.items():
        insert_many(connection, table, values)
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
        revisions.add(connection, collection_id, revision, source, upload.origin, keep)
    else:
        revisions.note_origin(connection, collection_id, planned.revision, upload.origin)
    changes.mark(connection, "collection", collection_id)
    return planned


def _changes_nothing(connection: Connection, upload: Upload, planned: Plan, contents: Contents) -> bool:
    """Tells whether all is stored already. The same bytes give other rows after an upgrade, so rows are compared."""
    stored = planned.replaces
    if not stored or planned.is_new_revision or stored.origin != to_builtins(upload.origin):
        return False
    if _settings(upload, stored) != stored.settings:
        return False
    for table, values in contents.items():
        found = connection.execute(select(table).where(table.c.collection_id == stored.id)).mappings()
        if {_canonical(dict(row)) for row in found} != set(map(_canonical, values)):
            return False
    return True


def _overlays(stored: Row[Any] | None) -> list[Overlay]:
    return stored.settings.get("overlays", []) if stored else []


def _settings(upload: Upload, stored: Row[Any] | None) -> dict[str, Any]:
    settings = (stored.settings if stored else {}) | ({"baseUrl": upload.base_url} if upload.base_url else {})
    if upload.overlays is not None:
        settings["overlays"] = upload.overlays
    return {name: value for name, value in settings.items() if value != []}


def _canonical(row: dict[str, Any]) -> bytes:
    return msgspec.json.encode(row, order="sorted")


def _free_slug(connection: Connection, upload: Upload) -> str:
    wanted = collection_slug(upload.name)
    rivals = select(collections.c.slug).where(collections.c.spec_id == upload.spec_id)
    return unique(wanted, set(connection.scalars(rivals.where(collections.c.slug.startswith(wanted)))), "-")


def _write_collection(connection: Connection, upload: Upload, rows: CollectionRows, planned: Plan) -> None:
    """Writes the collection's own row, and empties it of contents."""
    if connection.scalar(_SPEC, {"id": upload.spec_id}) is None:
        connection.execute(insert(specs), {"id": upload.spec_id, "domain": upload.domain, "settings": {}})
    stored = planned.replaces
    values = {
        "title": rows.outline.title,
        "settings": _settings(upload, stored),
        "revision": planned.revision,
        "count_tags": len(rows.tags),
        "count_methods": len(rows.endpoints),
        "updated_at": now(),
        "origin": upload.origin,
    }
    if stored:
        connection.execute(update(collections).where(collections.c.id == stored.id), values)
        for table in (documents, tags, endpoints, tool_paths):
            connection.execute(delete(table).where(table.c.collection_id == stored.id))
    else:
        values |= {"id": upload.collection_id, "spec_id": upload.spec_id, "name": upload.name, "slug": planned.slug}
        connection.execute(insert(collections), values | {"checked_at": now()})


def _contents(collection_id: str, rows: CollectionRows, succession: Succession) -> Contents:
    owner = {"collection_id": collection_id}
    document = {"outline": rows.outline, "usage": rows.usage, "problems": rows.problems, "schemas": rows.schemas}
    return {
        documents: [owner | document],
        tags: [owner | structs.asdict(tag) for tag in rows.tags],
        endpoints: [
            {name: getattr(row, name) for name in COPIED}
            | owner
            | {"identity": identity, "node": at.node, "name": at.name}
            for row, (identity, at) in zip(rows.endpoints, succession.placed.items(), strict=True)
        ],
    }
