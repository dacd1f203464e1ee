"""Which endpoints of a document supply the identifiers that its other endpoints need.

The evidence, best first: an OpenAPI link; the collection that the path names (`/pets` for `/pets/{id}`); and replies
about the same kind of thing (`/search/pets`). A wrong supplier costs an agent a call, so doubt yields none.
"""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from ingest.common.values import unescape_step
from ingest.common.words import Words, singular_words
from ingest.derive.needs import OPAQUE_KEYS, Need, needs, route
from ingest.derive.records import Record, Shapes, step
from ingest.model import Operation
from ingest.rows import Supplier

_PER_ARGUMENT = 3
_MAX_CANDIDATES = 20
"""Per kind of thing, which keeps the work linear in the number of operations."""
_SUPPLYING_METHODS = ("GET", "QUERY", "POST")
_LOOKUPS = frozenset({"search", "find", "lookup", "query"})


class _Endpoint(Struct):
    id: str
    operation: Operation
    route: str
    needs: list[Need]
    records: list[Record]
    is_lookup: bool


class _Offer(Struct):
    endpoint: _Endpoint
    record: Record


def find_suppliers(
    operations: list[Operation], ids: list[str], replies: list[list[Record]], shapes: Shapes
) -> list[list[Supplier]]:
    """For each operation, the suppliers of its arguments, best first."""
    endpoints = [_endpoint(*each, shapes) for each in zip(ids, operations, replies, strict=True)]
    offers = _Offers(endpoints, shapes)
    linked = _linked(endpoints)
    found = []
    for endpoint in endpoints:
        by_argument = linked.get(endpoint.id, {})
        at_hand = frozenset(need.kind for need in endpoint.needs)
        for need in endpoint.needs:
            if need.argument not in by_argument:
                by_argument[need.argument] = offers.suppliers(need, at_hand)
        found.append([supplier for suppliers in by_argument.values() for supplier in suppliers[:_PER_ARGUMENT]])
    return found


def _endpoint(id: str, operation: Operation, replied: list[Record], shapes: Shapes) -> _Endpoint:
    path = operation.template.partition("?")[0].partition("#")[0]
    return _Endpoint(
        id=id,
        operation=operation,
        route=route(path),
        needs=list(needs(operation, path, shapes)),
        # A listing is about its members, and a creation about the one thing that it made.
        records=sorted(replied, key=lambda record: record.is_listed == (operation.method == "POST")),
        is_lookup=not _LOOKUPS.isdisjoint(singular_words(path.rpartition("}")[2])),
    )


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
                    if len(suppliers) < _PER_ARGUMENT and all(each.endpoint_id != source.id for each in suppliers):
                        suppliers.append(Supplier(parameter.argument, source.id, _linked_field(expression)))
    return linked


def _linked_field(expression: str) -> str:
    """`$response.body#/items/0/id` as `items[0].id`. Nothing for a header."""
    field = ""
    for token in expression.partition("$response.body#")[2].split("/")[1:]:
        name = unescape_step(token)
        field = f"{field}[{name}]" if name.isdecimal() else step(field, name)
    return field


class _Offers:
    """The endpoints that may supply values, by their route and by the kind of thing that they return."""

    def __init__(self, endpoints: list[_Endpoint], shapes: Shapes) -> None:
        self._by_route: dict[str, list[_Endpoint]] = defaultdict(list)
        self._by_kind: dict[Words, list[_Offer]] = defaultdict(list)
        self._found: dict[tuple[Need, frozenset[Words]], list[Supplier]] = {}
        wanted = {need.kind for endpoint in endpoints for need in endpoint.needs}
        supplying = sorted((each for each in endpoints if each.operation.method in _SUPPLYING_METHODS), key=_preference)
        for endpoint in supplying:
            self._by_route[endpoint.route].append(endpoint)
            self._offer(endpoint, _subjects(endpoint, wanted))
        for endpoint in supplying:
            self._offer(endpoint, _members(endpoint, wanted, shapes))

    def _offer(self, endpoint: _Endpoint, kinds: dict[Words, Record]) -> None:
        for kind, record in kinds.items():
            if len(self._by_kind[kind]) < _MAX_CANDIDATES:
                self._by_kind[kind].append(_Offer(endpoint, record))

    def suppliers(self, need: Need, at_hand: frozenset[Words]) -> list[Supplier]:
        """`at_hand` is the kinds of identifier that the caller has to find anyway."""
        if (need, at_hand) not in self._found:
            fields = dict(self._in_collection(need))
            for offer in self._elsewhere(need, at_hand, lookups_only=bool(fields)):
                fields.setdefault(offer.endpoint.id, need.field_in(offer.record))
            self._found[need, at_hand] = [Supplier(need.argument, id, field) for id, field in fields.items()]
        return self._found[need, at_hand]

    def _in_collection(self, need: Need) -> Iterator[tuple[str, str]]:
        if not need.collection or need.collection.endswith("}"):
            return
        for endpoint in sorted(self._by_route.get(need.collection, [])[:_PER_ARGUMENT], key=_is_post):
            field = next(filter(None, map(need.field_in, endpoint.records)), "")
            success = endpoint.operation.success
            is_undescribed = not endpoint.records and (success is None or success.status != "204")
            is_listing = not _is_post(endpoint) and any(record.is_listed for record in endpoint.records)
            if (field or is_undescribed or is_listing) and _can_precede(endpoint, need):
                yield endpoint.id, field

    def _elsewhere(self, need: Need, at_hand: frozenset[Words], *, lookups_only: bool) -> list[_Offer]:
        """Beside a collection's own endpoints, another list of "comments" is likely to hold other things."""
        offers = [
            offer
            for offer in self._by_kind.get(need.kind, ())
            if (offer.endpoint.is_lookup or not lookups_only)
            and _can_precede(offer.endpoint, need)
            and need.is_key_of(offer.record)
        ]
        ready = [offer for offer in offers if all(other.kind in at_hand for other in offer.endpoint.needs)]
        # A bare word such as `{version}` is too little evidence to send a caller after further values.
        if ready or lookups_only or need.kind == need.words:
            return _alike(ready)
        return _alike([offer for offer in offers if not _is_post(offer.endpoint)])


