"""Parameters, bodies and responses in the shapes that `inspect` gives them."""

from typing import Any

from app.schemas.views.cut import LEVEL, MORE, Cutter, Step, opening
from app.schemas.views.inputs import needs_body
from app.schemas.views.roots import response_node
from ingest.model import Body, Operation, Parameter, Response, Schema, Schemas

PARAMETER_BYTES = 34
"""What a parameter's entry in a list takes beyond its entry in `properties`."""


def parameter_list(operation: Operation, view: Schema) -> list[dict[str, Any]]:
    shown = view.get("properties", {})
    entries = [parameter_entry(each, shown[each.argument]) for each in operation.parameters if each.argument in shown]
    return [*entries, {MORE: view[MORE]}] if MORE in view else entries


def parameter_entry(parameter: Parameter, view: Schema) -> dict[str, Any]:
    entry = {
        "name": parameter.name,
        "in": parameter.location,
        "argument": parameter.argument if parameter.argument != parameter.name else None,
        "description": view.get("description"),
        "required": parameter.required,
        "deprecated": view.get("deprecated"),
        "schema": {key: value for key, value in view.items() if key not in ("description", "deprecated")},
    }
    return {key: value for key, value in entry.items() if value}


def request_body(operation: Operation, body: Body, schemas: Schemas, view: Schema) -> dict[str, Any]:
    schema = dict(view)
    entry = {
        "description": schema.pop("description", None) if body.description else None,
        "required": needs_body(operation, schemas),
        "content": {body.media_type: {"schema": schema}},
    }
    return {key: value for key, value in entry.items() if value}


def response_step(
    cutter: Cutter,
    responses: dict[str, Any],
    operation: Operation,
    response: Response,
    schemas: Schemas,
    rank: float,
    schema_rank: float,
) -> Step:
    """The step that adds a response to `responses`, and leads to its text, schema and example."""
    short = opening(response.description, 80)
    entry: dict[str, Any] = {"description": short} if short else {}
    then = []
    if short != response.description:
        then.append(cutter.addition(schema_rank + 1, entry, {"description": response.description}))
    if response.media_type or response.schema is not None:
        growth: list[Step] = []
        schema = cutter.stub(response_node(operation, response, schemas), growth, delay=schema_rank)
        content = {response.media_type or "*/*": {"schema": schema} if response.schema is not None else {}}
        content_rank = rank if response is operation.success else schema_rank
        then.append(cutter.addition(content_rank, entry, {"content": content}, growth))
    if response.examples:
        then.append(cutter.addition(schema_rank + 4 * LEVEL, entry, {"example": response.examples[0]}))
    return cutter.addition(rank, responses, {response.status: entry}, then)
