"""Checks a call's arguments against the JSON Schema that its tool declares, as forgivingly as an endpoint's."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from app.core.errors import BadArguments, BridgeError
from app.core.packing import is_packed, unpacked
from app.schemas.check.arguments import from_json_string
from app.schemas.check.effort import Effort, TooCostly, entries
from app.schemas.check.explanations import Examiner, refusal
from app.schemas.check.forgiving import Forgiver
from app.schemas.check.validation import Judge, compile_schema
from app.schemas.views.controls import CONTROL_FIELDS
from ingest.common.values import json_size
from ingest.model import Schema, Schemas
from ingest.schemas.walk import flatten, possible_types

Made = TypeVar("Made")


class SchemaChecker:
    """Built once for a tool, and safe to share."""

    def __init__(self, schema: Schema) -> None:
        self._named: Schemas = schema.get("$defs", {})
        self._root = {keyword: value for keyword, value in schema.items() if keyword != "$defs"}
        self._fits = compile_schema(schema).is_valid

    def check(self, arguments: dict[str, Any], max_nesting: int) -> dict[str, Any]:
        """Gives the arguments, with what can mean only one thing put right. Raises `invalid_argument`."""
        for name in arguments:
            if name.startswith("~"):
                raise BadArguments((name[:100], f"is not a control field. Those are {', '.join(CONTROL_FIELDS)}."))
        if self._fits(arguments):
            return arguments
        judge = Judge(self._named)
        ready: dict[str, Any] = Forgiver(self._named, judge).convert(
            [self._root], self._read(arguments, judge, max_nesting)
        )
        if self._fits(ready):
            return ready
        raise refusal(Examiner(self._named, judge, json_size(ready)).faults(self._root, ready, ()))

    def is_quick(self, arguments: dict[str, Any]) -> bool:
        """Whether `check` is sure to take only a few milliseconds. It errs towards no."""
        if is_packed(arguments):
            return False
        effort = Effort(self._named)
        try:
            effort.handling(arguments, 2, 0.02)
            tries = effort.checking(self._root, arguments, 1.5)
            if not self._fits(arguments):
                effort.explaining(tries, self._entries)
                # A string may spell an object of any size.
                return not any(isinstance(each, str) and each.lstrip()[:1] in ("{", "[") for each in arguments.values())
        except (TooCostly, BridgeError):
            return False
        return True

    @cached_property
    def _entries(self) -> int:
        return entries(self._root, self._named)

    def _read(self, arguments: dict[str, Any], judge: Judge, max_nesting: int) -> dict[str, Any]:
        """Unwraps JSON in strings, and drops the blanks that models give for what they mean to leave out."""
        flat, ready = flatten(self._root, self._named), {}
        for name, value in arguments.items():
            declared = flat.get("properties", {}).get(name, True)
            if not judge.fits(declared, value):
                if value in (None, "", []) and name not in flat.get("required", ()):
                    continue
                types = possible_types(flatten(declared, self._named), self._named, implied=True)
                if isinstance(value, str) and types & {"object", "array"}:
                    value = from_json_string(name, value, max_nesting)
            ready[name] = value
        return ready


def check_and_make(
    schema: Schema, arguments: dict[str, Any], max_nesting: int, make: Callable[[dict[str, Any]], Made]
) -> Made:
    """Does in a child process what a costly call cannot do on the event loop."""
    return make(SchemaChecker(schema).check(unpacked(arguments), max_nesting))
