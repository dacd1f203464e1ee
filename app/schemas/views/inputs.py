"""What a tool takes: its parameters by name, and the request body as `body`."""

from typing import Any

from app.schemas.check.validation import Judge
from app.schemas.sides import Side
from app.schemas.views.controls import ALWAYS, CONTROL_FIELDS
from app.upstream.request.media import kind_of
from ingest.model import Body, Operation, Parameter, Schema, Schemas
from ingest.schemas.walk import flatten, possible_types, variants

BODY = "body"
BODILESS_METHODS = ("GET", "HEAD")
EMPTY: tuple[Any, ...] = (None, {}, [], "")


def input_schema(operation: Operation, schemas: Schemas) -> Schema:
    """The whole, self-contained `inputSchema`."""
    return Side(schemas, "readOnly").arguments(closed(arguments_schema(operation, schemas)))


def closed(arguments: Schema) -> Schema:
    """Refuse all else but the control fields, which are patterns so that `properties` lists only real arguments."""
    controls: Schemas = {f"^{name}$": {"type": CONTROL_FIELDS[name]["type"]} for name in ALWAYS}
    controls[f"^~({'|'.join(name[1:] for name in CONTROL_FIELDS if name not in ALWAYS)})$"] = {}
    return arguments | {"patternProperties": controls, "additionalProperties": False}


def arguments_schema(operation: Operation, schemas: Schemas) -> Schema:
    """All the arguments as one object, still referring to the document's schemas."""
    schema = parameters_schema(operation, schemas)
    if body := asked_body(operation, schemas):
        return with_body(schema, body_schema(body, schemas), required=needs_body(operation, schemas))
    return schema


def with_body(parameters: Schema, body: Schema, *, required: bool) -> Schema:
    schema = parameters | {"properties": parameters.get("properties", {}) | {BODY: body}}
    return schema | {"required": [*schema.get("required", ()), BODY]} if required else schema


def parameters_schema(operation: Operation, schemas: Schemas) -> Schema:
    properties = {parameter.argument: _parameter_schema(parameter) for parameter in operation.parameters}
    filled = defaults(operation, schemas)
    required = [each.argument for each in operation.parameters if each.required and each.argument not in filled]
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def defaults(operation: Operation, schemas: Schemas) -> dict[str, Any]:
    """What is sent for the required parameters that a call leaves out. A blank or unfitting default does not count."""
    found = {}
    for parameter in operation.parameters:
        default = flatten(parameter.schema, schemas).get("default") if parameter.required else None
        if default not in EMPTY and Judge(schemas).fits(parameter.schema, default):
            found[parameter.argument] = default
    return found


def _parameter_schema(parameter: Parameter) -> Schema:
    notes = {"description": parameter.description, "deprecated": parameter.deprecated}
    return parameter.schema | {keyword: value for keyword, value in notes.items() if value}


def body_schema(body: Body, schemas: Schemas) -> Schema:
    schema = body.schema
    is_xml = kind_of(body.media_type) == "xml"
    if is_xml and "string" not in possible_types(flatten(schema, schemas), schemas, implied=True):
        schema = {"anyOf": [schema, {"type": "string", "description": "The XML document itself."}]}
    notes = {"description": body.description, "examples": body.examples}
    return schema | {keyword: value for keyword, value in notes.items() if value}


def asked_body(operation: Operation, schemas: Schemas) -> Body | None:
    """The declared body, unless it is one on a GET that can only be empty."""
    if operation.body and operation.method in BODILESS_METHODS:
        flat = flatten(operation.body.schema, schemas)
        if flat.get("additionalProperties") is False and _names_nothing(flat):
            return None
    return operation.body


def needs_body(operation: Operation, schemas: Schemas) -> bool:
    if not (operation.body and operation.body.required):
        return False
    return operation.method not in BODILESS_METHODS or not _names_nothing(flatten(operation.body.schema, schemas))


def _names_nothing(flat: Schema) -> bool:
    named = flat.get("properties") or flat.get("patternProperties") or flat.get("required") or variants(flat)
    return flat.get("type", "object") == "object" and not named
