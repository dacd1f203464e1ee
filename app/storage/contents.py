"""Reading what a collection holds."""

from datetime import datetime

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, Text, bindparam, cast, select

from app.core.errors import not_found
from app.storage.tables import collections, documents, endpoints, tags
from ingest.model import Effect, Operation, Outline, Problem, Schemas
from ingest.rows import Keywords, Supplier, TagRow, Usage

_KEYWORDS = msgspec.json.Decoder(Keywords)
_SUPPLIERS = msgspec.json.Decoder(list[Supplier])


class StoredEndpoint(Struct):
    id: str
    method: str
    path: str
    summary: str
    effect: Effect
    tag_ids: list[str]
    node: str
    name: str


class Listing(Struct):
    tags: list[TagRow]
    endpoints: list[StoredEndpoint]


class Facts(Struct):
    outline: Outline
    usage: Usage
    problems: list[Problem]


class Components(Struct):
    outline: Outline
    schemas: Schemas
    size: int
    updated_at: datetime


class Detail(Struct):
    operation: Operation
    suppliers: list[Supplier]
    components: Components


_TAGS = select(*tags.c[TagRow.__struct_fields__]).where(tags.c.collection_id == bindparam("id"))
_OF_COLLECTION = endpoints.c.collection_id == bindparam("id")
_ENDPOINTS = select(*endpoints.c[StoredEndpoint.__struct_fields__]).where(_OF_COLLECTION)
_TERMS = select(endpoints.c.id, cast(endpoints.c.keywords, Text), cast(endpoints.c.suppliers, Text)).where(
    _OF_COLLECTION
)


def listing(connection: Connection, collection_id: str) -> Listing:
    return Listing(
        [TagRow(*row) for row in connection.execute(_TAGS, {"id": collection_id}).all()],
        [StoredEndpoint(*row) for row in connection.execute(_ENDPOINTS, {"id": collection_id}).all()],
    )


def facts(connection: Connection, collection_id: str) -> Facts:
    query = select(*documents.c[Facts.__struct_fields__]).where(documents.c.collection_id == collection_id)
    row = connection.execute(query).first()
    if row is None:
        raise not_found()
    return msgspec.convert(row, Facts, from_attributes=True)


def detail(connection: Connection, endpoint_id: str, known: Components | None) -> Detail:
    """An operation with the schemas of the same upload. `known` ones are reused if they still are those."""
    query = select(endpoints.c.operation, endpoints.c.suppliers, collections.c.id, collections.c.updated_at)
    row = connection.execute(query.join_from(endpoints, collections).where(endpoints.c.id == endpoint_id)).first()
    if row is None:
        raise not_found()
    if known is None or known.updated_at != row.updated_at:
        document = select(documents.c.outline, documents.c.schemas).where(documents.c.collection_id == row.id)
        outline, schemas = connection.execute(document).one()
        known = Components(
            msgspec.convert(outline, Outline), msgspec.json.decode(schemas), len(schemas), row.updated_at
        )
    operation = msgspec.json.decode(row.operation, type=Operation)
    return Detail(operation, msgspec.convert(row.suppliers, list[Supplier]), known)


def search_terms(connection: Connection, collection_id: str) -> dict[str, tuple[Keywords, list[Supplier]]]:
    return {
        id: (_KEYWORDS.decode(keywords), _SUPPLIERS.decode(suppliers))
        for id, keywords, suppliers in connection.execute(_TERMS, {"id": collection_id}).all()
    }


def collection_of(connection: Connection, kind: str, row_id: str) -> str | None:
    """The collection that a `tag` or an `endpoint` belongs to."""
    table = tags if kind == "tag" else endpoints
    found: str | None = connection.scalar(select(table.c.collection_id).where(table.c.id == row_id))
    return found
