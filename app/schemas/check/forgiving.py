"""Converts the values that do not fit their schema as given, but can mean only one thing."""

import re
from decimal import Decimal
from typing import Any

from msgspec import UNSET

from app.schemas.check.validation import Judge, member_schemas
from ingest.model import Schema, Schemas
from ingest.schemas.walk import (
    UNIONS,
    alternatives,
    as_schema,
    conjuncts,
    has_type,
    identity,
    merge,
    possible_types,
    ref_names,
)

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(\.[0-9]{1,100})?([eE][-+]?[0-9]{1,3})?")
_BOOLEANS = {"true": True, "false": False}
_INTEGER_STRINGS = {"int64": range(-(2**63), 2**63), "uint64": range(2**64)}
_EXACT_FLOATS = 2**53
_MAX_DEPTH = 48


def spelled(text: str) -> Any:
    """The number or boolean that the text spells as JSON does, if nothing is lost by reading it so. Else UNSET."""
    if not (found := _NUMBER.fullmatch(text)):
        return _BOOLEANS.get(text, UNSET)
    if not found[1] and not found[2]:
        return UNSET if text == "-0" else int(text)
    number = float(text)
    if Decimal(repr(number)) != Decimal(text):
        return UNSET
    if number == 0 and text.startswith("-"):
        return number
    return int(number) if number.is_integer() and abs(number) <= _EXACT_FLOATS else number


class Forgiver:
    """Converts the values of one call. What it returns may still not fit."""

    def __init__(self, schemas: Schemas, judge: Judge) -> None:
        self._schemas = schemas
        self._judge = judge
        # Unions that lead to the same schema would otherwise double the work at each level. Each value is held, so
        # that its id stays its own.
        self._done: dict[tuple[int, ...], tuple[Any, Any]] = {}

    def convert(self, declared: list[Schema | bool], value: Any, depth: int = 0) -> Any:
        """The value itself if it fits all of `declared`, or if there is nothing to convert."""
        if depth > _MAX_DEPTH or self._fits(declared, value):
            return value
        key = (id(value), *map(id, declared))
        if key not in self._done:
            parts = [part for schema in declared for part in conjuncts(as_schema(schema), self._schemas)]
            is_container = isinstance(value, dict | list)
            converted = self._container(parts, value, depth + 1) if is_container else self._scalar(parts, value)
            self._done[key] = value, converted
        return self._done[key][1]

    def _fits(self, declared: list[Schema | bool], value: Any) -> bool:
        return all(schema is True or self._judge.fits(schema, value) for schema in declared)

    def _scalar(self, parts: list[Schema], value: Any) -> Any:
        flat = merge(parts)
        types = list(possible_types(flat, self._schemas))
        if type(value) is str:
            other = spelled(value)
        else:
            other = str(value) if type(value) is int and self._is_integer_string(parts, value) else UNSET
        if other is UNSET or not has_type(other, types):
            return value
        # Where only the other type is taken, a refusal should say what else is wrong, such as being too large.
        return other if not has_type(value, types) or self._fits([*parts], other) else value

    def _is_integer_string(self, parts: list[Schema], value: int) -> bool:
        """Whether the schema or a branch of it is a 64-bit integer written as a string, as Protocol Buffers do."""
        parts, seen = list(parts), set(ref_names(parts))
        for part in parts:
            if value in _INTEGER_STRINGS.get(part.get("format", ""), ()):
                return True
            for branch in alternatives(part):
                parts += (inner := conjuncts(branch, self._schemas, seen))
                seen.update(ref_names(inner))
        return False

    def _container(self, parts: list[Schema], value: dict[str, Any] | list[Any], depth: int) -> Any:
        given: list[tuple[Any, Any]] = list(value.items() if isinstance(value, dict) else enumerate(value))
        members = {
            step: self.convert([each for part in parts for each in member_schemas(part, step)], member, depth)
            for step, member in given
        }
        result: Any = value
        if any(members[step] is not member for step, member in given):
            result = members if isinstance(value, dict) else list(members.values())
        for part in parts:
            for keyword in UNIONS:
                if keyword in part:
                    result = self._union(part[keyword], result, depth)
            if "if" in part:
                outcome = "then" if self._judge.fits(part["if"], result) else "else"
                result = self.convert([part.get(outcome, True)], result, depth)
        return result

    def _union(self, branches: list[Schema | bool], value: Any, depth: int) -> Any:
        """Converted only if all the branches that it can be made to fit agree on how."""
        if any(self._judge.fits(branch, value) for branch in branches):
            return value
        readings = ((branch, self.convert([branch], value, depth)) for branch in branches)
        fitting = {identity(reading): reading for branch, reading in readings if self._judge.fits(branch, reading)}
        return next(iter(fitting.values())) if len(fitting) == 1 else value
