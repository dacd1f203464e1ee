"""The schema of a builtin tool's arguments or result, derived from its Struct."""

from typing import Any

import msgspec

from ingest.model import REF_PREFIX, Schema
from ingest.schemas.walk import NULL, map_subschemas, reached, ref_name, self_contained


def struct_schema(type_: Any) -> Schema:
    """Compact and self-contained: only a recursive Struct is left as a reference."""
    (root,), named = msgspec.json.schema_components([type_], ref_template=REF_PREFIX + "{name}")
    recursive = {name for name, schema in named.items() if name in dict(reached(schema, named.__getitem__))}

    def definition(name: str) -> Schema:
        return compact({key: value for key, value in named[name].items() if key not in ("title", "description")})

    def compact(schema: Schema) -> Schema:
        schema = {key: value for key, value in schema.items() if not _says_nothing(key, value)}
        if NULL in schema.get("anyOf", ()):
            branches = [branch for branch in schema.pop("anyOf") if branch != NULL]
            schema = (branches[0] if len(branches) == 1 else {"anyOf": branches}) | schema
        schema = map_subschemas(schema, lambda _, member: compact(member))
        if (name := ref_name(schema)) and name not in recursive:
            del schema["$ref"]
            schema = definition(name) | schema
        if "enum" in schema and all(isinstance(value, str | None) for value in schema["enum"]):
            schema = {"type": "string"} | schema | {"enum": [value for value in schema["enum"] if value is not None]}
        if schema.get("type") == "object":
            schema.setdefault("properties", {})
        if schema.get("type") == "array":
            schema.setdefault("items", {})
        return schema

    return self_contained(definition(name) if (name := ref_name(root)) else compact(root), definition)


def _says_nothing(keyword: str, value: Any) -> bool:
    if keyword == "default":
        return value is False or value in (None, "", [], {})
    return keyword in ("title", "discriminator") or (keyword == "required" and not value)
