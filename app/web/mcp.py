"""`~mcp`: stateless Streamable HTTP."""

import asyncio
import re
import secrets
from contextlib import AbstractAsyncContextManager, ExitStack, nullcontext
from functools import partial
from importlib import import_module
from typing import Any, Literal, cast

import msgspec
from litestar.types import ASGIApp, Receive, Scope, Send
from msgspec.structs import replace

from app.core.errors import BridgeError, invalid
from app.core.packing import LIGHT_VALUES, is_light, is_packed
from app.core.wire import Input, convert
from app.mcp.offer import Client, Mode
from app.runtime.arguments import INLINE_BYTES
from app.runtime.authentication import header
from app.runtime.context import RequestContext
from app.runtime.service import Service
from app.upstream.events import SSE
from app.web.events import with_progress
from app.web.http import AnyRequest, read_arguments
from app.web.mcp_messages import (
    BATCH_MESSAGES,
    SESSION_HEADER,
    InProgress,
    answer_batch,
    batch_in,
    envelope_of,
    with_body,
)
from app.web.origins import Origins

CLIENT = "mcp_client"
OPENS_LINKS = "-links"
ARRAY = re.compile(rb"\s*+\[")


class McpQuery(Input):
    tools: Mode = "auto"
    schemas: Literal["plain", "strict"] = "plain"
    set: str | None = None


class McpEntrance:
    """The SDK takes a second and 40 MB to import, so a process loads it when its first MCP client comes."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._settings = service.settings
        self._origins = Origins(self._settings.allow_origins)
        self._in_progress = InProgress()
        self._transport: ASGIApp | None = None
        self._wanted, self._ready = asyncio.Event(), asyncio.Event()

    async def __aenter__(self) -> None:
        self._running = asyncio.create_task(self._run())

    async def __aexit__(self, *_: object) -> None:
        self._running.cancel()
        await asyncio.wait([self._running])

    async def entrance(self, request: AnyRequest, context: RequestContext, path: list[str]) -> ASGIApp:
        try:
            client, body = await self._admit(request, context, path)
        except BridgeError:
            # It never reaches the pipeline, which records every other call.
            route = "/".join(["", *path, "~mcp"])
            with self._service.audit.recording(context.principal, context.request_id, "mcp", route):
                raise
        self._wanted.set()
        await self._ready.wait()
        if self._transport is None:
            raise RuntimeError("The MCP SDK did not load.") from self._running.exception()
        if isinstance(body, list):
            return partial(self._answer_batch, self._transport, client, body)
        return partial(self._answer, self._transport, client, body)

    async def _admit(
        self, request: AnyRequest, context: RequestContext, path: list[str]
    ) -> tuple[Client, bytes | list[bytes]]:
        """Reads the message or batch here, so that one over a limit is refused in our words."""
        place = await self._service.mounts.find(context.principal, path)
        self._origins.check(request.scope)
        given = request.query_params
        query = convert({name: given[name] for name in McpQuery.__struct_fields__ if name in given}, McpQuery)
        client = Client(context, place, query.tools, query.schemas == "strict")
        if query.set is not None:
            if query.tools != "auto":
                raise invalid("Give either `set` or `tools`. A set can name the catalog's tools, as `catalog/search`.")
            client.tool_set = self._service.tool_sets.named(query.set)
        client.opens_links = header(request.scope, SESSION_HEADER).endswith(OPENS_LINKS)
        body = await read_arguments(request, self._settings)
        is_large = len(body) > INLINE_BYTES or not is_light(body)
        if not ARRAY.match(body):
            return client, await self._without_arguments(client, body) if is_large else body
        if is_large or len(batch := batch_in(request.scope, body) or []) > BATCH_MESSAGES:
            limits = f"at most {BATCH_MESSAGES} messages, {INLINE_BYTES} bytes and {LIGHT_VALUES} values"
            raise invalid(f"A batch holds {limits}. Nothing was done. Send its messages one by one.", "batch_too_large")
        return client, batch or body

    async def _answer(
        self, transport: ASGIApp, client: Client, body: bytes, scope: Scope, receive: Receive, send: Send
    ) -> None:
        envelope = envelope_of(body)
        scope["state"][CLIENT] = client
        send = _with_session(send, envelope.opens_links) if envelope.method == "initialize" else send
        token = envelope.params.meta.progress_token if envelope.params and envelope.params.meta else None
        answer = partial(transport, scope, with_body(body, receive))
        with self._in_progress.handling(scope, client.context, envelope):
            if token is not None and SSE in header(scope, b"accept"):
                await with_progress(client.context, token, answer, send)
            else:
                await answer(send)

    async def _answer_batch(
        self, transport: ASGIApp, client: Client, messages: list[bytes], scope: Scope, receive: Receive, send: Send
    ) -> None:
        members = []
        with ExitStack() as in_progress:
            for message in messages:
                part = replace(client, context=client.context.part())
                in_progress.enter_context(self._in_progress.handling(scope, part.context, envelope_of(message)))
                members.append((cast("Scope", {**scope, "state": {CLIENT: part}}), message))
            await answer_batch(transport, members, receive, send)

    async def _without_arguments(self, client: Client, body: bytes) -> bytes:
        """Takes a large call's arguments out of its message, since the SDK would parse them on the event loop."""
        message = await self._service.decoder.decode(client.context, body, levels_around=2)
        params = message.get("params")
        if isinstance(params, dict) and isinstance(params.get("arguments"), dict):
            client.arguments = params.pop("arguments")
        if is_packed(message):
            raise invalid("This message is too large. Only the values of a tool's arguments may be.", "too_many_names")
        return msgspec.json.encode(message)

    async def _run(self) -> None:
        await self._wanted.wait()
        try:
            await asyncio.to_thread(import_module, "app.mcp.server")
            from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

            from app.mcp.server import create_server

            manager = StreamableHTTPSessionManager(
                create_server(self._service, _client_of),
                stateless=True,
                json_response=True,
                max_request_body_size=self._settings.max_argument_bytes,
            )
            async with manager.run():
                self._transport = cast("ASGIApp", manager.handle_request)
                self._ready.set()
                await asyncio.Event().wait()
        finally:
            self._ready.set()


def _client_of(message: Any) -> AbstractAsyncContextManager[Client]:
    return nullcontext(message.request.scope["state"][CLIENT])


def _with_session(send: Send, opens_links: bool) -> Send:
    """Nothing is kept of a session. Its id tells apart clients that share a key, and says if one opens links."""
    session = secrets.token_hex(16) + OPENS_LINKS * opens_links

    async def send_marked(event: Any) -> None:
        if event["type"] == "http.response.start" and event["status"] == 200:
            event["headers"] = [*event["headers"], (SESSION_HEADER, session.encode())]
        await send(event)

    return send_marked
