"""A JSON Schema in the few keywords that MCP clients and model vendors accept. What is left out is said in words."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from app.schemas.views.cut import MORE
from ingest.common.excerpts import listing
from ingest.model import Schema
from ingest.schemas.walk import (
    ALL_TYPES,
    as_schema,
    distinct,
    has_type,
    map_subschemas,
    possible_types,
    type_keyword,
    types_of,
)

_EXOTIC_PATTERN = re.compile(r"\\[^dDwWsSnrt\W]|\(\?(?!:)|[*+?}]\+|\[:|[^ -~]")
_BOUNDS = ("minimum", "maximum")
_OF_TYPE = {
    "object": ("properties", "required", "additionalProperties"),
    "array": ("items", "minItems", "maxItems"),
    "string": ("pattern", "minLength", "maxLength"),
    "integer": _BOUNDS,
    "number": _BOUNDS,
}
_TYPED = frozenset(keyword for keywords in _OF_TYPE.values() for keyword in keywords)
_KEYWORDS = _TYPED | {"type", "description", "enum", "default", "format", "anyOf"}
_STRICT_FORMATS = {"string": ("date-time",), "integer": ("int32", "int64"), "number": ("float", "double")}


class Dialect(Struct, frozen=True):
    """What one client can take."""

    strict: bool = False
    needs_approval: bool = False
    """One type in each place, and only what the strictest model APIs accept. Such a schema may offer less."""
    has_inspect: bool = True
    """Whether it can read the parts that were cut."""


USUAL = Dialect()


def plain_schema(schema: Schema, dialect: Dialect = USUAL) -> Schema:
    """Unless it is strict, it accepts whatever the schema does."""
    plain = _plain(schema, set(ALL_TYPES), dialect)
    return _strict(plain) if dialect.strict else plain


def _plain(view: Schema, outer_types: set[str], dialect: Dialect) -> Schema:
    """A branch of a union can have only the `outer_types`."""
    schema = _known_keywords(view)
    if "enum" in schema:
        schema["enum"] = distinct(schema["enum"])
    if "type" not in schema and ("enum" in schema or "properties" in schema):
        schema["type"] = type_keyword(possible_types(schema, {}) & outer_types or possible_types(schema, {}))
    if "type" in schema:
        schema = _for_types(schema, types_of(schema))
    required = schema.pop("required", ())
    if known := [name for name in required if name in schema.get("properties", ())]:
        schema["required"] = known
    unknown = [name for name in required if name not in known]
    _say(schema, f"Needs {listing(unknown, quote='`')}." if unknown else "")
    _say(schema, "In base64, or ref:<fileRef.path>." if view.get("contentEncoding") == "base64" else "")
    if MORE in view:
        _say(schema, f"See inspect, part {view[MORE]}" if dialect.has_inspect else "Not shown in full.")
    own_types = possible_types(schema, {}) if "type" in schema else outer_types
    return map_subschemas(
        schema, lambda key, member: _plain(member, own_types if key == "anyOf" else set(ALL_TYPES), dialect)
    )


def _known_keywords(view: Schema) -> Schema:
    schema = {keyword: value for keyword, value in view.items() if keyword in _KEYWORDS}
    if "oneOf" in view:
        schema.setdefault("anyOf", view["oneOf"])
    if "const" in view:
        schema["enum"] = [view["const"]]
    for exclusive, inclusive in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if exclusive in view:
            schema.setdefault(inclusive, view[exclusive])
    if "patternProperties" in view:
        schema.pop("additionalProperties", None)
    if "prefixItems" in view or schema.get("items") is False:
        schema.pop("items", None)
    if _EXOTIC_PATTERN.search(schema.get("pattern", "")):
        del schema["pattern"]
    return schema


def _for_types(schema: Schema, types: list[str]) -> Schema:
    """Without the keywords of other types, and with those that vendors demand of these."""
    own = {keyword for name in types for keyword in _OF_TYPE.get(name, ())}
    schema = {keyword: value for keyword, value in schema.items() if keyword in own or keyword not in _TYPED}
    if "object" in types:
        schema.setdefault("properties", {})
    if "array" in types:
        schema.setdefault("items", {})
    return schema


def _strict(plain: Schema) -> Schema:
    schema = dict(plain)
    types = [name for name in types_of(schema) if name != "null"]
    branches = [as_schema(branch) for branch in schema.pop("anyOf", ())]
    is_anything = possible_types(plain, {}) == set(ALL_TYPES)
    if "null" in possible_types(plain, {}) and not is_anything:
        _say(schema, "May be null.")
    if "default" in schema:
        _say(schema, f"Default: {_written([schema.pop('default')])}.")
    if branches := [branch for branch in branches if types_of(branch) != ["null"]]:
        schema["anyOf"] = branches
    if is_anything and not branches and "enum" not in schema:
        types = [name for name, key in (("object", "properties"), ("array", "items")) if schema.get(key)][:1]
    schema.pop("type", None)
    if len(types) == 1:
        schema = _one_type(schema, types[0])
    else:
        # What the types share goes into a branch for each, unless there are branches already.
        shared = {key: value for key, value in schema.items() if key not in ("description", "anyOf")}
        schema = {key: value for key, value in schema.items() if key not in shared}
        if shared.get("properties") and branches:
            branches.append({"type": "object"} | _for_types(shared, ["object"]))
        elif types and not branches:
            schema["anyOf"] = [{"type": name} | _for_types(shared, [name]) for name in types]
    return map_subschemas(schema, lambda _, member: _strict(member))


def _one_type(schema: Schema, name: str) -> Schema:
    schema = {"type": name} | _for_types(schema, [name])
    if "enum" in schema:
        values = [value for value in schema.pop("enum") if has_type(value, [name])]
        if name == "string" and values and "" not in values:
            schema["enum"] = values
        elif values:
            _say(schema, f"One of: {_written(values)}.")
    if "format" in schema and schema["format"] not in _STRICT_FORMATS.get(name, ()):
        _say(schema, f"Format: {schema.pop('format')}.")
    others = schema.pop("additionalProperties", None)
    if isinstance(others, dict) and others:
        _say(schema, f"Other keys take: {_written([others])}.")
    elif others is not None and others is not False:
        _say(schema, "Takes any other keys.")
    return schema


def _written(values: list[Any]) -> str:
    return ", ".join(msgspec.json.encode(value).decode() for value in values)


def _say(schema: Schema, sentence: str) -> None:
    if sentence:
        schema["description"] = f"{schema.get('description', '')} {sentence}".lstrip()
