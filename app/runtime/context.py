"""One request by one principal, whichever entrance it came through."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from app.core.errors import BridgeError
from app.core.principal import Principal
from app.state.allowances import Allowance
from app.state.audit import CANCELLED

Identify = Callable[[], Awaitable[Principal]]


class RequestContext:
    def __init__(self, principal: Principal, request_id: str, allowance: Allowance, identify: Identify) -> None:
        self.principal = principal
        self.request_id = request_id
        self.allowance = allowance
        self.work_seconds = 0.0
        """The time that its heavy work has taken so far."""
        self.on_progress: Callable[[str], None] | None = None
        """Is told how a long call is going, if its caller asked for that."""
        self.address: Callable[[], str] = str
        """Gives the service's address for links, which is empty if it has none."""
        self.approval: str | None = None
        """Stands in for `~approval`, where the entrance repeats a held call for its client."""
        self._identify = identify
        self._has_left = False
        self._waits: list[asyncio.Timeout] = []
        self._parts: list[RequestContext] = []

    def part(self) -> "RequestContext":
        """For one message of a batch, which can be cancelled alone and also ends with the whole."""
        part = RequestContext(self.principal, self.request_id, self.allowance, self._identify)
        part._has_left, part.address = self._has_left, self.address
        self._parts.append(part)
        return part

    async def confirm(self) -> None:
        """Identifies the caller again, so that a long request ends with its key and follows its present rights."""
        self.principal = await self._identify()

    def leave(self) -> None:
        """Says that the caller has hung up or cancelled."""
        self._has_left = True
        for part in self._parts:
            part.leave()
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(0)

    @asynccontextmanager
    async def while_wanted(self) -> AsyncIterator[None]:
        """Ends the block when the caller leaves. Changes to the database stay outside it, so they always finish."""
        if self._has_left:
            raise cancelled()
        try:
            async with asyncio.timeout(None) as wait:
                self._waits.append(wait)
                try:
                    yield
                finally:
                    self._waits.remove(wait)
        except TimeoutError:
            if wait.expired():
                raise cancelled() from None
            raise

    async def hold(self, size: int) -> None:
        """Counts bytes that the request keeps in memory, and waits while its caller has too many."""
        await self.allowance.hold(size)


def cancelled() -> BridgeError:
    message = "The caller left, so the call was stopped. A request that was already sent may have taken effect."
    return BridgeError("unavailable", message, reason=CANCELLED, status=499)
