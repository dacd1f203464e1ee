"""The server's options for WebSockets, which only devices use. Its part for them is loaded when the first one comes."""

from asyncio import Protocol
from typing import Any

from app.settings import Settings

PING_SECONDS = 30
PONG_SECONDS = 60
# What a frame may add around a value that is itself within the limit.
FRAME_OVERHEAD = 4096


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
