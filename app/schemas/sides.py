"""One schema serves requests and responses. `readOnly` and `writeOnly` say what belongs to only one of them."""

from typing import Literal

from ingest.model import Schema, Schemas
from ingest.schemas.walk import (
    MAX_HOPS,
    NULL,
    SAME_VALUE,
    as_schema,
    conjuncts,
    map_subschemas,
    ref_name,
    self_contained,
    variants,
)

Marker = Literal["readOnly", "writeOnly"]

_MAX_COPIES = 2_000


def is_marked(schema: Schema | bool, schemas: Schemas, marker: Marker) -> bool:
    parts = conjuncts(as_schema(schema), schemas)
    if NULL in (branches := variants(parts[0])) and len(branches) == 2:
        parts = parts + [part for branch in branches for part in conjuncts(branch, schemas)]
    return next((bool(part[marker]) for part in parts if marker in part), False)


def marked_names(parts: list[Schema], schemas: Schemas, marker: Marker) -> frozenset[str]:
    properties = (entry for part in parts for entry in part.get("properties", {}).items())
    return frozenset(name for name, schema in properties if is_marked(schema, schemas, marker))


class Side:
    """A document's schemas without the properties that `marker` gives to the other side.

    With `tolerant`, those properties stay, and are only no longer required.
    """

    def __init__(self, schemas: Schemas, marker: Marker, *, tolerant: bool = False) -> None:
        self._schemas = schemas
        self._marker = marker
        self._tolerant = tolerant
        self._copies = 0

    def whole(self, schema: Schema) -> Schema:
        return self_contained(self._project(schema), self._named)

    def arguments(self, schema: Schema) -> Schema:
        """Like `whole`, for a tool's arguments. An id that is `readOnly` in a body is still asked for in a path."""
        return self_contained(map_subschemas(schema, lambda _, member: self._project(member)), self._named)

    def _named(self, name: str) -> Schema:
        return self._project(self._schemas[name])

    def _project(
        self, schema: Schema, inherited: frozenset[str] = frozenset(), inlined: frozenset[str] = frozenset()
    ) -> Schema:
        hidden = inherited | marked_names(conjuncts(schema, self._schemas), self._schemas, self._marker)
        result = {keyword: value for keyword, value in schema.items() if keyword not in ("xml", self._marker)}
        if hidden:
            self._hide(result, hidden)
            may_copy = len(inlined) < MAX_HOPS and self._copies < _MAX_COPIES
            if may_copy and (name := ref_name(schema)) and name not in inlined and self._asks_for(name, hidden):
                # Other users of the named schema still need these properties, so this one gets a copy.
                del result["$ref"]
                result["allOf"] = [self._schemas[name], *result.get("allOf", ())]
                inlined |= {name}
                self._copies += 1

        def project(keyword: str, member: Schema) -> Schema:
            return self._project(member, hidden if keyword in SAME_VALUE else frozenset(), inlined)

        return map_subschemas(result, project)

    def _hide(self, schema: Schema, hidden: frozenset[str]) -> None:
        if required := [name for name in schema.pop("required", ()) if name not in hidden]:
            schema["required"] = required
        if "properties" in schema and not self._tolerant:
            schema["properties"] = {name: value for name, value in schema["properties"].items() if name not in hidden}

    def _asks_for(self, name: str, hidden: frozenset[str]) -> bool:
        """Whether the named schema, taken alone, would keep or require one of the hidden properties."""
        parts = conjuncts(self._schemas[name], self._schemas)
        branches = [part for outer in parts for branch in variants(outer) for part in conjuncts(branch, self._schemas)]
        foreign = hidden - marked_names(parts, self._schemas, self._marker)
        return any(foreign & {*part.get("required", ()), *part.get("properties", ())} for part in parts + branches)
