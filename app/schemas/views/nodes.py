"""A schema as a tree with addresses: references followed, `allOf` merged, and the other side's properties hidden.

An address is the parent's, a slash, and a segment: a property's name, `#0` for a union's branch, `*` for additional
properties, `#keyword` for any other subschema. An array's items share its address.
"""

from functools import cached_property
from typing import Any

from msgspec import Struct

from app.schemas.sides import Marker, marked_names
from ingest.common.values import escape_step
from ingest.model import Schema, Schemas
from ingest.schemas.walk import (
    APPLICATORS,
    NULL,
    ONE_SCHEMA,
    SAME_VALUE,
    UNIONS,
    alternatives,
    as_schema,
    conjuncts,
    merge,
    ref_names,
    types_of,
    variants,
)

PARAMETERS = "parameters"
"""The address of the object whose properties are an operation's parameters. None of those is ever hidden."""

_LISTS = ("oneOf", "anyOf", "allOf", "prefixItems")
_SEGMENTS = {"items": "", "additionalProperties": "*"}


class Edge(Struct):
    keyword: str
    key: str | None
    """The name under `properties` and the like."""
    segment: str
    schema: Schema | bool


class Node:
    def __init__(self, schema: Schema | bool, schemas: Schemas, marker: Marker, part: str) -> None:
        self.schemas = schemas
        self.marker = marker
        self.part = part
        self.depth = 0
        """How many properties down from the root."""
        self.essential = marker == "readOnly"
        """Whether a call must give it, if it gives the root."""
        self._schema = as_schema(schema)
        self._applied: frozenset[str] = frozenset()
        self._inherited: frozenset[str] = frozenset()
        self._ancestors: frozenset[frozenset[int]] = frozenset()

    def child(self, edge: Edge) -> "Node":
        part = f"{self.part}/{escape_step(edge.segment)}" if edge.keyword != "items" else self.part
        child = Node(edge.schema, self.schemas, self.marker, part)
        is_property = edge.keyword == "properties"
        child.depth = self.depth + is_property
        child.essential = self.essential and (not is_property or edge.key in self.flat.get("required", ()))
        child._ancestors = self._ancestors | {self._identity}
        if edge.keyword in SAME_VALUE:
            child._applied = self._applied.union(self.names)
            child._inherited = self._hidden
        return child

    def as_root(self) -> "Node":
        root = Node(self._schema, self.schemas, self.marker, self.part)
        root._applied, root._inherited = self._applied, self._inherited
        return root

    @cached_property
    def _parts(self) -> list[Schema]:
        """The conjuncts, with a union of one real branch (and perhaps null) replaced by that branch's."""
        parts = conjuncts(self._schema, self.schemas, self._applied)
        unions = [branch for part in parts for branch in alternatives(part)]
        real = [branch for branch in unions if branch != NULL]
        if len(real) != 1:
            return parts
        inner = conjuncts(real[0], self.schemas, self._applied)
        if len(unions) > 1:
            if "type" not in (flat := merge(inner)) or variants(flat) or flat.keys() & {"const", "not", "if"}:
                return parts
            inner = [_or_null(part) for part in inner]
        return [{key: value for key, value in part.items() if key not in UNIONS} for part in parts] + inner

    @cached_property
    def flat(self) -> Schema:
        return merge(self._parts)

    @property
    def names(self) -> list[str]:
        """The named schemas that it is made of, outermost first."""
        return ref_names(self._parts)

    @cached_property
    def _identity(self) -> frozenset[int]:
        return frozenset(id(part[key]) for part in self._parts for key in part.keys() & APPLICATORS if key != "allOf")

    @property
    def is_recursive(self) -> bool:
        return self._identity in self._ancestors

    @cached_property
    def _hidden(self) -> frozenset[str]:
        if self.part == PARAMETERS:
            return frozenset()
        return self._inherited | marked_names([self.flat], self.schemas, self.marker)

    @property
    def required(self) -> list[str]:
        return [name for name in self.flat.get("required", ()) if name not in self._hidden]

    @cached_property
    def edges(self) -> list[Edge]:
        """Its subschemas, in the order in which a cut keeps them: required properties first."""
        flat = self.flat
        if flat.keys().isdisjoint(APPLICATORS):
            return []
        required = set(flat.get("required", ()))
        names = sorted(flat.get("properties", ()), key=lambda name: name not in required)
        edges = [Edge("properties", name, name, flat["properties"][name]) for name in names if name not in self._hidden]
        listed = [(keyword, member) for keyword in _LISTS for member in flat.get(keyword, ())]
        edges += [Edge(keyword, None, f"#{index}", member) for index, (keyword, member) in enumerate(listed)]
        for keyword in ("patternProperties", "dependentSchemas"):
            edges += [Edge(keyword, key, f"#{key}", member) for key, member in flat.get(keyword, {}).items()]
        for keyword, member in flat.items():
            if keyword in ONE_SCHEMA and isinstance(member, dict):
                edges.append(Edge(keyword, None, _SEGMENTS.get(keyword, f"#{keyword}"), member))
        return edges


def _or_null(schema: Schema) -> Schema:
    widened: dict[str, Any] = {}
    if "type" in schema:
        widened["type"] = list(dict.fromkeys([*types_of(schema), "null"]))
    if "enum" in schema and None not in schema["enum"]:
        widened["enum"] = [*schema["enum"], None]
    return schema | widened
