"""Estimates, from above, how long a call's arguments take to check and to write.

Every figure is about a microsecond. The estimate gives up as soon as it is over its allowance, so it is quick itself.
"""

from typing import Any

from app.schemas.check.validation import is_unchecked
from ingest.model import Schema, Schemas
from ingest.schemas.patterns import compile_pattern
from ingest.schemas.walk import APPLICATORS, IN_PLACE, nested, reached, ref_name, subschemas

_ALLOWANCE = 4_000
_MAX_DEPTH = 60
_COMPILING = 40
"""One small validator. Finding a fault compiles some for each place that it looks at."""
_COMPILING_AN_ENTRY = 4
_SUGGESTING_A_NAME = 25
_ENTRIES = {"enum": 1, "required": 1, "patternProperties": _ALLOWANCE}
"""The patterns of property names are compiled anew for each validator, however long that takes."""
_HASHED = frozenset({"uniqueItems", "const", "enum"})
_SLOW = frozenset({"$ref", "pattern", "multipleOf"})
_SHORT = 200
_OF_ITEMS = ("items", "contains", "unevaluatedItems")
_UNEVALUATED = frozenset({"unevaluatedProperties", "unevaluatedItems"})


class TooCostly(Exception):
    pass


def entries(schema: Schema, schemas: Schemas) -> int:
    """How many subschemas, required names and enum values the schema holds or leads to."""
    wholes = [schema, *(target for _, target in reached(schema, schemas.__getitem__))]
    parts = (part for whole in wholes for part in nested(whole))
    return sum(1 + sum(len(part.get(key, ())) * count for key, count in _ENTRIES.items()) for part in parts)


def is_simple(schema: Schema | bool) -> bool:
    """Whether checking a short text or a small number against it takes next to no time."""
    if isinstance(schema, bool):
        return True
    return APPLICATORS.isdisjoint(schema) and _SLOW.isdisjoint(schema) and len(schema.get("enum", ())) <= _SHORT


def is_small(value: Any) -> bool:
    kind = type(value)
    return len(value) <= _SHORT if kind is str else kind is bool or (kind is int and value.bit_length() <= 64)


class Effort:
    """The estimate for one call. Each method raises `TooCostly` once the allowance is spent."""

    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        self._left: float = _ALLOWANCE

    def _spend(self, cost: float) -> None:
        self._left -= cost
        if self._left < 0:
            raise TooCostly

    def handling(self, value: Any, per_value: float, per_character: float) -> None:
        """Work that follows a value's size, whatever its schema."""
        pending = [value]
        for each in pending:
            if type(each) is str:
                self._spend(len(each) * per_character)
            elif type(each) is dict:
                self._spend(len(each) * per_value)
                self._spend(sum(map(len, each)) * per_character)
                pending += each.values()
            elif type(each) is list:
                self._spend(len(each) * per_value)
                pending += each
            elif type(each) is int and each.bit_length() > 64:
                self._spend(each.bit_length() / 8)

    def checking(self, schema: Schema | bool, value: Any, weight: float, depth: int = 0) -> int:
        """Counts every subschema that may be tried on every part of the value, and returns how many tries that is."""
        if isinstance(schema, bool) or is_unchecked(schema):
            self._spend(weight / 4)
            return 0
        if depth > _MAX_DEPTH:
            raise TooCostly
        self._spend(weight * (1 + len(schema.get("enum", ())) / 200) + _own_cost(schema, value))
        tries = 1
        if name := ref_name(schema):
            tries += self.checking(self._schemas[name], value, weight * _repeats(schema), depth + 1)
        if isinstance(value, dict | list) and not _HASHED.isdisjoint(schema):
            self.handling(value, 2, 0.01)
        if APPLICATORS.isdisjoint(schema):
            return tries
        weight *= _repeats(schema)
        if not IN_PLACE.isdisjoint(schema):
            tries += sum(self.checking(part, value, weight, depth + 1) for part in subschemas(schema, IN_PLACE))
        if type(value) is dict:
            tries += self._properties(schema, value, weight, depth + 1)
        elif type(value) is list:
            for keyword in _OF_ITEMS:
                if keyword in schema:
                    tries += sum(self.checking(schema[keyword], item, weight, depth + 1) for item in value)
            for member, item in zip(schema.get("prefixItems", ()), value, strict=False):
                tries += self.checking(member, item, weight, depth + 1)
        return tries

    def _properties(self, schema: Schema, value: dict[str, Any], weight: float, depth: int) -> int:
        declared, tries = schema.get("properties", {}), 0
        self._spend(len(declared) / 20)
        for name, member in value.items():
            applied = declared[name] if name in declared else schema.get("additionalProperties", True)
            tries += self.checking(applied, member, weight, depth)
            for key, patterned in schema.get("patternProperties", {}).items():
                self._spend(_matching(key, name, backtracking=True))
                tries += self.checking(patterned, member, weight, depth)
            if "propertyNames" in schema:
                tries += self.checking(schema["propertyNames"], name, weight, depth)
            if "unevaluatedProperties" in schema:
                tries += self.checking(schema["unevaluatedProperties"], member, weight, depth)
        return tries

    def explaining(self, tries: int, schema_entries: int) -> None:
        """Converting a value that does not fit, and saying what is still wrong with it."""
        self._spend(tries * (_COMPILING + schema_entries * _COMPILING_AN_ENTRY) + schema_entries * _SUGGESTING_A_NAME)


def _repeats(schema: Schema) -> int:
    """To know what is unevaluated, the validator goes through the other keywords again."""
    return 1 if _UNEVALUATED.isdisjoint(schema) else 3


def _own_cost(schema: Schema, value: Any) -> float:
    if type(value) is str:
        return len(value) / 1000 + (_matching(schema["pattern"], value) if "pattern" in schema else 0)
    if type(value) is dict:
        dependent = schema.get("dependentRequired", {})
        return (len(schema.get("required", ())) + len(dependent) + sum(map(len, dependent.values()))) / 10
    if type(value) is int and value.bit_length() > 64:
        return value.bit_length()
    if type(value) in (int, float) and "multipleOf" in schema:
        # Far from 1, these are divided as fractions with hundreds of digits.
        return 10 if all(1e-9 < abs(number) < 1e15 for number in (value or 1, schema["multipleOf"])) else 200
    return 0


def _matching(pattern: str, text: str, *, backtracking: bool = False) -> float:
    compiled = compile_pattern(pattern)
    return compiled.cost(len(text) * (1 if text.isascii() else 4), backtracking=backtracking) if compiled else 0
