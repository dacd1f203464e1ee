"""Which endpoints of a document supply the identifiers that its other endpoints need.

The evidence, best first: an OpenAPI link; the collection that the path names (`/pets` for `/pets/{id}`); and replies
about the same kind of thing (`/search/pets`). A wrong supplier costs an agent a call, so doubt yields none.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from ingest.model import Operation, Schema, Schemas
from ingest.records import Record, records, shape, step
from ingest.rows import Supplier
from ingest.words import singular_words

Words = tuple[str, ...]

_PER_ARGUMENT = 3
_MAX_CANDIDATES = 20
"""Per kind of thing, which keeps the work linear in the number of operations."""
_KEYS = ("id", "gid", "uuid", "guid", "sid", "uid", "key", "slug", "number", "code", "name", "login", "sha")
"""What identifiers are called, likeliest first."""
_OPAQUE_KEYS = _KEYS[:6]
_LOOKUPS = frozenset({"search", "find", "lookup", "list", "query"})
_PLACEHOLDER = re.compile(r"\{[^{}]*\}")


class _Need(Struct, frozen=True):
    argument: str
    words: Words
    kind: Words
    """What it identifies: `("pet",)`."""
    keys: Words
    """The fields of such a thing that may hold it."""
    collection: str | None
    """For a path parameter, the route before it."""


class _Endpoint(Struct):
    id: str
    operation: Operation
    route: str
    """Its path with anonymous placeholders."""
    needs: list[_Need]
    records: list[Record]
    is_lookup: bool


def find_suppliers(operations: list[Operation], ids: list[str], schemas: Schemas) -> list[list[Supplier]]:
    """For each operation, the suppliers of its arguments, best first."""
    endpoints = [_endpoint(id, operation, schemas) for id, operation in zip(ids, operations, strict=True)]
    offers = _Offers(endpoints)
    linked = _linked(endpoints)
    found = []
    for endpoint in endpoints:
        by_argument = linked.get(endpoint.id, {})
        for need in endpoint.needs:
            if need.argument not in by_argument:
                by_argument[need.argument] = offers.suppliers(need, endpoint)
        found.append([supplier for suppliers in by_argument.values() for supplier in suppliers[:_PER_ARGUMENT]])
    return found


def _endpoint(id: str, operation: Operation, schemas: Schemas) -> _Endpoint:
    path = re.split(r"[?#]", operation.path)[0].rstrip("/")
    last_step = path.rpartition("}")[2]
    success = operation.success
    may_supply = operation.method in ("GET", "POST", "QUERY") and success and success.schema
    return _Endpoint(
        id=id,
        operation=operation,
        route=_PLACEHOLDER.sub("{}", path),
        needs=list(_needs(operation, path, schemas)),
        records=list(records(success.schema, schemas)) if may_supply and success and success.schema else [],
        is_lookup=not _LOOKUPS.isdisjoint(singular_words(last_step)),
    )


def _needs(operation: Operation, path: str, schemas: Schemas) -> Iterator[_Need]:
    in_path = [parameter for parameter in operation.parameters if parameter.location == "path"]
    # The last placeholder comes first, as the value that a caller is least likely to have.
    for parameter in sorted(in_path, key=lambda parameter: -path.find(f"{{{parameter.name}}}")):
        if "enum" not in parameter.schema and (words := singular_words(parameter.name)):
            collection = _PLACEHOLDER.sub("{}", path.partition(f"{{{parameter.name}}}")[0]).rstrip("/")
            yield _path_need(parameter.argument, words, parameter.description, collection)
    named = [
        (each.argument, each.name, each.schema)
        for each in operation.parameters
        if each.required and each.location == "query"
    ]
    if operation.body:
        body = shape(operation.body.schema, schemas)
        named += [(f"body.{name}", name, body.properties.get(name, {})) for name in body.required]
    for argument, name, schema in named:
        if need := _named_need(argument, singular_words(name), schema):
            yield need


def _path_need(argument: str, words: Words, description: str, collection: str) -> _Need:
    if words[-1] in _KEYS:
        kind = words[:-1] or singular_words(collection.rpartition("/")[2])
        return _Need(argument, words, kind, _OPAQUE_KEYS if words[-1] == "id" else words[-1:], collection)
    # `{repo}` does not say which of a repository's fields it takes, but "The name of the repository" does.
    hinted = [word for word in singular_words(description[:60]) if word in _KEYS]
    if hinted[:1] == ["name"] or words[-1].endswith("name"):
        return _Need(argument, words, words, ("login", "name", "slug"), collection)
    return _Need(argument, words, words, (*hinted[:1], *_OPAQUE_KEYS), collection)


def _named_need(argument: str, words: Words, schema: Schema) -> _Need | None:
    if len(words) > 1 and words[-1] in _OPAQUE_KEYS:
        return _Need(argument, words, words[:-1], _OPAQUE_KEYS, None)
    if words and isinstance(schema, dict) and "enum" not in schema:
        described = singular_words(schema.get("description", "")[:60])
        if schema.get("type") == "string" and ("id" in described or "identifier" in described):
            return _Need(argument, words, words, _OPAQUE_KEYS, None)
    return None


def _linked(endpoints: list[_Endpoint]) -> dict[str, dict[str, list[Supplier]]]:
    """What the document's links say, by the id of the endpoint in need and then by argument."""
    targets = {(endpoint.operation.method, endpoint.operation.path): endpoint for endpoint in endpoints}
    linked: dict[str, dict[str, list[Supplier]]] = defaultdict(dict)
    for source in endpoints:
        for link in (link for response in source.operation.responses for link in response.links):
            target = targets.get((link.method, link.path))
            if target is None or target is source:
                continue
            for parameter in target.operation.parameters:
                expression = link.parameters.get(parameter.name) or link.parameters.get(
                    f"{parameter.location}.{parameter.name}", ""
                )
                if expression.startswith("$response."):
                    suppliers = linked[target.id].setdefault(parameter.argument, [])
                    if all(supplier.endpoint_id != source.id for supplier in suppliers):
                        suppliers.append(Supplier(parameter.argument, source.id, _linked_field(expression)))
    return linked


