"""Single keywords, from the ways that documents write them to the way that JSON Schema 2020-12 does."""

import json
from typing import Any

from ingest.common.values import flag, mapping, text
from ingest.model import Schema
from ingest.schemas.walk import ALL_TYPES, has_type, types_of

BINARY: Schema = {"type": "string", "contentEncoding": "base64", "format": "binary"}
ANNOTATIONS = frozenset({"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "xml"})

TYPES = frozenset(ALL_TYPES)
_TYPE_SYNONYMS = {
    **{name: name for name in TYPES},
    **dict.fromkeys(("str", "text", "date", "datetime", "date-time", "uuid", "guid", "file", "binary"), "string"),
    **dict.fromkeys(("int", "int32", "int64", "long"), "integer"),
    **dict.fromkeys(("float", "double", "decimal"), "number"),
    **dict.fromkeys(("dict", "map", "hash"), "object"),
    "bool": "boolean",
    "list": "array",
}
_COUNT_LIMIT = 2**63


def known_types(value: Any) -> str | list[str] | None:
    # An unquoted `null` in a YAML list of types is the null value.
    written = ["null" if item is None else item for item in value] if type(value) is list else [value]
    names = list(dict.fromkeys(_TYPE_SYNONYMS.get(text(item).lower(), "") for item in written))
    if not names or "" in names:
        return None
    return names[0] if len(names) == 1 else names


def number(value: Any) -> int | float | None:
    if type(value) is str:
        value = _from_json(value)
    return value if type(value) in (int, float) and abs(value) < 1e308 else None


def positive(value: Any) -> int | float | None:
    found = number(value)
    return found if found is not None and found > 0 else None


def count(value: Any) -> int | None:
    found = number(value)
    return min(int(found), _COUNT_LIMIT) if found is not None and found >= 0 and found == int(found) else None


def boolean(value: Any) -> bool | None:
    return flag(value) if type(value) is bool or value in ("true", "false") else None


def string(value: Any) -> str | None:
    return text(value) if type(value) in (str, int, float) else None


def names(value: Any) -> list[str] | None:
    return list(dict.fromkeys(filter(None, map(text, value)))) if type(value) is list else None


def dependent_names(value: Any) -> dict[str, list[str]] | None:
    return {key: found for key, item in mapping(value).items() if (found := names(item))} or None


def xml_hints(value: Any) -> dict[str, Any] | None:
    hints = mapping(value)
    return {key: hints[key] for key in ("name", "namespace", "prefix", "nodeType") if type(hints.get(key)) is str} | {
        key: flag(hints[key]) for key in ("attribute", "wrapped") if key in hints
    }


def apply_exclusive_flags(node: dict[str, Any], schema: Schema) -> None:
    """Before 2020-12, `exclusiveMinimum: true` changed the meaning of `minimum`."""
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if bound in schema and flag(node.get(exclusive)):
            schema[exclusive] = schema.pop(bound)


def fit_enum(schema: Schema) -> bool:
    """Mend an enum that its own type rules out, as in `type: string, enum: [1, 2]`. Says whether it had to."""
    types, values = types_of(schema), schema["enum"]
    if not types or all(value is None or has_type(value, types) for value in values):
        return False
    if types == ["array"] and not any(type(value) is list for value in values):
        items = mapping(schema.get("items"))
        schema["items"] = {"enum": schema.pop("enum")} | items
        fit_enum(schema["items"])
        return True
    respelled = [value if value is None or has_type(value, types) else _respelled(value, types) for value in values]
    schema["enum"] = [value for value in respelled if value is None or has_type(value, types)]
    if not schema["enum"]:
        del schema["enum"]
    return True


def as_binary(schema: Schema) -> Schema:
    """Lengths, patterns and examples are dropped: they describe the bytes, not their base64."""
    kept = {key: schema[key] for key in (*sorted(ANNOTATIONS), "contentMediaType") if key in schema}
    binary = {key: value for key, value in kept.items() if key not in ("default", "examples")} | BINARY
    return binary | {"type": ["string", "null"]} if "null" in types_of(schema) else binary


def or_null(schema: Schema) -> Schema:
    if not schema.keys().isdisjoint(("$ref", "allOf", "oneOf", "anyOf", "not", "const", "if")):
        notes = {key: value for key, value in schema.items() if key in ANNOTATIONS}
        rules = {key: value for key, value in schema.items() if key not in ANNOTATIONS}
        return notes | {"anyOf": [*(rules["anyOf"] if rules.keys() == {"anyOf"} else [rules]), {"type": "null"}]}
    if "type" in schema and "null" not in (types := types_of(schema)):
        schema["type"] = [*types, "null"]
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema


def _respelled(value: Any, types: list[str]) -> Any:
    if type(value) is str:
        return _from_json(value)
    return json.dumps(value) if "string" in types and type(value) in (int, float, bool) else value


def _from_json(value: str) -> Any:
    """The number or boolean that a text spells, or else the text."""
    try:
        found = json.loads(value[:100], parse_constant=str)
    except ValueError:
        return value
    return found if type(found) in (int, float, bool) and abs(found) < 1e308 else value
