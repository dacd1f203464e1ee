"""`inspect`'s view of an operation: what a call needs first, then prose, then what comes back."""

from typing import Any

from app.schemas.views.cut import ESSENTIAL, MORE, Cutter, Step, opening
from app.schemas.views.entries import PARAMETER_BYTES, parameter_list, request_body, response_step
from app.schemas.views.inputs import asked_body
from app.schemas.views.roots import body_node, parameters_node
from ingest.model import Operation, Schemas

_USUAL_BYTES = 2_350
_MOST_BYTES = 11_800
_NOTE = (
    f"Cut. For more, inspect with `part`: an {MORE} value, description, parameters/<name>, body/<field> or responses."
)
_ORDER = ("id", "tags", "summary", "description", "deprecated", "parameters", "requestBody", "responses", "security")

# Ranks, among those of the request's schemas: short prose at 5, nested objects at 10, whole prose at 12.
_HEADING, _OPENING, _SECURITY, _SUCCESS, _DESCRIPTION, _ERRORS, _ERROR_SCHEMAS = -1, 4, 9, 13, 14, 17, 40


def describe_operation(operation: Operation, schemas: Schemas) -> dict[str, Any]:
    cutter, steps = Cutter(parameter_bytes=PARAMETER_BYTES), list[Step]()
    view: dict[str, Any] = {"parameters": cutter.stub(parameters_node(operation, schemas), steps), "responses": {}}
    heading = {
        "id": operation.operation_id,
        "tags": operation.tags,
        "summary": opening(operation.summary, 300),
        "deprecated": operation.deprecated,
    }
    steps += [cutter.addition(_HEADING, view, {key: value}) for key, value in heading.items() if value]
    if body := asked_body(operation, schemas):
        view["requestBody"] = cutter.stub(body_node(body, schemas), steps)
    if operation.description:
        steps.append(cutter.prose(view, operation.description, _OPENING, _DESCRIPTION, limit=320))
    if operation.security:
        steps.append(cutter.addition(_SECURITY, view, {"security": operation.security}))
    for response in operation.responses:
        ranks = (_OPENING, _SUCCESS) if response is operation.success else (_ERRORS, _ERROR_SCHEMAS)
        steps.append(response_step(cutter, view["responses"], operation, response, schemas, *ranks))
    cutter.begin([view, body and request_body(operation, body, schemas, {})], steps)

    cutter.fill(_MOST_BYTES, up_to_rank=ESSENTIAL)
    # A call with many arguments gets room to explain them too.
    cutter.fill(min(max(_USUAL_BYTES, cutter.spent * 7 // 4), _MOST_BYTES))

    view["parameters"] = parameter_list(operation, view["parameters"])
    if body:
        view["requestBody"] = request_body(operation, body, schemas, view["requestBody"])
    described = {key: view[key] for key in _ORDER if view.get(key)}
    return described | {"note": _NOTE} if cutter.is_cut else described
