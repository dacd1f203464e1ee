"""The objects that a body or reply is about, seen through references, alternatives and envelopes."""

import json
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from msgspec import Struct

from ingest.common.words import Words, singular_words
from ingest.model import Operation, Schema, Schemas
from ingest.schemas.walk import COMPOSING, alternatives, included, ref_name

MAX_PROPERTIES = 300
"""Of one schema, since every operation may refer to it."""

_MAX_PARTS = 12
"""How many references and alternatives are followed for one value. It also ends cycles."""
_MAX_ENVELOPE_PROPERTIES = 12
_UNTELLING_NAMES = {"items", "results", "result", "data", "value", "values", "records", "entries", "content", "list"}
_SHAPING = frozenset({"allOf", "oneOf", "anyOf", "properties", "required", "items"})


class Shape(Struct, dict=True):
    """A schema with its references and alternatives merged."""

    name: str
    properties: dict[str, Schema]
    required: list[str]
    items: Schema | None

    @cached_property
    def by_words(self) -> dict[Words, str]:
        """The names of its properties, by their singular words."""
        return {singular_words(name): name for name in islice(self.properties, MAX_PROPERTIES)}


class Record(Struct):
    location: str
    """As JMESPath: empty for the reply itself, `results[]` for the members of a list in it."""
    holder: str
    """The nearest property above it with a telling name, if any: `pets` for `pets.items[]`."""
    shape: Shape

    @property
    def is_listed(self) -> bool:
        return self.location.endswith("[]")

    def field(self, name: str) -> str:
        return step(self.location, name)


class Shapes:
    """Merges each of a document's named schemas once, however many operations refer to it."""

    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        self._named: dict[str, Shape] = {}

    def of(self, schema: Schema) -> Shape:
        if "$ref" not in schema or not _SHAPING.isdisjoint(schema):
            return self._merged(schema)
        if (reference := schema["$ref"]) not in self._named:
            self._named[reference] = self._merged(schema)
        return self._named[reference]

    def replied(self, operation: Operation) -> list[Record]:
        success = operation.success
        return list(self.records(success.schema)) if success and success.schema else []

    def records(self, schema: Schema, location: str = "", holder: str = "", depth: int = 2) -> Iterator[Record]:
        """The reply's own object, then those that it only wraps, as in `{"data": [...], "next": ...}`."""
        value = self.of(schema)
        if value.items is not None:
            value, location = self.of(value.items), location + "[]"
        if not value.properties:
            return
        yield Record(location, holder, value)
        is_envelope = len(value.properties) <= _MAX_ENVELOPE_PROPERTIES and "id" not in value.properties
        if depth and is_envelope and not location.endswith("[]"):
            for name, inner in value.properties.items():
                if isinstance(inner, dict) and ("$ref" in inner or not _SHAPING.isdisjoint(inner)):
                    named = holder if name.lower() in _UNTELLING_NAMES else name
                    yield from self.records(inner, step(location, name), named, depth - 1)

    def _merged(self, schema: Schema) -> Shape:
        merged = Shape("", {}, [], None)
        parts = [(schema, True)]
        for part, certain in parts:
            if not COMPOSING.isdisjoint(part):
                merged.name = merged.name or ref_name(part) or ""
                found = [(each, certain) for each in included(part, self._schemas)]
                found += [(each, False) for each in alternatives(part)]
                parts += found[: _MAX_PARTS - len(parts)]
            if properties := part.get("properties"):
                merged.properties = properties | merged.properties if merged.properties else properties
            if certain:
                merged.required += part.get("required", ())
            if merged.items is None and isinstance(part.get("items"), dict):
                merged.items = part["items"]
        return merged


def step(location: str, name: str) -> str:
    quoted = name if name.isascii() and name.isidentifier() else json.dumps(name, ensure_ascii=False)
    return f"{location}.{quoted}" if location else quoted
