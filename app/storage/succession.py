"""How one upload's endpoints succeed the last one's: what changed, and which tool path each gets."""

import hashlib
from collections.abc import Iterable

from msgspec import Struct
from sqlalchemy import Connection, select

from app.storage.bulk import insert_many
from app.storage.contents import StoredEndpoint
from app.storage.tables import endpoints, tool_paths
from ingest.common.names import unique
from ingest.derive.identities import Described, carried_over, label
from ingest.rows import CollectionRows


class Changes(Struct):
    added: list[str]
    removed: list[str]
    changed: list[str]


class Succession(Struct):
    changes: Changes
    placed: dict[str, StoredEndpoint]
    """The new endpoints by identity, in the upload's order."""
    reserved: dict[str, str]
    """`<node>/<name>` by identity, for every operation that the collection has ever had."""


class _Earlier(Struct):
    method: str
    path: str
    summary: str
    digest: str


def work_out(connection: Connection, collection_id: str | None, rows: CollectionRows) -> Succession:
    """Gives each endpoint the path that it had before, else the first that none ever had. None is a new collection."""
    old, reserved = _history(connection, collection_id) if collection_id else ({}, {})
    # Hashed, because a path can be longer than PostgreSQL lets an index entry be.
    new = {hashlib.sha256(row.identity.encode()).hexdigest()[:32]: row for row in rows.endpoints}
    for identity, former in carried_over(old, new).items() if old else ():
        old[identity] = old.pop(former)
        displaced, reserved[identity] = reserved.get(identity), reserved.pop(former)
        if displaced:
            reserved[former] = displaced

    taken, slugs = set(reserved.values()), {tag.id: tag.slug for tag in rows.tags}
    placed = {}
    for identity, row in new.items():
        if identity not in reserved:
            reserved[identity] = unique(f"{slugs[row.tag_ids[0]]}/{row.tool_name}", taken, "_")
            taken.add(reserved[identity])
        node, name = reserved[identity].split("/")
        placed[identity] = StoredEndpoint(
            row.id, row.method, row.path, row.summary, row.effect, row.tag_ids, node, name
        )
    changes = Changes(
        added=_labels(row for identity, row in new.items() if identity not in old),
        removed=_labels(row for identity, row in old.items() if identity not in new),
        changed=_labels(row for identity, row in new.items() if identity in old and old[identity].digest != row.digest),
    )
    return Succession(changes, placed, reserved)


def _history(connection: Connection, collection_id: str) -> tuple[dict[str, _Earlier], dict[str, str]]:
    """Reads the present endpoints and the reserved paths, both by identity."""
    earlier = select(endpoints.c.identity, *endpoints.c[_Earlier.__struct_fields__])
    old = {
        identity: _Earlier(*rest)
        for identity, *rest in connection.execute(earlier.where(endpoints.c.collection_id == collection_id))
    }
    paths = connection.execute(select(tool_paths).where(tool_paths.c.collection_id == collection_id))
    return old, {row.identity: f"{row.node}/{row.name}" for row in paths}


def reserve(connection: Connection, collection_id: str, reserved: dict[str, str]) -> None:
    rows = [
        {"collection_id": collection_id, "identity": identity, "node": node, "name": name}
        for identity, path in reserved.items()
        for node, name in [path.split("/")]
    ]
    insert_many(connection, tool_paths, rows)


def _labels(operations: Iterable[Described]) -> list[str]:
    return [label(operation) for operation in sorted(operations, key=lambda each: (each.path, each.method))]
