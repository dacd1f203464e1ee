"""The one configuration of the JSON Schema validator."""

from typing import Any

from jsonschema_rs import Draft202012Validator, FancyRegexOptions, Validator

from ingest.model import REF_PREFIX, Schema, Schemas
from ingest.schema_walk import MAX_HOPS, SAME_VALUE, ref_name, self_contained, subschemas

# Patterns run in linear time unless they need look-around or back-references, and those give up at this limit.
_PATTERNS = FancyRegexOptions(backtrack_limit=1_000_000)


_IN_PLACE = SAME_VALUE | {"not", "if"}
_MAX_CHECKS = 20_000


def compile_schema(schema: Schema) -> Validator:
    if "$defs" in schema:
        schema = schema | {"$defs": _affordable(schema["$defs"])}
    return Draft202012Validator(schema, offline=True, validate_formats=False, pattern_options=_PATTERNS)


def _affordable(definitions: Schemas) -> Schemas:
    """The definitions, with "anything" for one that would check a single value too often or too deeply.

    Forty schemas that each name the next one twice make 2^40 checks, and the validator can't be interrupted.
    """
    kept = dict(definitions)
    checks: dict[str, int] = {}

    def count(schema: Schema, hops: int) -> int:
        own = 1 + sum(count(member, hops) for member in subschemas(schema, _IN_PLACE))
        if not (name := ref_name(schema)):
            return own
        if name not in checks:
            checks[name] = 1
            if hops > MAX_HOPS or (total := count(kept[name], hops + 1)) > _MAX_CHECKS:
                kept[name] = {}
            else:
                checks[name] = total
        return own + checks[name]

    for name in definitions:
        count({"$ref": REF_PREFIX + name}, 0)
    return kept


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
