"""The control fields, and which of them are worth mentioning for an operation."""

import re

from app.upstream.decoding import classify
from app.upstream.request.refs import is_for_files
from ingest.model import Operation, Schemas
from ingest.schemas.walk import flatten, possible_types, variants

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
    "~save": {"type": "boolean", "description": "Store the reply as a file. Gives {fileRef}, with a url for a person."},
    "~approval": {"type": "string", "description": "It needs approval: call without this, then repeat with the id."},
    "~delivery": {"type": "string", "description": "`mailbox` queues the call. `fallback` does if the device is away."},
}
MOST_FIELDS = 200
ALWAYS = ("~dry_run", "~select")
GIVING_FILES = (
    "In place of base64, give `ref:<path>` with a fileRef's path. A saved reply has one, and `POST /~files?name=` "
    "stores its raw body as one."
)
_STREAM_SWITCH = re.compile("watch|follow|stream")


def fitting_controls(operation: Operation, schemas: Schemas, *, pages: bool) -> list[str]:
    """Names the fields, besides those that always fit, that the operation's description gives a use for."""
    waits = any(response.status == "202" for response in operation.responses)
    streams = _streams(operation, schemas)
    fits = {"~pages": pages, "~stream": streams, "~wait": waits, "~next": pages or waits, "~timeout": streams or waits}
    fits["~save"] = _gives_file(operation, schemas)
    return [name for name in CONTROL_FIELDS if fits.get(name)]


def takes_files(operation: Operation, schemas: Schemas) -> bool:
    """Whether the body, one of its fields or their items are bytes. A ref works further down too."""
    level = [operation.body.schema] if operation.body else []
    for _ in range(3):
        flats = [flatten(each, schemas) for each in level[:MOST_FIELDS]]
        flats += [flatten(branch, schemas) for flat in flats for branch in variants(flat)[:8]]
        if any(map(is_for_files, flats)):
            return True
        fields = [each for flat in flats for each in flat.get("properties", {}).values()]
        level = fields + [flat["items"] for flat in flats if "items" in flat]
    return False


def _gives_file(operation: Operation, schemas: Schemas) -> bool:
    success = operation.success
    if success is None or operation.method == "HEAD":
        return False
    media_type = success.media_type or ""
    is_bytes = flatten(success.schema or {}, schemas).get("format") == "binary"
    return is_bytes or classify(media_type)[0] == "binary" or "csv" in media_type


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
