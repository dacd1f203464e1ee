"""The JSON Schema of a configuration file, for editors."""

from app.admin.config.shapes import Config
from app.core.wire import END
from app.schemas.structs import struct_schema
from ingest.model import Schema
from ingest.schemas.walk import map_subschemas


def config_schema() -> Schema:
    schema = _for_editors(struct_schema(Config))
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Specbridge configuration"}
    return head | schema | {"patternProperties": {r"^(x-|\$schema$)": {}}}


def _for_editors(schema: Schema) -> Schema:
    """Lets a section or an entry be left empty, as `apply` does."""
    schema = map_subschemas(schema, lambda _, member: _for_editors(member))
    if "pattern" in schema:
        # Not every validator knows a lookahead, and only Python needs this one.
        schema["pattern"] = schema["pattern"].replace(END, "$")
    return (
        schema | {"type": ["object", "null"]} if schema.get("type") == "object" and "required" not in schema else schema
    )
