"""Reads the schemas that generators write wrongly as they were meant. By the letter, they refuse good values."""

from collections.abc import Hashable, Iterator
from itertools import islice, permutations
from typing import NamedTuple

from ingest.common.values import json_size
from ingest.model import Schema, Schemas
from ingest.schemas.walk import (
    ALL_TYPES,
    NULL,
    UNIONS,
    alternatives,
    conjuncts,
    flatten,
    identity,
    merge,
    nested,
    possible_types,
    types_of,
    variants,
)

_MAX_PAIRS = 10_000
_MAX_COPIED_BYTES = 20_000_000
"""Each merged schema holds a copy of what it inherits."""
_NARROWING = frozenset({"pattern", "multipleOf", "not", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"})


class Note(NamedTuple):
    keyword: str
    reason: str
    message: str


_CLOSED = Note(
    "allOf",
    "closed_all_of",
    "A member of `allOf` forbids the properties of the others. It is read as one object with all their properties.",
)
_OBJECT = Note("type", "object_beside_union", "No alternative is an object, so `type: object` is ignored.")
_OVERLAP = Note(
    "oneOf", "overlapping_one_of", "A value can fit several members of `oneOf`, so it need not fit only one."
)


class IntentReader:
    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        self._copied = 0

    def mend(self, schema: Schema) -> Iterator[Note]:
        """Changes the schema in place, and says how. The schemas that it names must be converted already."""
        if self._drop_object_type(schema):
            yield _OBJECT
        if "oneOf" in schema and "anyOf" not in schema and self._overlaps(variants(schema)):
            schema["anyOf"] = schema.pop("oneOf")
            yield _OVERLAP
        if self._join_closed_members(schema):
            yield _CLOSED

    def _types(self, flat: Schema) -> set[str]:
        return possible_types(flat, self._schemas, implied=True)

    def _drop_object_type(self, schema: Schema) -> bool:
        declared, branches = types_of(schema), variants(schema)
        if not branches or set(declared) - {"null"} != {"object"}:
            return False
        types = {name for branch in branches for name in self._types(flatten(branch, self._schemas))}
        if "object" in types or types == {"null"}:
            return False
        del schema["type"]
        if "null" in declared and "null" not in types:
            schema["oneOf" if "oneOf" in schema else "anyOf"] = [*branches, dict(NULL)]
        return True

    def _join_closed_members(self, schema: Schema) -> bool:
        parts = conjuncts(schema, self._schemas)
        closed = [part for part in parts if part.get("additionalProperties") is False]
        names = {name for part in parts for name in part.get("properties", ())} if closed else set()
        if all(names <= part.get("properties", {}).keys() for part in closed) or self._copied > _MAX_COPIED_BYTES:
            return False
        # A parent that lists this schema among its alternatives gives it only its own rules.
        parts = [_without_unions(part) if self._lists(part, schema) else part for part in parts]
        merged = merge(parts) | {"additionalProperties": False}
        self._copied += json_size(merged)
        # A property that refers to its own parent would come to hold itself.
        if any(part is schema for part in nested(merged)):
            return False
        schema.clear()
        schema.update(merged)
        return True

    def _lists(self, parent: Schema, child: Schema) -> bool:
        branches = alternatives(parent) if parent is not child else []
        return any(part is child for branch in branches for part in conjuncts(branch, self._schemas))

    def _overlaps(self, branches: list[Schema]) -> bool:
        flats = [flatten(branch, self._schemas) for branch in branches]
        typed = [(flat, self._types(flat), _values(flat)) for flat in flats]
        for (first, types, values), (second, others, other_values) in islice(permutations(typed, 2), _MAX_PAIRS):
            if values is not None and other_values is not None:
                overlaps = not values.isdisjoint(other_values)
            elif len(types) == len(ALL_TYPES) or len(others) == len(ALL_TYPES) or types & others == {"object"}:
                overlaps = "object" in types & others and self._also_fits(first, second)
            else:
                overlaps = bool(types & others) and (_NARROWING.isdisjoint(first) or _NARROWING.isdisjoint(second))
            if overlaps:
                return True
        return False

    def _also_fits(self, first: Schema, second: Schema) -> bool:
        """Whether an object with only properties that `first` names can fit `second` too."""
        own, other = first.get("properties", {}), second.get("properties", {})
        needs, other_needs = set(first.get("required", ())), set(second.get("required", ()))
        if not own or "not" in first or "not" in second or not other_needs <= own.keys() | needs:
            return False
        if own.keys() == other.keys() and needs - other_needs and other_needs - needs:
            # The same properties, of which each member requires its own, is how "either, but not both" is written.
            return False
        if second.get("additionalProperties") is False and not needs <= other.keys():
            return False
        shared = (needs | other_needs) & own.keys() & other.keys()
        return not any(self._exclude_each_other(own[name], other[name]) for name in shared)

    def _exclude_each_other(self, first: Schema, second: Schema) -> bool:
        first, second = flatten(first, self._schemas), flatten(second, self._schemas)
        values, others = _values(first), _values(second)
        if values is not None and others is not None:
            return values.isdisjoint(others)
        return self._types(first).isdisjoint(self._types(second))


def _values(flat: Schema) -> set[Hashable] | None:
    """The only values that it takes, by their identity, or None if it does not list them."""
    values = [flat["const"]] if "const" in flat else flat.get("enum")
    return None if values is None else set(map(identity, values))


def _without_unions(schema: Schema) -> Schema:
    return {keyword: value for keyword, value in schema.items() if keyword not in UNIONS}
