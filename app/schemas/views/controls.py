"""The control fields, and which of them are worth mentioning for an operation."""

import re

from app.upstream.decoding import classify
from ingest.model import Operation, Schemas
from ingest.schemas.walk import flatten, possible_types

_STREAM = {"events": {"type": "integer"}, "seconds": {"type": "number"}}
# An MCP name that two would share goes to the earlier one, so new fields come last.
CONTROL_FIELDS: Schemas = {
    "~dry_run": {"type": "boolean", "description": "Only show the request."},
    "~select": {"type": "string", "description": "JMESPath to apply to the reply."},
    "~pages": {"type": "integer", "description": "Read up to this many pages. Gives {items, pages, next}."},
    "~stream": {"type": "object", "properties": _STREAM, "description": "Read events until either bound."},
    "~wait": {"type": "number", "description": "Seconds to wait for an accepted job's final reply."},
    "~next": {"type": "string", "description": "Go on from a result's `next`, with the same other arguments."},
    "~timeout": {"type": "number", "description": "Seconds that this call may take."},
}
ALWAYS = ("~dry_run", "~select")
_STREAM_SWITCH = re.compile("watch|follow|stream")


def fitting_controls(operation: Operation, schemas: Schemas, *, pages: bool) -> list[str]:
    """Names the fields, besides those that always fit, that the operation's description gives a use for."""
    waits = any(response.status == "202" for response in operation.responses)
    streams = _streams(operation, schemas)
    fits = {"~pages": pages, "~stream": streams, "~wait": waits, "~next": pages or waits, "~timeout": streams or waits}
    return [name for name in CONTROL_FIELDS if fits.get(name)]


def _streams(operation: Operation, schemas: Schemas) -> bool:
    good = [response for response in operation.responses if response.status.startswith("2")]
    # "streaming responses" is how gRPC gateways mark theirs.
    if any(classify(r.media_type or "")[0] == "stream" or "streaming response" in r.description for r in good):
        return True
    fields = flatten(operation.body.schema, schemas).get("properties", {}) if operation.body else {}
    switches = fields | {each.name: each.schema for each in operation.parameters if each.location == "query"}
    return any(
        _STREAM_SWITCH.fullmatch(name) and possible_types(flatten(schema, schemas), schemas) <= {"boolean", "null"}
        for name, schema in switches.items()
    )
