"""The one configuration of the JSON Schema validator."""

from typing import Any

from jsonschema_rs import Draft202012Validator, Validator

from ingest.model import Schema, Schemas
from ingest.schemas.cost import UNCHECKED
from ingest.schemas.patterns import BACKTRACKING, compile_pattern
from ingest.schemas.walk import identity, map_subschemas, self_contained


class _UniqueItems:
    """The validator's own compares every pair of large integers."""

    def __init__(self, _schema: Schema, value: bool, _path: Any) -> None:
        self._applies = value

    def validate(self, instance: Any) -> None:
        if self._applies and type(instance) is list and len(set(map(identity, instance))) < len(instance):
            raise ValueError


class _Enum:
    """The validator's own goes through a list of numbers one by one."""

    def __init__(self, _schema: Schema, value: list[Any], _path: Any) -> None:
        self._values = frozenset(map(identity, value))
        self._has_containers = any(isinstance(each, dict | list) for each in value)

    def validate(self, instance: Any) -> None:
        if (isinstance(instance, dict | list) and not self._has_containers) or identity(instance) not in self._values:
            raise ValueError


class _Pattern:
    """The validator's own does not read all of ECMA-262, and has one engine for all patterns."""

    def __init__(self, _schema: Schema, value: str, _path: Any) -> None:
        self._pattern = compile_pattern(value)

    def validate(self, instance: Any) -> None:
        if self._pattern and type(instance) is str and not self._pattern.matches(instance):
            raise ValueError


_KEYWORDS: dict[str, Any] = {"uniqueItems": _UniqueItems, "enum": _Enum, "pattern": _Pattern}


def is_unchecked(schema: Schema) -> bool:
    return schema.get("$comment") == UNCHECKED


def compile_schema(schema: Schema) -> Validator:
    named = {name: {} if is_unchecked(each) else _prepared(each) for name, each in schema.get("$defs", {}).items()}
    return Draft202012Validator(
        _prepared(schema) | {"$defs": named},
        offline=True,
        validate_formats=False,
        pattern_options=BACKTRACKING,
        keywords=_KEYWORDS,
    )


def _prepared(schema: Schema) -> Schema:
    """With the patterns of property names rewritten, since the validator matches those itself."""
    schema = map_subschemas(schema, lambda _, member: _prepared(member))
    if patterns := schema.get("patternProperties"):
        schema["patternProperties"] = {
            found.portable if (found := compile_pattern(key)) else key: member for key, member in patterns.items()
        }
    return schema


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


def member_schemas(schema: Schema, step: str | int) -> list[Schema | bool]:
    """The subschemas that describe one property or item. An undeclared one gets those for all the others."""
    if isinstance(step, int):
        leading = schema.get("prefixItems", ())
        return [leading[step] if step < len(leading) else schema.get("items", True)]
    declared = [schema["properties"][step]] if step in schema.get("properties", ()) else []
    patterns = schema.get("patternProperties", {}).items()
    declared += [member for key, member in patterns if (found := compile_pattern(key)) and found.matches(step)]
    return declared or [schema.get("additionalProperties", True)]
