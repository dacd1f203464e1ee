"""`~mcp`: stateless Streamable HTTP."""

import asyncio
from contextlib import AbstractAsyncContextManager, nullcontext
from importlib import import_module
from typing import Any, Literal, cast

import msgspec
from litestar.types import ASGIApp, Receive, ReceiveMessage, Scope, Send

from app.core.errors import BridgeError, invalid
from app.core.packing import is_light, is_packed
from app.core.wire import Input, convert
from app.mcp.offer import Client, Mode
from app.runtime.arguments import INLINE_BYTES
from app.runtime.authentication import header
from app.runtime.context import RequestContext
from app.runtime.places import Place
from app.runtime.service import Service
from app.web.http import AnyRequest, read_arguments

CLIENT = "mcp_client"


class McpQuery(Input):
    tools: Mode = "auto"
    schemas: Literal["plain", "strict"] = "plain"


class McpEntrance:
    """The SDK takes a second and 40 MB to import, so a process loads it when its first MCP client comes."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._settings = service.settings
        self._origins = {origin.strip().rstrip("/") for origin in self._settings.allow_origins.split(",")}
        self._transport: ASGIApp | None = None
        self._wanted, self._ready = asyncio.Event(), asyncio.Event()

    async def __aenter__(self) -> None:
        self._running = asyncio.create_task(self._run())

    async def __aexit__(self, *_: object) -> None:
        self._running.cancel()
        await asyncio.wait([self._running])

    async def entrance(self, request: AnyRequest, context: RequestContext, place: Place) -> ASGIApp:
        self._check_origin(request.scope)
        given = request.query_params
        query = convert({name: given[name] for name in McpQuery.__struct_fields__ if name in given}, McpQuery)
        client = request.scope["state"][CLIENT] = Client(context, place, query.tools, query.schemas == "strict")
        body = await read_arguments(request, self._settings)
        if len(body) > INLINE_BYTES or not is_light(body):
            body = await self._without_arguments(client, body)
        self._wanted.set()
        await self._ready.wait()
        if self._transport is None:
            raise RuntimeError("The MCP SDK did not load.") from self._running.exception()
        return _with_body(self._transport, body)

    async def _without_arguments(self, client: Client, body: bytes) -> bytes:
        """Takes a large call's arguments out of its message, since the SDK would parse them on the event loop."""
        message = await self._service.decoder.decode(client.context, body, levels_around=2)
        params = message.get("params")
        if isinstance(params, dict) and isinstance(params.get("arguments"), dict):
            client.arguments = params.pop("arguments")
        if is_packed(message):
            raise invalid("This message is too large. Only the values of a tool's arguments may be.", "too_many_names")
        return msgspec.json.encode(message)

    def _check_origin(self, scope: Scope) -> None:
        origin = header(scope, b"origin")
        if origin and origin not in self._origins and origin.partition("://")[2] != header(scope, b"host"):
            message = "A page of another origin may not use MCP here. To let it, add it to SPECBRIDGE_ALLOW_ORIGINS."
            raise BridgeError("permission_denied", message)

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


def _with_body(app: ASGIApp, body: bytes) -> ASGIApp:
    """The body was read here, so that one over the limit is refused in our words."""

    async def replaying(scope: Scope, receive: Receive, send: Send) -> None:
        unread: list[ReceiveMessage] = [{"type": "http.request", "body": body, "more_body": False}]

        async def receive_again() -> ReceiveMessage:
            return unread.pop() if unread else await receive()

        await app(scope, cast("Receive", receive_again), send)

    return replaying
