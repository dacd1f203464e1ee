"""Tells a caller how a long call is going, at a pace that suits a client."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from time import monotonic

from app.core import background
from app.runtime.context import RequestContext

SHORTEST_GAP = 0.2
# A client that hears nothing for long gives the call up.
LONGEST_GAP = 5


@asynccontextmanager
async def reporting(context: RequestContext, tell: Callable[[float, str], Awaitable[None]]) -> AsyncIterator[None]:
    """Calls `tell` with the seconds so far and the latest news, once the request has had any."""
    started, news, latest = monotonic(), asyncio.Event(), ""
    telling: asyncio.Task[None] | None = None

    async def keep_telling() -> None:
        while True:
            news.clear()
            await tell(round(monotonic() - started, 3), latest)
            await asyncio.sleep(SHORTEST_GAP)
            await background.pause(LONGEST_GAP, until=news)

    def note(message: str) -> None:
        nonlocal latest, telling
        latest, telling = message, telling or asyncio.create_task(keep_telling())
        news.set()

    context.on_progress = note
    try:
        yield
    finally:
        context.on_progress = None
        if telling:
            telling.cancel()
            await asyncio.gather(telling, return_exceptions=True)