def _linked_field(expression: str) -> str:
    """`$response.body#/items/0/id` as `items[0].id`. Nothing for a header."""
    field = ""
    for token in expression.partition("$response.body#")[2].split("/")[1:]:
        name = token.replace("~1", "/").replace("~0", "~")
        field = f"{field}[{name}]" if name.isdecimal() else step(field, name)
    return field


class _Offers:
    """The endpoints that may supply values, by their route and by the kind of thing that they return."""

    def __init__(self, endpoints: list[_Endpoint]) -> None:
        self._by_route: dict[str, list[_Endpoint]] = defaultdict(list)
        self._by_kind: dict[Words, list[tuple[_Endpoint, Record]]] = defaultdict(list)
        wanted = {need.kind for endpoint in endpoints for need in endpoint.needs}
        for endpoint in sorted(endpoints, key=_preference):
            if endpoint.operation.method in ("GET", "POST", "QUERY"):
                self._by_route[endpoint.route].append(endpoint)
            for kind, record in _kinds(endpoint, wanted).items():
                if len(self._by_kind[kind]) < _MAX_CANDIDATES:
                    self._by_kind[kind].append((endpoint, record))

    def suppliers(self, need: _Need, consumer: _Endpoint) -> list[Supplier]:
        fields: dict[str, str] = {}
        collection = [each for each in self._by_route.get(need.collection or "?", ()) if each is not consumer]
        for endpoint in collection[:_PER_ARGUMENT]:
            field = _collection_field(endpoint, need)
            if field is not None:
                fields[endpoint.id] = field
        is_listed = any(each.id in fields and each.operation.method == "GET" for each in collection)
        for endpoint, record in islice(self._same_kind(need, consumer, is_listed), _PER_ARGUMENT):
            fields.setdefault(endpoint.id, _field(record, need))
        return [Supplier(need.argument, id, field) for id, field in fields.items()]

    def _same_kind(self, need: _Need, consumer: _Endpoint, is_listed: bool) -> Iterator[tuple[_Endpoint, Record]]:
        at_hand = {other.kind for other in consumer.needs} - {need.kind}
        for endpoint, record in self._by_kind.get(need.kind, ()):
            # Beside a collection's own listing, another list of "comments" is likely to hold other things.
            if endpoint is consumer or (is_listed and not endpoint.is_lookup):
                continue
            if all(other.kind in at_hand for other in endpoint.needs) and _field(record, need):
                yield endpoint, record


def _preference(endpoint: _Endpoint) -> tuple[int, bool, bool, int]:
    """What needs nothing itself, then look-ups, then reads, then short paths."""
    return len(endpoint.needs), not endpoint.is_lookup, endpoint.operation.method != "GET", endpoint.route.count("/")


def _kinds(endpoint: _Endpoint, wanted: set[Words]) -> dict[Words, Record]:
    """The wanted kinds of thing that the endpoint's reply holds, going by its path and by the names in the reply."""
    steps = [singular_words(segment) for segment in endpoint.route.rpartition("{}")[2].split("/")]
    subject = next((words for words in reversed(steps) if words in wanted), None)
    # `POST /pets` makes a pet, and `GET /pets/popular` lists some. `POST /pets/import` may do anything.
    is_direct = subject == steps[-1] or endpoint.is_lookup
    kinds: dict[Words, Record] = {}
    for record in _lists_first(endpoint.records):
        is_list = record.location.endswith("[]")
        if not is_list and not is_direct:
            continue
        named = [singular_words(name) for name in record.names if name]
        if subject and (is_direct or endpoint.operation.method == "GET") and wanted.isdisjoint(named[:1]):
            named.append(subject)
        for kind in wanted.intersection(named):
            kinds.setdefault(kind, record)
    return kinds


def _lists_first(found: list[Record]) -> list[Record]:
    return sorted(found, key=lambda record: not record.location.endswith("[]"))


def _collection_field(endpoint: _Endpoint, need: _Need) -> str | None:
    """Empty if the reply is not described, and None if it is described without the value."""
    if endpoint.route.endswith("{}") or any(other.kind == need.kind for other in endpoint.needs):
        return None
    if not endpoint.records:
        success = endpoint.operation.success
        return "" if success is None or (success.schema is None and success.status != "204") else None
    return next(filter(None, (_field(record, need) for record in _lists_first(endpoint.records))), None)


def _field(record: Record, need: _Need) -> str:
    by_words = {singular_words(name): name for name in record.properties}
    spellings = [need.words, *((*need.kind, key) for key in need.keys), *((key,) for key in need.keys)]
    for words in spellings:
        name = by_words.get(words)
        if name and not _is_nested(record.properties[name]):
            return record.field(name)
    return ""


def _is_nested(schema: Schema) -> bool:
    return isinstance(schema, dict) and schema.get("type") in ("object", "array")
