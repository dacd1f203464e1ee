"""ASGI's types, and the little of its protocol that is spoken here without Litestar."""

import traceback
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any

from msgspec import Struct

if TYPE_CHECKING:
    from litestar.types import ASGIApp, Receive, Scope, Send
else:
    ASGIApp = Receive = Scope = Send = Any

__all__ = ["ASGIApp", "Receive", "Scope", "Send", "Whole", "run_lifespan"]


class Whole(Struct):
    """A reply whose body is at hand."""

    status: int
    headers: Iterable[tuple[bytes, bytes]] = ()
    body: bytes = b""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        out: Any = send
        length = [] if self.status == 204 else [(b"content-length", b"%d" % len(self.body))]
        await out({"type": "http.response.start", "status": self.status, "headers": [*self.headers, *length]})
        await out({"type": "http.response.body", "body": self.body})


async def run_lifespan(running: AbstractAsyncContextManager[None], receive: Receive, send: Send) -> None:
    """Enters `running` when the server starts, and leaves it when the server stops."""
    out: Any = send
    stage = "startup"
    await receive()
    try:
        async with running:
            await out({"type": "lifespan.startup.complete"})
            stage = "shutdown"
            await receive()
    except BaseException:
        await out({"type": f"lifespan.{stage}.failed", "message": traceback.format_exc()})
        raise
    await out({"type": "lifespan.shutdown.complete"})
