"""Checking a call's arguments before anything is sent."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from app.core.errors import BadArguments, BridgeError, invalid, suggestion
from app.core.wire import nests_deeper, too_deep
from app.schemas.check.effort import Effort, TooCostly, entries, is_simple, is_small
from app.schemas.check.explanations import Examiner, Fault, refusal
from app.schemas.check.forgiving import Forgiver
from app.schemas.check.validation import Judge, compile_schema
from app.schemas.sides import Side
from app.schemas.views.controls import CONTROL_FIELDS
from app.schemas.views.inputs import BODILESS_METHODS, BODY, EMPTY, arguments_schema, defaults
from app.upstream.request.media import kind_of
from ingest.common.excerpts import clip, listing
from ingest.common.values import json_size
from ingest.model import Operation, Schemas
from ingest.schemas.walk import ALL_TYPES, flatten, possible_types, reached, variants

_MAX_NESTING = 256
_FEW = 30
_CONTROL_SPELLINGS = {"dryRun": "~dry_run"} | {name[1:]: name for name in CONTROL_FIELDS}


def reached_schemas(operation: Operation, schemas: Schemas) -> Schemas:
    """The named schemas that checking a call and building its request can need, and no others."""
    roots = [parameter.schema for parameter in operation.parameters]
    roots += [operation.body.schema] if operation.body else []
    return dict(reached({"allOf": roots}, schemas.__getitem__))


class ArgumentChecker:
    """Built once for a tool, and safe to share."""

    def __init__(self, operation: Operation, schemas: Schemas) -> None:
        self._operation = operation
        schema = Side(schemas, "readOnly", tolerant=True).arguments(arguments_schema(operation, schemas))
        # Without `required`, the validator can also judge one argument alone.
        self._required: list[str] = schema.pop("required", [])
        self._fits = compile_schema(schema | {"additionalProperties": False}).is_valid
        self._definitions: Schemas = schema.get("$defs", {})
        self._properties: Schemas = schema["properties"]
        self._defaults = defaults(operation, schemas)
        self._entries: dict[str, int] = {}
        flats = {name: flatten(member, self._definitions) for name, member in self._properties.items()}
        types = {name: possible_types(flat, self._definitions, implied=True) for name, flat in flats.items()}
        self._structured = {name for name, can in types.items() if "string" not in can and can & {"object", "array"}}
        self._simple = {name for name, member in self._properties.items() if is_simple(member)} - {BODY}
        self._optional = {parameter.argument for parameter in operation.parameters if not parameter.required}
        body = types.get(BODY, set())
        # A body that may be anything has not asked for null, which clients send for "none".
        self._sends_null = "null" in body and (len(body) < len(ALL_TYPES) or BODY in self._required)
        kind = kind_of(operation.body.media_type) if operation.body else None
        self._body_is_json = kind == "json"
        is_untyped = len(body) == len(ALL_TYPES) and "type" not in flats[BODY]
        self._body_is_untyped = is_untyped and kind in ("json", "form", "multipart")

    def check(self, arguments: dict[str, Any], max_nesting: int = _MAX_NESTING) -> dict[str, Any]:
        """The arguments (without control fields) ready for building the request. Raises `invalid_argument`."""
        try:
            ready = self._read(arguments, max_nesting)
            if not self._is_complete(ready):
                ready = self._forgiven(ready)
        except UnicodeEncodeError:
            raise invalid("Invalid arguments: a string holds half of a surrogate pair. Send valid Unicode.") from None
        if self._ignores_body(ready):
            del ready[BODY]
        return self._defaults | ready

    def is_quick(self, arguments: dict[str, Any]) -> bool:
        """Whether `check` and building the request are sure to take only a few milliseconds. It errs towards no."""
        effort = Effort(self._definitions)
        try:
            if self._is_ordinary(arguments) and self._is_complete(arguments):
                return True
            effort.handling(arguments, 0.5, 0.002)
            for name in self._structured | {BODY} if self._body_is_untyped else self._structured:
                if type(arguments.get(name)) is str:
                    effort.handling(arguments[name], 0, 0.1)
            ready = self._read(arguments, _MAX_NESTING)
            tries = {}
            for name, value in (self._defaults | ready).items():
                # JSON is written by one library call. All else is escaped and joined here, guided by its schema.
                is_json = name == BODY and self._body_is_json
                if not is_json:
                    effort.handling(value, 8, 0.1)
                tries[name] = effort.checking(self._properties.get(name, True), value, 1.5 if is_json else 6)
            if not self._is_complete(ready):
                self._estimate_refusal(ready, tries, effort)
        except (TooCostly, UnicodeEncodeError):
            return False
        except BridgeError:
            return True
        return True

    def _is_ordinary(self, arguments: dict[str, Any]) -> bool:
        """Whether it is a few short values with simple schemas, as most calls are. They need no estimate."""
        sent = self._defaults | arguments
        return len(sent) <= _FEW and sent.keys() <= self._simple and all(map(is_small, sent.values()))

    def _estimate_refusal(self, ready: dict[str, Any], tries: dict[str, int], effort: Effort) -> None:
        for name in (*self._unfitting(ready), *(name for name in self._required if name not in ready)):
            if name not in self._properties:
                effort.explaining(0, len(self._properties))
                name = BODY  # The name is looked for among the body's fields too.
            if name not in self._entries:
                self._entries[name] = entries(self._properties.get(name, {}), self._definitions)
            effort.explaining(tries.get(name, 0), self._entries[name])

    def _read(self, arguments: dict[str, Any], max_nesting: int) -> dict[str, Any]:
        """The arguments with JSON strings unwrapped, and without those that stand for "none"."""
        ready = {}
        for name, value in arguments.items():
            if name in self._structured and isinstance(value, str):
                value = from_json_string(name, value, max_nesting)
            elif name == BODY and self._body_is_untyped and isinstance(value, str):
                value = _unwrapped(value, max_nesting)
            if not (name in self._optional and (value is None or value == [])):
                ready[name] = value
        is_ignored = self._ignores_body(ready) and BODY not in self._required
        if is_ignored or (ready.get(BODY, UNSET) is None and not self._sends_null):
            del ready[BODY]
        return ready

    def _ignores_body(self, ready: dict[str, Any]) -> bool:
        return BODY in ready and self._operation.method in BODILESS_METHODS and ready[BODY] in EMPTY

    def _is_complete(self, ready: dict[str, Any]) -> bool:
        return all(name in ready for name in self._required) and self._fits(ready)

    def _unfitting(self, ready: dict[str, Any]) -> Iterator[str]:
        return (name for name, value in ready.items() if not self._fits({name: value}))

    def _forgiven(self, given: dict[str, Any]) -> dict[str, Any]:
        """The arguments with what can mean only one thing put right. Raises if that is not enough."""
        ready, judge = dict(given), Judge(self._definitions)
        forgiver = Forgiver(self._definitions, judge)
        for name in self._unfitting({name: given[name] for name in self._properties if name in given}):
            if given[name] in (None, "", []) and (name in self._optional or name in self._defaults):
                del ready[name]
            else:
                ready[name] = forgiver.convert([self._properties[name]], given[name])
        if self._is_complete(ready):
            return ready
        raise refusal(self._faults(ready, judge))

    def _faults(self, arguments: dict[str, Any], judge: Judge) -> Iterator[Fault]:
        examiner = Examiner(self._definitions, judge, json_size(arguments))
        for name in arguments:
            if name not in self._properties:
                yield Fault((name,), self._unknown(name))
        for name, schema in self._properties.items():
            if name in arguments and not self._fits({name: arguments[name]}):
                yield from examiner.faults(schema, arguments[name], (name,))
            elif name not in arguments and name in self._required:
                yield Fault((name,), examiner.missing(schema))

    def _unknown(self, name: str) -> str:
        if name == BODY and BODY not in self._properties:
            said = "is not accepted: this operation takes no request body."
        else:
            said = "is not an argument of this tool."
        parameters = self._operation.parameters
        if meant := [f"`{p.argument}`" for p in parameters if name in (p.name, f"{p.location}.{p.name}")]:
            return f"{said} Write {' or '.join(meant)}."
        if name.startswith("~"):
            return f"is not a control field. Those are {', '.join(CONTROL_FIELDS)}."
        if name in self._body_fields():
            return f"{said} It is a field of the request body: put it inside `body` (`requestBody` in invoke)."
        if control := _CONTROL_SPELLINGS.get(name):
            return f"{said} The control field is `{control}`."
        known = f" It takes: {listing(self._properties)}." if self._properties else " It takes no arguments."
        return said + (suggestion(name, self._properties) or known)

    def _body_fields(self) -> set[str]:
        body = flatten(self._properties.get(BODY, True), self._definitions)
        shapes = [body, *(flatten(branch, self._definitions) for branch in variants(body))]
        return {name for shape in shapes for name in shape.get("properties", ())}


def from_json_string(name: str, text: str, max_nesting: int) -> Any:
    """The object or array that `text` spells. Any other text is left for validation to refuse."""
    if not text.lstrip().startswith(("{", "[")):
        return text
    try:
        value = msgspec.json.decode(text)
    except RecursionError:
        raise too_deep(max_nesting) from None
    except ValueError as error:
        raise BadArguments((name, f"is a string that can't be read as JSON: {error}.")) from None
    if nests_deeper(value, max_nesting):
        raise too_deep(max_nesting)
    return value


def _unwrapped(text: str, max_nesting: int) -> Any:
    """Like `from_json_string`, for a body that may well be a string: text that only starts like JSON stays text."""
    try:
        return from_json_string(BODY, text, max_nesting)
    except BridgeError as error:
        if error.body.reason == "over_limit":
            raise
        return text


def from_invoke(operation: Operation, parameters: dict[str, Any], request_body: Any | UnsetType) -> dict[str, Any]:
    """`invoke`'s form of a call, as a tool path takes it. Unknown names pass through for the checker to refuse."""
    spellings = _spellings(operation)
    # `requestBody` is offered for every endpoint, so models fill it with an empty value where there is no body.
    is_absent = request_body is UNSET or (operation.body is None and request_body in EMPTY)
    arguments = {} if is_absent else {BODY: request_body}
    for name, value in parameters.items():
        argument = spellings.get(name, name)
        if name == BODY and argument == BODY:
            prefixed = [f"`{parameter.argument}`" for parameter in operation.parameters if parameter.name == BODY]
            advice = f"Write {' or '.join(prefixed)}." if prefixed else "Pass the request body as `requestBody`."
            raise invalid(f"Invalid arguments: `body` does not name one parameter of this endpoint. {advice}")
        if name not in spellings and name in (*CONTROL_FIELDS, *_CONTROL_SPELLINGS):
            control = name.lstrip("~").replace("dry_run", "dryRun")
            advice = f"To control the call, put `{control}` beside `parameters`."
            raise invalid(f"Invalid arguments: `{name}` is not a parameter of this endpoint. {advice}")
        if argument in arguments:
            raise invalid(f"Invalid arguments: `{clip(argument)}` is given twice, once as `{clip(name)}`.")
        arguments[argument] = value
    return arguments


def _spellings(operation: Operation) -> dict[str, str]:
    bare: dict[str, str] = {}
    for parameter in operation.parameters:
        bare[parameter.name] = parameter.name if parameter.name in bare else parameter.argument
    prefixed = {f"{parameter.location}.{parameter.name}": parameter.argument for parameter in operation.parameters}
    return prefixed | bare | {parameter.argument: parameter.argument for parameter in operation.parameters}
