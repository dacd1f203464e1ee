"""The schemas that tool help shows: whole if they fit in 16 KB, and otherwise cut."""

from itertools import accumulate, chain

from app.schemas.sides import Side
from app.schemas.views.cut import MORE, VIEW_BYTES, Cutter, Step
from app.schemas.views.inputs import arguments_schema, asked_body, closed, input_schema, needs_body, with_body
from app.schemas.views.roots import body_node, parameters_node, response_node
from app.upstream.decoding import classify
from ingest.common.values import json_size
from ingest.model import Operation, Response, Schema, Schemas
from ingest.schemas.walk import flatten, reached

_NOTE = (
    f"Cut to fit. To read on, call the catalog's inspect with `part` set to an {MORE} value, "
    "or to a path such as {example} for a field's full text and examples."
)
_FRAME_BYTES = 400
_BINARY_REPLY: Schema = {
    "type": "object",
    "properties": {"contentType": {"type": "string"}, "base64": {"type": "string", "contentEncoding": "base64"}},
    "required": ["contentType", "base64"],
}


def output_schema(operation: Operation, schemas: Schemas) -> Schema | None:
    """The `outputSchema`, or None if the document does not describe a good reply."""
    success = operation.success
    if success and (file := _file_schema(success, schemas)):
        return file
    if success is None or success.schema is None:
        return None
    if _may_fit(success.schema, schemas):
        whole = Side(schemas, "writeOnly").whole(success.schema)
        if json_size(whole) <= VIEW_BYTES:
            return whole
    cutter, steps = Cutter(validating=True), list[Step]()
    view = cutter.stub(response_node(operation, success, schemas), steps)
    cutter.begin(view, steps)
    cutter.fill(VIEW_BYTES - _FRAME_BYTES)
    return _noted(view, cutter, "response/<field>")


def _file_schema(success: Response, schemas: Schemas) -> Schema | None:
    """A file as the caller gets it. A document describes its bytes, but they come as text or in an object."""
    kind, _ = classify(success.media_type or "")
    flat = flatten(success.schema or {}, schemas)
    if flat.get("format") == "binary" and kind != "json":
        return {"type": "string"} if kind in ("text", "stream") else _BINARY_REPLY
    # JSON is often described under a binary type, and then its schema is worth more than the label.
    is_bytes = flat.get("type") == "string" or not flat
    return _BINARY_REPLY if kind == "binary" and is_bytes else None


def brief_input_schema(operation: Operation, schemas: Schemas) -> Schema:
    """The `inputSchema` for views that models read."""
    if _may_fit(arguments_schema(operation, schemas), schemas):
        whole = input_schema(operation, schemas)
        if json_size(whole) <= VIEW_BYTES:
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


def _may_fit(schema: Schema, schemas: Schemas) -> bool:
    """False as soon as the schema and those it reaches are so large that hiding properties is unlikely to do."""
    sizes = chain([json_size(schema)], (json_size(target) for _, target in reached(schema, schemas.__getitem__)))
    return all(total <= 2 * VIEW_BYTES for total in accumulate(sizes))


def _noted(view: Schema, cutter: Cutter, example: str) -> Schema:
    return {"$comment": _NOTE.format(example=example)} | view if cutter.is_cut else view
