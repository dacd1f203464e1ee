"""The example call in a tool's help."""

from typing import Any

from msgspec import UNSET

from app.core.errors import BridgeError
from app.schemas.examples.samples import Sampler
from app.schemas.views.inputs import BODY, defaults, input_schema
from app.upstream.request import build_request
from ingest.model import Operation, Schema, Schemas


def example_call(operation: Operation, schemas: Schemas) -> dict[str, Any] | None:
    """A small call that fits the `inputSchema` and can be sent, or None if none was found."""
    schema = input_schema(operation, schemas)
    required = schema.get("required", [])
    optional = [BODY] if operation.body and operation.effect == "write" and BODY not in required else []
    # A document's example can fit its schema and still be impossible to send, such as `..` in a path.
    for documented in (True, False):
        sampler = Sampler(schema.get("$defs", {}), "readOnly", documented=documented)
        made = {name: _argument(sampler, name, schema["properties"][name]) for name in required + optional}
        call = {name: value for name, value in made.items() if value is not UNSET}
        if all(name in call for name in required) and _can_be_sent(operation, schemas, call):
            return call
    return None


def _argument(sampler: Sampler, name: str, schema: Schema) -> Any:
    if name == BODY:
        return sampler.sample(schema)
    # An empty object has no spelling in a URL or a header.
    value = sampler.sample({"allOf": [schema], "minProperties": 1}, is_body=False)
    return sampler.sample(schema, is_body=False) if value is UNSET else value


def _can_be_sent(operation: Operation, schemas: Schemas, call: dict[str, Any]) -> bool:
    try:
        build_request(operation, schemas, "https://example.com", defaults(operation, schemas) | call)
    except BridgeError:
        return False
    return True