def _is_post(endpoint: _Endpoint) -> bool:
    return endpoint.operation.method == "POST"


def _preference(endpoint: _Endpoint) -> tuple[int, bool, bool, int]:
    """What needs nothing itself, then look-ups, then reads, then short paths."""
    return len(endpoint.needs), not endpoint.is_lookup, _is_post(endpoint), endpoint.route.count("/")


def _can_precede(endpoint: _Endpoint, need: Need) -> bool:
    """Not if it needs the very value. Two `{id}` in one path are told apart by the route before them."""
    return all(other.kind != need.kind or _is_above(other, need) for other in endpoint.needs)


def _is_above(other: Need, need: Need) -> bool:
    return bool(other.collection and need.collection and need.collection.startswith(other.collection + "/"))


def _alike(offers: list[_Offer]) -> list[_Offer]:
    """Those that return the best one's schema, since one word may name several kinds. Look-ups have their own."""
    best = next((offer.record.shape.name for offer in offers if not offer.endpoint.is_lookup), "")
    return [offer for offer in offers if offer.endpoint.is_lookup or offer.record.shape.name == best]


def _subjects(endpoint: _Endpoint, wanted: set[Words]) -> dict[Words, Record]:
    """The wanted kinds of thing that the reply is about, going by its path and by the names in the reply."""
    segments = [singular_words(segment) for segment in endpoint.route.rpartition("}")[2].split("/")]
    subject = next((words for words in reversed(segments) if words in wanted), ())
    # `POST /pets` makes a pet, and `GET /pets/popular` lists some. `POST /pets/import` may do anything.
    is_direct = bool(subject) and subject == segments[-1]
    lists_things = endpoint.is_lookup or not _is_post(endpoint)
    kinds: dict[Words, Record] = {}
    for record in endpoint.records:
        # The `id` at the top of `GET /pets/{id}/visits` is likely to be the pet's.
        is_own = is_direct and (_is_post(endpoint) or not endpoint.needs or bool(record.location))
        if is_own or (record.is_listed and lists_things):
            holder = singular_words(record.holder)
            named = [holder, singular_words(record.shape.name), _self_named(record)]
            if not holder or holder[-1:] == subject[-1:]:
                named.append(subject)
            for kind in wanted.intersection(named):
                kinds.setdefault(kind, record)
    return kinds


def _self_named(record: Record) -> Words:
    """`("pet",)` for a record that opens with `petId` and has no other id of its own."""
    first = singular_words(next(iter(record.shape.properties)))
    return first[:-1] if first[-1:] == ("id",) and record.shape.properties.keys().isdisjoint(OPAQUE_KEYS) else ()


def _members(endpoint: _Endpoint, wanted: set[Words], shapes: Shapes) -> dict[Words, Record]:
    """Lists inside one thing's details: the `seasons` of a show."""
    is_details = endpoint.operation.method == "GET" and endpoint.route.endswith("}")
    if not is_details or len(endpoint.records) != 1 or endpoint.records[0].is_listed:
        return {}
    owner = endpoint.records[0]
    return {
        kind: record
        for name, schema in owner.shape.properties.items()
        if (kind := singular_words(name)) in wanted and isinstance(schema, dict)
        for record in shapes.records(schema, owner.field(name), name, depth=0)
        if record.is_listed
    }
