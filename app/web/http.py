"""Reading a request and writing a reply, the same way at every entrance."""

import asyncio
import errno
import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from io import BytesIO
from typing import TYPE_CHECKING, Any, Protocol, cast
from urllib.parse import unquote

import msgspec

from app.core.errors import BridgeError, invalid, limit_error, not_found
from app.core.wire import decode_object
from app.runtime.authentication import header
from app.runtime.context import RequestContext
from app.settings import Settings
from app.web.asgi import Receive, Scope, Whole

if TYPE_CHECKING:
    from litestar.datastructures import Cookie

JSON = "application/json"
JSON_HEADERS = ((b"content-type", JSON.encode()),)
# What a request keeps in its ASGI scope's state.
CONTEXT = "context"
REQUEST_ID = "request_id"
CLEANUP = "cleanup"
ERROR = "error"

UNWATCHED_SECONDS = 0.05
BAD_ESCAPE = re.compile(rb"%(?![0-9a-fA-F]{2})")
HOST = re.compile(r"[\w.:\[\]-]{1,260}", re.ASCII)

log = logging.getLogger(__name__)


class Incoming(Protocol):
    """A request, Litestar's or not."""

    @property
    def scope(self) -> Any: ...

    @property
    def receive(self) -> Receive: ...


def context_of(scope: Scope) -> RequestContext:
    """A public path has none, and leads here only if there is nothing public at it."""
    if CONTEXT not in scope["state"]:
        raise not_found()
    return cast("RequestContext", scope["state"][CONTEXT])


def address_of(scope: Scope, public_url: str) -> str:
    """Gives the public address, or else the one that a request names, which goes only into links for its caller."""
    if public_url:
        return public_url
    host, is_secure = header(scope, b"host"), "https" in (scope.get("scheme"), header(scope, b"x-forwarded-proto"))
    return f"{'https' if is_secure else 'http'}://{host}" if HOST.fullmatch(host) else ""


def split_path(raw_path: bytes) -> list[str]:
    """Splits a path and decodes its segments one by one, so that an encoded slash separates nothing."""
    try:
        text = raw_path.decode().removeprefix("/").removesuffix("/")
        if "%" not in text:
            return text.lower().split("/") if text else []
        if BAD_ESCAPE.search(raw_path):
            raise ValueError
        segments = [unquote(segment, errors="strict").lower() for segment in text.split("/")]
    except ValueError:
        raise invalid("The path is not percent-encoded UTF-8.") from None
    if any("/" in segment for segment in segments):
        raise not_found()
    return segments


async def read_body(request: Incoming, what: str, setting: str, limit: int) -> bytes:
    """Reads a body, and refuses it as soon as it is known to be over the limit in the named setting."""
    context = context_of(request.scope)
    body = BytesIO()  # Joining a list would hold a large body twice.
    size = int(header(request.scope, b"content-length") or 0)
    received = 0
    while max(size, received) <= limit:
        message = await request.receive()
        if message["type"] != "http.request":
            raise invalid("The connection closed before the body ended.")
        written = body.write(message.get("body", b""))
        received += written
        await context.hold(written)
        if not message.get("more_body") and received <= limit:
            watch_for_hangup(request, context)
            return body.getvalue()
    raise limit_error(what, setting, limit)


async def read_arguments(request: Incoming, settings: Settings) -> bytes:
    return await read_body(request, "The size of the arguments", "max_argument_bytes", settings.max_argument_bytes)


async def read_object(request: Incoming, settings: Settings) -> dict[str, Any]:
    """Reads an admin's JSON body whole. A caller's goes through `Decoder`, which bounds its cost."""
    return decode_object(await read_arguments(request, settings), settings.max_nesting)


def watch_for_hangup(request: Incoming, context: RequestContext) -> None:
    """Tells the context when its caller leaves. It starts late, so that a quick call pays for a timer and no task."""
    cleanup: ExitStack = request.scope["state"][CLEANUP]

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        context.leave()

    def start() -> None:
        cleanup.callback(asyncio.create_task(watch()).cancel)

    cleanup.callback(asyncio.get_running_loop().call_later(UNWATCHED_SECONDS, start).cancel)


def json_reply(
    value: Any, status: int = 200, headers: Mapping[str, str] | None = None, cookies: Sequence["Cookie"] = ()
) -> Whole:
    # A copy of a large reply would hold the event loop.
    body = cast("bytes", memoryview(value)) if isinstance(value, msgspec.Raw) else msgspec.json.encode(value)
    if not (headers or cookies):
        return Whole(status, JSON_HEADERS, body)
    named = {"content-type": JSON} | {name.lower(): text for name, text in (headers or {}).items()}
    pairs = [(name.encode("latin-1"), text.encode("latin-1")) for name, text in named.items()]
    return Whole(status, [*pairs, *(cookie.to_encoded_header() for cookie in cookies)], body)


def error_of(error: Exception, scope: Scope) -> BridgeError:
    """Turns any failure into our error. The cause of an unexpected one goes to the log and nowhere else."""
    if isinstance(error, BridgeError):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        message = f"A temporary file cannot be written: {error.strerror}. Make room, or set TMPDIR for the service."
        return BridgeError("unavailable", message, retryable=True)
    request_id = scope["state"][REQUEST_ID]
    log.error("A request failed unexpectedly.", exc_info=error, extra={"fields": {"request_id": request_id}})
    return BridgeError("internal", f"Something went wrong here. The service's log has it under request {request_id}.")
