"""The request of a tool that was declared by hand. A child process may run it, so it imports little."""

from typing import Any

from app.runtime.registry.reading import Declared, as_htbp
from app.upstream.messages import Request
from app.upstream.request import build_request
from ingest.common import media
from ingest.common.arguments import PLACEHOLDER
from ingest.common.values import mapping, sequence
from ingest.model import Body, Location, Operation, Parameter

IN_QUERY = ("GET", "HEAD", "DELETE")
ACCEPT = "application/json, */*;q=0.8"


def as_declared(tool: dict[str, Any]) -> Declared:
    """Reads a tool of `config`. Its placeholders are arguments that it needs, whether or not its schema says so."""
    declared, method, template = as_htbp(tool), tool["method"].upper(), tool["pathTemplate"]
    schema, names = mapping(declared.input), list(dict.fromkeys(PLACEHOLDER.findall(template)))
    if names:
        properties = {name: {"type": ["string", "number"]} for name in names} | mapping(schema.get("properties"))
        required = [*names, *(name for name in sequence(schema.get("required")) if name not in names)]
        declared.input = schema | {"properties": properties, "required": required}
    declared.effect = declared.effect or Operation(method, template).effect
    declared.facts = {"method": method, "template": template}
    return declared


def request_of(method: str, template: str, base_url: str, arguments: dict[str, Any]) -> Request:
    """Placeholders take their arguments. The rest are the query of a GET or a DELETE, and else a JSON body."""
    placed = PLACEHOLDER.findall(template)
    rest = {name: value for name, value in arguments.items() if name not in placed}
    parameters = [_parameter(name, "path") for name in dict.fromkeys(placed)]
    operation = Operation(method, template, parameters=parameters, accept=ACCEPT)
    if method in IN_QUERY:
        parameters += [_parameter(name, "query") for name in rest]
    given = {each.argument: arguments[each.name] for each in parameters}
    if method not in IN_QUERY:
        operation.body, given["body"] = Body(media.JSON), rest
    return build_request(operation, {}, base_url, given)


def _parameter(name: str, location: Location) -> Parameter:
    argument = f"{location}.{name}" if name == "body" else name
    is_path = location == "path"
    return Parameter(name, location, argument, "simple" if is_path else "form", not is_path, required=is_path)
