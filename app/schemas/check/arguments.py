"""Checking a call's arguments before anything is sent."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from app.core.errors import BridgeError, invalid, suggestion
from app.core.wire import nests_deeper, too_deep
from app.schemas.check.explanations import MAX_FAULTS, Examiner, Fault
from app.schemas.check.validation import compile_schema
from app.schemas.sides import Side
from app.schemas.views.inputs import BODILESS_METHODS, BODY, CONTROL_FIELDS, arguments_schema
from ingest.common.excerpts import clip, listing
from ingest.common.values import json_size
from ingest.model import Operation, Schemas
from ingest.schemas.walk import ALL_TYPES, flatten, possible_types, variants

_MAX_NESTING = 256
_MAX_MESSAGE = 2000
_EMPTY: tuple[Any, ...] = (None, {}, [], "")
_CONTROL_SPELLINGS = {"dryRun": "~dry_run", "dry_run": "~dry_run", "select": "~select"}


class ArgumentChecker:
    """Built once for a tool, and safe to share."""

    def __init__(self, operation: Operation, schemas: Schemas) -> None:
        self._operation = operation
        schema = Side(schemas, "readOnly", tolerant=True).arguments(arguments_schema(operation, schemas))
        self._validator = compile_schema(schema | {"additionalProperties": False})
        self._definitions: Schemas = schema.get("$defs", {})
        self._properties: Schemas = schema["properties"]
        self._required: list[str] = schema.get("required", [])
        types = {
            name: possible_types(flatten(member, self._definitions), self._definitions, implied=True)
            for name, member in self._properties.items()
        }
        self._structured = {name for name, can in types.items() if "string" not in can and can & {"object", "array"}}
        self._optional = {parameter.argument for parameter in operation.parameters if not parameter.required}
        body = types.get(BODY, set())
        # A body that may be anything has not asked for null, which clients send for "none".
        self._sends_null = "null" in body and (len(body) < len(ALL_TYPES) or BODY in self._required)

    def check(self, arguments: dict[str, Any], max_nesting: int = _MAX_NESTING) -> dict[str, Any]:
        """The arguments (without control fields) ready for building the request. Raises `invalid_argument`."""
        ready = {}
        for name, value in arguments.items():
            if name in self._structured and isinstance(value, str):
                value = from_json_string(name, value, max_nesting)
            if not (name in self._optional and (value is None or value == [])):
                ready[name] = value
        ignored = BODY in ready and self._operation.method in BODILESS_METHODS and ready[BODY] in _EMPTY
        if (ignored and BODY not in self._required) or (ready.get(BODY, UNSET) is None and not self._sends_null):
            del ready[BODY]
        try:
            if not self._validator.is_valid(ready):
                raise self._refusal(ready)
        except UnicodeEncodeError:
            raise invalid("Invalid arguments: a string holds half of a surrogate pair. Send valid Unicode.") from None
        if ignored:
            ready.pop(BODY, None)
        return ready

    def _refusal(self, arguments: dict[str, Any]) -> BridgeError:
        faults = [str(fault) for fault in islice(self._faults(arguments), MAX_FAULTS + 1)]
        message = clip(" ".join(faults[:MAX_FAULTS]), _MAX_MESSAGE)
        return invalid(f"Invalid arguments: {message}{' There are more faults.' if len(faults) > MAX_FAULTS else ''}")

    def _faults(self, arguments: dict[str, Any]) -> Iterator[Fault]:
        examiner = Examiner(self._definitions, json_size(arguments))
        for name in arguments:
            if name not in self._properties:
                yield Fault((name,), self._unknown(name))
        for name, schema in self._properties.items():
            if name in arguments:
                yield from examiner.faults(schema, arguments[name], (name,))
            elif name in self._required:
                yield Fault((name,), examiner.missing(schema))

    def _unknown(self, name: str) -> str:
        if name == BODY and BODY not in self._properties:
            refusal = "is not accepted: this operation takes no request body."
        else:
            refusal = "is not an argument of this tool."
        parameters = self._operation.parameters
        if meant := [f"`{p.argument}`" for p in parameters if name in (p.name, f"{p.location}.{p.name}")]:
            return f"{refusal} Write {' or '.join(meant)}."
        if name.startswith("~"):
            return f"is not a control field. Those are {' and '.join(CONTROL_FIELDS)}."
        if name in self._body_fields():
            return f"{refusal} It is a field of the request body: put it inside `body` (`requestBody` in invoke)."
        if control := _CONTROL_SPELLINGS.get(name):
            return f"{refusal} The control field is `{control}`."
        known = f" It takes: {listing(self._properties)}." if self._properties else " It takes no arguments."
        return refusal + (suggestion(name, self._properties) or known)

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
        raise invalid(f"Invalid arguments: `{name}` is a string that can't be read as JSON: {error}.") from None
    if nests_deeper(value, max_nesting):
        raise too_deep(max_nesting)
    return value


def from_invoke(operation: Operation, parameters: dict[str, Any], request_body: Any | UnsetType) -> dict[str, Any]:
    """`invoke`'s form of a call, as a tool path takes it. Unknown names pass through for the checker to refuse."""
    spellings = _spellings(operation)
    # `requestBody` is offered for every endpoint, so models fill it with an empty value where there is no body.
    is_absent = request_body is UNSET or (operation.body is None and request_body in _EMPTY)
    arguments = {} if is_absent else {BODY: request_body}
    for name, value in parameters.items():
        argument = spellings.get(name, name)
        if name == BODY and argument == BODY:
            prefixed = [f"`{parameter.argument}`" for parameter in operation.parameters if parameter.name == BODY]
            advice = f"Write {' or '.join(prefixed)}." if prefixed else "Pass the request body as `requestBody`."
            raise invalid(f"Invalid arguments: `body` does not name one parameter of this endpoint. {advice}")
        if name not in spellings and name in (*CONTROL_FIELDS, *_CONTROL_SPELLINGS):
            advice = "To control the call, put `dryRun` or `select` beside `parameters`."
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
