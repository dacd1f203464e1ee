"""What stateless HTTP needs beyond the SDK: cancelling a request from another connection, and batches."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from litestar.types import ASGIApp, Receive, Scope, Send
from msgspec import Raw, Struct, field

from app.runtime.authentication import header
from app.runtime.context import RequestContext

SESSION_HEADER = b"mcp-session-id"
VERSION_WITH_BATCHES = "2025-03-26"
BATCH_MESSAGES = 100


class Meta(Struct, rename="camel"):
    progress_token: int | str | None = None


class Elicitation(Struct):
    url: Raw = Raw(b"null")


class Capabilities(Struct):
    elicitation: Elicitation | None = None


class Params(Struct, rename="camel"):
    request_id: int | str | None = None
    meta: Meta | None = field(default=None, name="_meta")
    capabilities: Capabilities | None = None


class Envelope(Struct):
    """The parts of a message that are read before the SDK does."""

    id: int | str | None = None
    method: str = ""
    params: Params | None = None

    @property
    def opens_links(self) -> bool:
        elicitation = self.params and self.params.capabilities and self.params.capabilities.elicitation
        return bool(elicitation and bytes(elicitation.url) != b"null")


def envelope_of(message: bytes) -> Envelope:
    try:
        return msgspec.json.decode(message, type=Envelope)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return Envelope()  # The SDK words the refusal.


def batch_in(scope: Scope, body: bytes) -> list[bytes] | None:
    """The messages of a batch. Anything else, and a batch in a later protocol, is for the SDK to judge."""
    if header(scope, b"mcp-protocol-version") not in ("", VERSION_WITH_BATCHES):
        return None
    try:
        return [bytes(message) for message in msgspec.json.decode(body, type=list[Raw])] or None
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


class InProgress:
    """This process's requests, by what a `notifications/cancelled` knows them by."""

    def __init__(self) -> None:
        self._contexts: dict[Hashable, list[RequestContext]] = {}

    @contextmanager
    def handling(self, scope: Scope, context: RequestContext, message: Envelope) -> Iterator[None]:
        """Keeps a request open to cancellation during the block, or acts on a cancellation."""
        client = context.principal.id, scope["path"], header(scope, SESSION_HEADER)
        if message.id is None:
            if message.method == "notifications/cancelled" and message.params:
                named = self._contexts.get((client, message.params.request_id), [])
                # Clients that share a key and send no session may use the same ids.
                if len(named) == 1:
                    named[0].leave()
            yield
            return
        contexts = self._contexts.setdefault((client, message.id), [])
        contexts.append(context)
        try:
            yield
        finally:
            contexts.remove(context)
            if not contexts:
                del self._contexts[client, message.id]


def with_body(body: bytes, receive: Receive) -> Any:
    """Gives a body that was already read, and then whatever else comes."""
    unread = [{"type": "http.request", "body": body, "more_body": False}]

    async def receive_again() -> Any:
        return unread.pop() if unread else await receive()

    return receive_again


async def answer_batch(app: ASGIApp, members: list[tuple[Scope, bytes]], receive: Receive, send: Send) -> None:
    """Handles the messages in order. Each answer is sent as it comes, so that only one is in memory."""
    out: Any = send
    separator = b"["
    for member in members:
        start, *rest = await _answer(app, *member, receive)
        if member is members[0] and (start["status"] > 400 or not _is_json(start)):
            # The request's method or headers are at fault, and not one message.
            for event in (start, *rest):
                await out(event)
            return
        if answer := b"".join(event.get("body", b"") for event in rest):
            if separator == b"[":
                await out(_start(200))
            await out({"type": "http.response.body", "body": separator + answer, "more_body": True})
            separator = b","
    if separator == b"[":
        await out(_start(202))
    await out({"type": "http.response.body", "body": b"" if separator == b"[" else b"]"})


async def _answer(app: ASGIApp, scope: Scope, message: bytes, receive: Receive) -> list[Any]:
    events: list[Any] = []

    async def collect(event: Any) -> None:
        events.append(event)

    await app(scope, with_body(message, receive), collect)
    return events


def _is_json(start: Any) -> bool:
    return start["status"] == 202 or header(start, b"content-type").startswith("application/json")


def _start(status: int) -> dict[str, Any]:
    return {"type": "http.response.start", "status": status, "headers": [(b"content-type", b"application/json")]}
