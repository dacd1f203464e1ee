"""The one configuration of the JSON Schema validator."""

from typing import Any

from jsonschema_rs import Draft202012Validator, FancyRegexOptions, Validator

from ingest.model import Schema, Schemas
from ingest.schemas.cost import UNCHECKED
from ingest.schemas.walk import self_contained

# Patterns run in linear time unless they need look-around or back-references, and those give up at this limit.
_PATTERNS = FancyRegexOptions(backtrack_limit=1_000_000)


def compile_schema(schema: Schema) -> Validator:
    if "$defs" in schema:
        unchecked: Schemas = {name: {} for name, each in schema["$defs"].items() if each.get("$comment") == UNCHECKED}
        schema = schema | {"$defs": schema["$defs"] | unchecked}
    return Draft202012Validator(schema, offline=True, validate_formats=False, pattern_options=_PATTERNS)


class Judge:
    """Tells whether values fit the parts of a schema, compiling each part when it is first asked about."""

    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        # Holding each schema keeps its id from being used again.
        self._compiled: dict[int | str, tuple[Schema, Validator]] = {}

    def validator(self, schema: Schema) -> Validator:
        key = schema["$ref"] if schema.keys() == {"$ref"} else id(schema)
        if key not in self._compiled:
            self._compiled[key] = schema, compile_schema(self_contained(schema, self._schemas.__getitem__))
        return self._compiled[key][1]

    def fits(self, schema: Schema | bool, value: Any) -> bool:
        return schema if isinstance(schema, bool) else self.validator(schema).is_valid(value)
