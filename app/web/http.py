"""Reading a request and writing a reply, the same way at every entrance."""

import errno
import logging
from collections.abc import Mapping
from typing import Any, cast

import msgspec
from litestar import Request
from litestar.exceptions import HTTPException
from litestar.response.base import ASGIResponse
from litestar.types import Scope

from app.core.errors import BridgeError, invalid, limit_error, not_found
from app.core.wire import decode_object
from app.runtime.context import RequestContext

AnyRequest = Request[Any, Any, Any]

JSON = "application/json"
CONTEXT = "context"
REQUEST_ID = "request_id"

log = logging.getLogger(__name__)


def context_of(scope: Scope) -> RequestContext:
    """A public path has none, and leads here only if there is nothing public at it."""
    if CONTEXT not in scope["state"]:
        raise not_found()
    return cast("RequestContext", scope["state"][CONTEXT])


def header(scope: Scope, name: bytes) -> str:
    """Parses no other header, which on the call path is worth it."""
    for given, value in scope["headers"]:
        if given == name:
            return value.decode("latin-1")
    return ""


async def read_body(request: AnyRequest, what: str, setting: str) -> bytes:
    """Refuses as soon as it is known to be over the limit in the named setting."""
    limit = getattr(context_of(request.scope).service.settings, setting)
    chunks: list[bytes] = []
    size = int(header(request.scope, b"content-length") or 0)
    received = 0
    while max(size, received) <= limit:
        message = await request.receive()
        if message["type"] != "http.request":
            raise invalid("The connection closed before the body ended.")
        chunks.append(message.get("body", b""))
        received += len(chunks[-1])
        if not message.get("more_body") and received <= limit:
            return b"".join(chunks)
    raise limit_error(what, setting, limit)


async def read_object(request: AnyRequest) -> dict[str, Any]:
    content = await read_body(request, "The size of the arguments", "max_argument_bytes")
    return decode_object(content, context_of(request.scope).service.settings.max_nesting)


def json_reply(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> ASGIResponse:
    body = msgspec.json.encode(value)
    return ASGIResponse(body=body, status_code=status, media_type=JSON, headers=dict(headers or {}))


def error_of(error: Exception, scope: Scope) -> BridgeError:
    """Any failure in the envelope's terms. The cause of an unexpected one goes to the log and nowhere else."""
    if isinstance(error, BridgeError):
        return error
    if isinstance(error, HTTPException) and error.status_code < 500:
        return not_found() if error.status_code in (404, 405) else invalid(error.detail)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        message = f"A temporary file cannot be written: {error.strerror}. Make room, or set TMPDIR for the service."
        return BridgeError("unavailable", message, retryable=True)
    request_id = scope["state"][REQUEST_ID]
    log.error("A request failed unexpectedly.", exc_info=error, extra={"fields": {"request_id": request_id}})
    return BridgeError("internal", f"Something went wrong here. The service's log has it under request {request_id}.")
