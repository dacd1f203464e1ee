"""Answers with server-sent events: a tool's stream relayed live, or an MCP call's progress."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from app.core.errors import BridgeError
from app.mcp.messages import Id, Json, progress
from app.runtime.call import Event, Listener
from app.runtime.context import RequestContext
from app.runtime.jobs.streams import Events
from app.runtime.progress import reporting
from app.runtime.shaping import Result, passed_headers
from app.upstream.events import SSE
from app.upstream.messages import Reply
from app.web.asgi import Receive, Scope, Send
from app.web.http import error_of, json_reply

ERROR_EVENT = "specbridge-error"
# Proxies close a connection that is silent for long.
KEEP_ALIVE_SECONDS = 15


class EventWriter:
    def __init__(self, send: Send) -> None:
        self._send: Any = send
        self.has_started = False

    async def open(self, headers: dict[str, str]) -> None:
        if not self.has_started:
            self.has_started = True
            fixed = {"content-type": SSE, "cache-control": "no-store", "x-accel-buffering": "no"}
            pairs = [(name.encode(), value.encode("latin-1")) for name, value in (headers | fixed).items()]
            await self._send({"type": "http.response.start", "status": 200, "headers": pairs})

    async def start(self, head: Reply) -> None:
        await self.open(passed_headers(head))

    async def event(self, event: Event) -> None:
        """Writes text as its lines and other data as one line of JSON, so that neither can begin another field."""
        data = bytes(event.data)
        text = msgspec.json.decode(data).encode() if data.startswith(b'"') else msgspec.json.format(data, indent=-1)
        fields = [f"{name}: {value}\n".encode() for name, value in (("event", event.event), ("id", event.id)) if value]
        lines = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\n", b"\ndata: ")
        await self.write(b"".join([*fields, b"data: ", lines, b"\n\n"]))

    async def value(self, value: Any, name: str | None = None) -> None:
        await self.event(Event(event=name, data=msgspec.Raw(msgspec.json.encode(value))))

    async def write(self, content: bytes, *, is_last: bool = False) -> None:
        await self._send({"type": "http.response.body", "body": content, "more_body": not is_last})


async def relay(call: Callable[[Listener], Awaitable[Result]], scope: Scope, receive: Receive, send: Send) -> None:
    """Relays a call's events as they come. A result that is no stream is one event."""
    writer = EventWriter(send)

    async def keep_alive() -> None:
        while True:
            await asyncio.sleep(KEEP_ALIVE_SECONDS)
            if writer.has_started:
                await writer.write(b":\n\n")

    alive, ending = asyncio.create_task(keep_alive()), b""
    try:
        result = await call(writer)
        if writer.has_started:
            outcome = msgspec.json.decode(result.value, type=Events)
            ending = f": stopped by {outcome.stopped_by}\n\n".encode() if outcome.stopped_by else b""
            if outcome.error:
                await writer.value(outcome.error, ERROR_EVENT)
        else:
            await writer.open(result.headers)
            await writer.value(result.value)
    except Exception as cause:
        error: BridgeError = error_of(cause, scope)
        if not writer.has_started:
            await json_reply(error.body, error.status, error.headers)(scope, receive, send)
            return
        await writer.value(error.body, ERROR_EVENT)
    finally:
        alive.cancel()
    await writer.write(ending, is_last=True)


async def with_progress(
    context: RequestContext, token: Id, answer: Callable[[], Awaitable[Json]], send: Send
) -> Json | None:
    """Answers an MCP request. If there is progress to tell first, the answer is sent after it, and not returned."""
    writer = EventWriter(send)

    async def tell(seconds: float, news: str) -> None:
        await writer.open({})
        await writer.value(progress(token, seconds, news), "message")

    async with reporting(context, tell):
        answered = await answer()
    if not writer.has_started:
        return answered
    await writer.write(b"event: message\ndata: %b\n\n" % msgspec.json.encode(answered), is_last=True)
    return None
