"""The reply of a spec in mock mode."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import UNSET

from app.core.errors import BridgeError
from app.schemas.examples.files import sample_file
from app.schemas.examples.samples import Sampler
from app.upstream.decoding import as_binary, classify
from app.upstream.messages import Reply
from app.upstream.request.media import write_text
from app.upstream.request.shapes import Shaped
from ingest.common.values import json_size
from ingest.model import Operation, Response, Schema, Schemas
from ingest.schemas.walk import flatten

_FULL_DEPTH = 4
_MADE_BYTES = 24_000
_EMPTY_STATUSES = (204, 205)


def mock_reply(operation: Operation, schemas: Schemas) -> Reply:
    """The success response, from the document's example or else made from its schema. Always the same."""
    success = operation.success or Response("200")
    status = int(success.status) if success.status.isdecimal() else 200
    is_described = success.media_type or success.schema is not None or success.examples
    if not is_described or status in _EMPTY_STATUSES or operation.method == "HEAD":
        return Reply(status, {}, b'""')
    is_file = flatten(success.schema or {}, schemas).get("format") == "binary"
    media_type = success.media_type or "*/*"
    if "*" in media_type:
        media_type = "application/octet-stream" if is_file else "application/json"
    kind, _ = classify(media_type)
    if kind == "binary" or (is_file and kind == "unknown"):
        body: Any = as_binary(sample_file(media_type), media_type)
    elif kind in ("json", "unknown"):
        body = success.examples[0] if success.examples else _made(success.schema or {}, schemas)
    else:
        body = "example" if is_file else _text(success, schemas, media_type)
    return Reply(status, {"content-type": media_type}, msgspec.json.encode(body))


def _text(response: Response, schemas: Schemas, media_type: str) -> str:
    schema = response.schema or {}
    for value in (*response.examples, _made(schema, schemas)):
        # Not every value can be written as XML.
        with suppress(BridgeError):
            return write_text(Shaped(value, [schema], schemas), media_type)
    return ""


def _made(schema: Schema, schemas: Schemas) -> Any:
    for depth in range(_FULL_DEPTH, -1, -1):
        sampler = Sampler(schemas, "writeOnly", full_depth=depth)
        value = sampler.sample(schema)
        if value is not UNSET and not sampler.is_exhausted and (depth <= 1 or json_size(value) <= _MADE_BYTES):
            return value
    return {}
