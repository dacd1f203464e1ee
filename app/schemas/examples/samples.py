"""Making a value for a schema: propose values, likeliest first, and take the first that fits."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from msgspec import UNSET, Struct

from app.schemas.check.validation import Judge
from app.schemas.examples.scalars import numbers, strings
from app.schemas.sides import Marker, marked_names
from ingest.common.values import json_size, json_type
from ingest.model import Schema, Schemas
from ingest.schemas.walk import (
    ALL_TYPES,
    APPLICATORS,
    NULL,
    UNIONS,
    as_schema,
    conjuncts,
    merge,
    possible_types,
    ref_names,
    variants,
)

_MAX_STEPS = 3_000
_MAX_NESTING = 40
_MAX_EXAMPLE_BYTES = 1_500
_MAX_EXTRA_TRIES = 12
_TYPE_ORDER = ("string", "integer", "number", "boolean", "object", "array", "null")


class _Place(Struct, frozen=True):
    depth: int = 0
    """How many properties down."""
    trail: tuple[Any, ...] = ()
    """What is being made around this value, to notice recursion."""


class Sampler:
    """Deterministic, and bounded in work: after too many steps it makes nothing more."""

    def __init__(self, schemas: Schemas, marker: Marker, *, full_depth: int = 0, documented: bool = True) -> None:
        """Objects get their optional properties down to `full_depth`. `documented` allows examples and defaults."""
        self._schemas = schemas
        self._marker = marker
        self._full_depth = full_depth
        self._documented = documented
        self._judge = Judge(schemas)
        self._steps = 0

    @property
    def is_exhausted(self) -> bool:
        return self._steps > _MAX_STEPS

    def sample(self, schema: Schema, *, is_body: bool = True) -> Any:
        """A value that fits, or UNSET. Where anything would, a body is an object and all else is a string."""
        return self._make(schema, _Place(depth=0 if is_body else 1))

    def _make(self, schema: Schema | bool, place: _Place, variety: int = 0) -> Any:
        return next(self._fitting(as_schema(schema), place, variety), UNSET)

    def _fitting(self, schema: Schema, place: _Place, variety: int) -> Iterator[Any]:
        self._steps += 1
        if self.is_exhausted or len(place.trail) > _MAX_NESTING:
            return
        parts = conjuncts(schema, self._schemas)
        flat = merge(parts)
        names = ref_names(parts)
        identity = (names, list(flat.get("properties", ())))
        if names and identity in place.trail:
            return
        inside = _Place(place.depth, (*place.trail, identity))
        for value in self._proposals(flat, inside, variety):
            if self._fits(schema, flat, value):
                yield value

    def _fits(self, schema: Schema, flat: Schema, value: Any) -> bool:
        if self._marker == "writeOnly" and not flat.keys().isdisjoint(APPLICATORS):
            # A reply's schema can reach most of its document, which is too much to compile. Its leaves are checked.
            return json_type(value) in possible_types(flat, self._schemas, implied=True)
        return self._judge.fits(schema, value)

    def _proposals(self, flat: Schema, place: _Place, variety: int) -> Iterator[Any]:
        if "const" in flat:
            yield flat["const"]
            return
        if self._documented and not variety and flat.get("format") != "binary":
            documented = [*flat.get("examples", ())[:5], flat.get("default")]
            yield from (value for value in documented if self._is_telling(value))
        if "enum" in flat:
            yield from sorted(flat["enum"][variety:], key=lambda value: value in (None, ""))
        elif branches := variants(flat):
            rest = {key: value for key, value in flat.items() if key not in (*UNIONS, "examples", "default")}
            for branch in sorted(branches, key=lambda branch: branch == NULL):
                yield from islice(self._fitting({"allOf": [branch, rest]}, place, variety), _MAX_EXTRA_TRIES)
        else:
            types = possible_types(flat, self._schemas, implied=True)
            if len(types) == len(ALL_TYPES) and ("required" in flat or not place.depth):
                yield from self._objects(flat, place, variety)
            for type_ in _TYPE_ORDER:
                if type_ in types:
                    yield from self._of_type(type_, flat, place, variety)

    def _is_telling(self, value: Any) -> bool:
        return value not in (None, "", [], {}) and (self._full_depth > 0 or json_size(value) <= _MAX_EXAMPLE_BYTES)

    def _of_type(self, type_: str, flat: Schema, place: _Place, variety: int) -> Iterator[Any]:
        match type_:
            case "string":
                return strings(flat, variety)
            case "integer" | "number":
                return numbers(flat, variety, whole=type_ == "integer")
            case "boolean":
                return iter([True, False][variety:])
            case "object":
                return self._objects(flat, place, variety)
            case "array":
                return self._arrays(flat, place)
        return iter([None])

    def _objects(self, flat: Schema, place: _Place, variety: int) -> Iterator[dict[str, Any]]:
        """First the plainest object, then some with more in them, for a schema that refuses the plainest."""
        hidden = marked_names([flat], self._schemas, self._marker)
        properties = flat.get("properties", {})
        below = _Place(place.depth + 1, place.trail)

        def members(names: list[str]) -> dict[str, Any]:
            made = ((name, self._make(self._member_schema(flat, name), below, variety)) for name in names)
            return {name: value for name, value in made if value is not UNSET}

        required = [name for name in flat.get("required", ()) if name not in hidden]
        required += [name for key in required for name in flat.get("dependentRequired", {}).get(key, ())]
        if len(value := members(required)) < len(set(required)):
            return
        optional = [name for name in properties if name not in hidden and name not in value]
        if place.depth < self._full_depth:
            value |= members(optional)
            value = {name: value[name] for name in properties if name in value} | value
        if (lacking := flat.get("minProperties", 0) - len(value)) > 0:
            spare = [name for name in optional if name not in value][:lacking]
            value |= members(spare + self._new_names(flat, below, lacking - len(spare)))
        yield value
        for name in optional[:_MAX_EXTRA_TRIES]:
            yield value | members([name])
        for outcome in ("then", "else"):
            if outcome in flat:
                rest = {key: member for key, member in flat.items() if key not in ("if", "then", "else")}
                yield from islice(self._fitting({"allOf": [flat[outcome], rest]}, place, variety), 1)

    def _member_schema(self, flat: Schema, name: str) -> Schema | bool:
        patterns = flat.get("patternProperties", {}).items()
        matching = (schema for pattern, schema in patterns if self._judge.fits({"pattern": pattern}, name))
        declared: Schema | bool | None = flat.get("properties", {}).get(name)
        return next(matching, flat.get("additionalProperties", True)) if declared is None else declared

    def _new_names(self, flat: Schema, place: _Place, count: int) -> list[str]:
        rules = [{"pattern": pattern} for pattern in flat.get("patternProperties", ())][:1]
        schema = {"type": "string", "allOf": [flat.get("propertyNames", True), *rules]}
        names = (self._make(schema, place, variety) for variety in range(min(count, _MAX_STEPS)))
        return [name for name in names if name is not UNSET]

    def _arrays(self, flat: Schema, place: _Place) -> Iterator[list[Any]]:
        leading = list(flat.get("prefixItems", ()))
        if "contains" in flat and not leading:
            leading = [{"allOf": [flat["contains"], flat.get("items", True)]}]
        count = min(max(flat.get("minItems", 0), len(leading), 1), flat.get("maxItems", _MAX_STEPS), _MAX_STEPS)
        is_set = flat.get("uniqueItems", False)
        items: list[Any] = []
        for index in range(count):
            schema = leading[index] if index < len(leading) else flat.get("items", {"type": "string"})
            fitting = self._fitting(as_schema(schema), place, index if is_set else 0)
            if (item := next((item for item in fitting if not (is_set and item in items)), UNSET)) is UNSET:
                break
            items.append(item)
        yield items
