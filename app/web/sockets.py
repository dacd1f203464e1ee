"""WebSockets, which only devices use. Nothing that they need is loaded before the first one comes."""

from asyncio import Protocol
from typing import Any

from litestar.enums import ScopeType
from litestar.types import ASGIApp, Receive, Scope, Send

from app.runtime.service import Service
from app.settings import Settings

PING_SECONDS = 30
PONG_SECONDS = 60
# What a frame may add around a value that is itself within the limit.
FRAME_OVERHEAD = 4096


def with_sockets(app: ASGIApp, service: Service) -> ASGIApp:
    """Takes sockets past Litestar, which would keep a connection object and its middleware's frames for each."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != ScopeType.WEBSOCKET:
            return await app(scope, receive, send)
        from app.web.device_socket import serve_device

        return await serve_device(service, scope, receive, send)

    return route


def uvicorn_options(settings: Settings) -> dict[str, Any]:
    return {
        "ws": _protocol,
        "ws_max_size": settings.max_reply_bytes + FRAME_OVERHEAD,
        "ws_ping_interval": PING_SECONDS,
        "ws_ping_timeout": PONG_SECONDS,
        # A compressor's buffers would be most of what an idle device costs.
        "ws_per_message_deflate": False,
    }


def _protocol(**parts: Any) -> Protocol:
    from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

    return WebSocketsSansIOProtocol(**parts)
