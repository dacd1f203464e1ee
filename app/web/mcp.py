"""`~mcp`: stateless Streamable HTTP."""

import asyncio
from importlib import import_module
from typing import Any, cast

from litestar.types import ASGIApp, Receive, ReceiveMessage, Scope, Send

from app.core.errors import BridgeError
from app.core.wire import Input, convert
from app.mcp.offer import ClientScope, Mode
from app.runtime.context import RequestContext
from app.settings import Settings
from app.tree.places import Place
from app.web.http import AnyRequest, header, read_body

AUDIENCE = "audience"


class McpQuery(Input):
    tools: Mode = "auto"


class McpEntrance:
    """The SDK takes a second and 40 MB to import, so a process loads it when its first MCP client comes."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._origins = {origin.strip().rstrip("/") for origin in settings.allow_origins.split(",")}
        self._transport: ASGIApp | None = None
        self._wanted, self._ready = asyncio.Event(), asyncio.Event()

    async def __aenter__(self) -> None:
        self._running = asyncio.create_task(self._run())

    async def __aexit__(self, *_: object) -> None:
        self._running.cancel()
        await asyncio.wait([self._running])

    async def entrance(self, request: AnyRequest, context: RequestContext, place: Place) -> ASGIApp:
        self._check_origin(request.scope)
        mode = convert({"tools": request.query_params.get("tools", "auto")}, McpQuery).tools
        request.scope["state"][AUDIENCE] = ClientScope(context, place, mode)
        body = await read_body(request, "The size of the arguments", "max_argument_bytes")
        self._wanted.set()
        await self._ready.wait()
        if self._transport is None:
            raise RuntimeError("The MCP SDK did not load.") from self._running.exception()
        return _with_body(self._transport, body)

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
                create_server(_audience_of),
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


async def _audience_of(message: Any) -> ClientScope:
    return cast("ClientScope", message.request.scope["state"][AUDIENCE])


def _with_body(app: ASGIApp, body: bytes) -> ASGIApp:
    """The body was read here, so that one over the limit is refused in our words."""

    async def replaying(scope: Scope, receive: Receive, send: Send) -> None:
        unread: list[ReceiveMessage] = [{"type": "http.request", "body": body, "more_body": False}]

        async def receive_again() -> ReceiveMessage:
            return unread.pop() if unread else await receive()

        await app(scope, cast("Receive", receive_again), send)

    return replaying
