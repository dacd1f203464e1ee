"""The objects that a body or reply is about, seen through references, alternatives and envelopes."""

import json
from collections.abc import Iterator

from msgspec import Struct

from ingest.model import Schema, Schemas
from ingest.schemas.walk import alternatives, included, ref_name

_MAX_PARTS = 12
"""How many references and alternatives are followed for one value. It also ends cycles."""
_MAX_ENVELOPE_PROPERTIES = 12
_UNTELLING_NAMES = {"items", "results", "result", "data", "value", "values", "records", "entries", "content", "list"}


class Shape(Struct):
    """A schema with its references and alternatives merged."""

    name: str
    properties: dict[str, Schema]
    required: list[str]
    items: Schema | None


class Record(Struct):
    location: str
    """As JMESPath: empty for the reply itself, `results[]` for the members of a list in it."""
    holder: str
    """The nearest property above it with a telling name, if any: `pets` for `pets.items[]`."""
    schema_name: str
    properties: dict[str, Schema]

    @property
    def is_listed(self) -> bool:
        return self.location.endswith("[]")

    def field(self, name: str) -> str:
        return step(self.location, name)


def shape(schema: Schema, schemas: Schemas) -> Shape:
    merged = Shape("", {}, [], None)
    parts = [(schema, True)]
    for part, certain in parts:
        merged.name = merged.name or ref_name(part) or ""
        found = [(each, certain) for each in included(part, schemas)] + [(each, False) for each in alternatives(part)]
        parts += found[: _MAX_PARTS - len(parts)]
        if properties := part.get("properties"):
            merged.properties = properties | merged.properties if merged.properties else properties
        if certain:
            merged.required += part.get("required", ())
        if merged.items is None and isinstance(part.get("items"), dict):
            merged.items = part["items"]
    return merged


def records(schema: Schema, schemas: Schemas, location: str = "", holder: str = "", depth: int = 2) -> Iterator[Record]:
    """The reply's own object, then those that it only wraps, as in `{"data": [...], "next": ...}`."""
    value = shape(schema, schemas)
    if value.items is not None:
        value, location = shape(value.items, schemas), location + "[]"
    if not value.properties:
        return
    yield Record(location, holder, value.name, value.properties)
    is_envelope = len(value.properties) <= _MAX_ENVELOPE_PROPERTIES and "id" not in value.properties
    if depth and is_envelope and not location.endswith("[]"):
        for name, inner in value.properties.items():
            if isinstance(inner, dict):
                named = holder if name.lower() in _UNTELLING_NAMES else name
                yield from records(inner, schemas, step(location, name), named, depth - 1)


def step(location: str, name: str) -> str:
    quoted = name if name.isascii() and name.isidentifier() else json.dumps(name, ensure_ascii=False)
    return f"{location}.{quoted}" if location else quoted
