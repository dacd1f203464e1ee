"""Reading a JSON Schema's structure: its subschemas, its references, and what they say together."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Set
from typing import Any

from ingest.common.values import json_type
from ingest.model import REF_PREFIX, Schema, Schemas

ONE_SCHEMA = frozenset(
    {"items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems", "propertyNames", "contains"}
    | {"not", "if", "then", "else", "contentSchema"}
)
SCHEMA_LISTS = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
SCHEMA_MAPS = frozenset({"properties", "patternProperties", "dependentSchemas"})
APPLICATORS = ONE_SCHEMA | SCHEMA_LISTS | SCHEMA_MAPS
SAME_VALUE = frozenset({"allOf", "anyOf", "oneOf", "then", "else", "dependentSchemas"})
"""The applicators whose subschemas describe the value itself, and not a member of it."""
IN_PLACE = SAME_VALUE | {"not", "if"}
"""Those, and the applicators that only test the value itself."""
UNIONS = ("oneOf", "anyOf")
COMPOSING = frozenset({"$ref", "allOf", *UNIONS})
NULL = {"type": "null"}
ALL_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
MAX_HOPS = 32
"""How many references in a row are followed for one value. No real inheritance is nearly so deep."""

LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_MAX_UNION_DEPTH = 3


def as_schema(schema: Schema | bool) -> Schema:
    if isinstance(schema, dict):
        return schema
    return {} if schema else {"not": {}}


def ref_name(schema: Schema) -> str | None:
    return schema["$ref"].removeprefix(REF_PREFIX) if "$ref" in schema else None


def types_of(schema: Schema) -> list[str]:
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else list(declared)


def has_type(value: Any, types: list[str]) -> bool:
    kind = "integer" if type(value) is float and value.is_integer() else json_type(value)
    return kind in types or (kind == "integer" and "number" in types)


def identity(value: Any) -> Hashable:
    """Equal for two values just when JSON Schema calls them equal: 1 is 1.0, and is not `true`."""
    if type(value) is str:
        return value
    if type(value) is dict:
        return frozenset((name, identity(member)) for name, member in value.items())
    if type(value) is list:
        return tuple(map(identity, value))
    # As bytes, since a caller could choose integers that all have one hash.
    return repr(int(value) if type(value) is float and value.is_integer() else value).encode()


def distinct(values: Iterable[Any]) -> list[Any]:
    return list({identity(value): value for value in values}.values())


def subschemas(schema: Schema, keywords: frozenset[str] = APPLICATORS) -> Iterator[Schema]:
    for keyword, value in schema.items():
        if keyword in keywords:
            members = value.values() if keyword in SCHEMA_MAPS else value if keyword in SCHEMA_LISTS else [value]
            yield from [member for member in members if isinstance(member, dict)]


def nested(schema: Schema, keywords: frozenset[str] = APPLICATORS) -> list[Schema]:
    """The schema and its subschemas at any depth, without following references."""
    found = [schema]
    if not keywords.isdisjoint(schema):
        for member in subschemas(schema, keywords):
            if keywords.isdisjoint(member):
                found.append(member)
            else:
                found += nested(member, keywords)
    return found


def references(schema: Schema, keywords: frozenset[str] = APPLICATORS) -> list[str]:
    return ref_names(nested(schema, keywords))


def map_subschemas(schema: Schema, change: Callable[[str, Schema], Schema]) -> Schema:
    """A copy in which each direct subschema is `change(keyword, subschema)`."""

    def changed(keyword: str, member: Any) -> Any:
        return change(keyword, member) if isinstance(member, dict) else member

    result = dict(schema)
    for keyword, value in schema.items():
        if keyword in SCHEMA_MAPS:
            result[keyword] = {name: changed(keyword, member) for name, member in value.items()}
        elif keyword in SCHEMA_LISTS:
            result[keyword] = [changed(keyword, member) for member in value]
        elif keyword in ONE_SCHEMA:
            result[keyword] = changed(keyword, value)
    return result


def reached(schema: Schema, look_up: Callable[[str], Schema]) -> Iterator[tuple[str, Schema]]:
    """The named schemas that `schema` leads to, each once, and lazily so that a caller can give up early."""
    seen = set()
    pending = [schema]
    while pending:
        current = pending.pop()
        pending.extend(subschemas(current))
        if (name := ref_name(current)) and name not in seen:
            seen.add(name)
            pending.append(target := look_up(name))
            yield name, target


def self_contained(schema: Schema, look_up: Callable[[str], Schema]) -> Schema:
    definitions = dict(reached(schema, look_up))
    return schema | {"$defs": definitions} if definitions else schema


def included(schema: Schema, schemas: Schemas) -> list[Schema]:
    """The schemas that it includes directly: the target of its `$ref`, then the members of its `allOf`."""
    members = [as_schema(member) for member in schema.get("allOf", ())]
    return [schemas[name], *members] if (name := ref_name(schema)) else members


def conjuncts(schema: Schema, schemas: Schemas, applied: Set[str] = frozenset()) -> list[Schema]:
    """The schema and all that it includes by `$ref` and `allOf`, outermost first, but for the names in `applied`."""
    if "$ref" not in schema and "allOf" not in schema:
        return [schema]
    found, seen, pending = [], set(applied), [(schema, 0)]
    while pending:
        current, hops = pending.pop()
        found.append(current)
        inner = [(part, hops) for part in included(current, schemas)]
        if name := ref_name(current):
            inner[:1] = [] if name in seen or hops >= MAX_HOPS else [(inner[0][0], hops + 1)]
            seen.add(name)
        pending += reversed(inner)
    return found


def ref_names(parts: list[Schema]) -> list[str]:
    """The named schemas that these refer to directly."""
    return [part["$ref"].removeprefix(REF_PREFIX) for part in parts if "$ref" in part]


def alternatives(schema: Schema) -> list[Schema]:
    """The branches of both its unions."""
    return [as_schema(branch) for keyword in UNIONS for branch in schema.get(keyword, ())]


def merge(parts: list[Schema]) -> Schema:
    """One schema that says what conjuncts say together. Where it can't be exact, it accepts more than they do."""
    merged: Schema = {}
    for part in parts:
        for keyword, value in part.items():
            if keyword in ("$ref", "allOf"):
                continue
            if keyword in UNIONS and not merged.keys().isdisjoint(UNIONS):
                merged["allOf"] = [*merged.get("allOf", ()), {keyword: value}]
            else:
                merged[keyword] = _both(keyword, merged[keyword], value) if keyword in merged else value
    return merged


