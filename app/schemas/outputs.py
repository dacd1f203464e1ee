"""The schemas that tool help shows: whole if they fit in 16 KB, and otherwise cut."""

from app.schemas.cut import MORE, VIEW_BYTES, Cutter, Step
from app.schemas.inputs import arguments_schema, asked_body, closed, needs_body, with_body
from app.schemas.roots import body_node, parameters_node, response_node
from app.schemas.sides import Marker, Side
from app.schemas.walk import json_size, reached
from ingest.model import Operation, Schema, Schemas

_NOTE = (
    f"Cut to fit. To read on, call the catalog's inspect with `part` set to an {MORE} value, "
    "or to a path such as {example} for a field's full text and examples."
)
_FRAME_BYTES = 400


def output_schema(operation: Operation, schemas: Schemas) -> Schema | None:
    """The `outputSchema`, or None if the document does not describe a good reply."""
    success = operation.success
    if success is None or success.schema is None:
        return None
    if (whole := _whole_if_small(success.schema, schemas, "writeOnly")) is not None:
        return whole
    cutter, steps = Cutter(validating=True), list[Step]()
    view = cutter.stub(response_node(operation, success, schemas), steps)
    cutter.begin(view, steps)
    cutter.fill(VIEW_BYTES - _FRAME_BYTES)
    return _noted(view, cutter, "response/<field>")


def brief_input_schema(operation: Operation, schemas: Schemas) -> Schema:
    """The `inputSchema` for views that models read."""
    if (whole := _whole_if_small(closed(arguments_schema(operation, schemas)), schemas, "readOnly")) is not None:
        return whole
    cutter = Cutter(validating=True)
    view = cut_arguments(cutter, operation, schemas, VIEW_BYTES - _FRAME_BYTES)
    return _noted(view if MORE in view else closed(view), cutter, "parameters/<name> or body/<field>")


def cut_arguments(cutter: Cutter, operation: Operation, schemas: Schemas, limit: int) -> Schema:
    """A tool's arguments as one object, in about `limit` bytes."""
    steps: list[Step] = []
    parameters = cutter.stub(parameters_node(operation, schemas), steps)
    declared = asked_body(operation, schemas)
    body = cutter.stub(body_node(declared, schemas), steps) if declared else None
    cutter.begin([parameters, body], steps)
    cutter.fill(limit)
    return parameters if body is None else with_body(parameters, body, required=needs_body(operation, schemas))


def _whole_if_small(schema: Schema, schemas: Schemas, marker: Marker) -> Schema | None:
    # Hiding properties makes a schema smaller, so give up only when it is far too large.
    room = 2 * VIEW_BYTES - json_size(schema)
    if room < 0:
        return None
    for _, target in reached(schema, schemas.__getitem__):
        if (room := room - json_size(target)) < 0:
            return None
    whole = Side(schemas, marker).whole(schema)
    return whole if json_size(whole) <= VIEW_BYTES else None


def _noted(view: Schema, cutter: Cutter, example: str) -> Schema:
    return {"$comment": _NOTE.format(example=example)} | view if cutter.is_cut else view