def _both(keyword: str, first: Any, second: Any) -> Any:
    if keyword in SCHEMA_MAPS:
        shared = {name: {"allOf": [first[name], second[name]]} for name in first.keys() & second.keys()}
        return {**first, **second, **shared}
    if keyword == "items":
        return {"allOf": [first, second]}
    if keyword == "required":
        return list(dict.fromkeys([*first, *second]))
    if keyword == "enum":
        allowed = set(map(identity, second))
        return [value for value in first if identity(value) in allowed] or first
    if keyword == "type":
        return type_keyword(_named_types(first) & _named_types(second)) or first
    if keyword in LOWER_BOUNDS:
        return max(first, second)
    return min(first, second) if keyword in UPPER_BOUNDS else first


def flatten(schema: Schema | bool, schemas: Schemas) -> Schema:
    return merge(conjuncts(as_schema(schema), schemas))


def variants(schema: Schema) -> list[Schema]:
    """The branches of a flat schema's union."""
    return [as_schema(branch) for branch in schema.get("oneOf") or schema.get("anyOf") or ()]


def _named_types(type_: str | list[str]) -> set[str]:
    names = {type_} if isinstance(type_, str) else set(type_)
    return names | {"integer"} if "number" in names else names


def type_keyword(types: set[str]) -> str | list[str]:
    names = [name for name in ALL_TYPES if name in types and not (name == "integer" and "number" in types)]
    return names[0] if len(names) == 1 else names


def possible_types(flat: Schema, schemas: Schemas, *, implied: bool = False, depth: int = 0) -> set[str]:
    """The types that a value may have. With `implied`, an untyped schema with properties or items means them."""
    if "type" in flat:
        return _named_types(flat["type"])
    if "const" in flat or "enum" in flat:
        return _named_types([json_type(value) for value in flat.get("enum") or [flat.get("const")]])
    if implied and ("properties" in flat or "items" in flat):
        return {"object" if "properties" in flat else "array"}
    types: set[str] = set()
    for branch in variants(flat) if depth < _MAX_UNION_DEPTH else ():
        types |= possible_types(flatten(branch, schemas), schemas, implied=implied, depth=depth + 1)
        if len(types) == len(ALL_TYPES):
            break
    return types or set(ALL_TYPES)
