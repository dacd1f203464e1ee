"""Bounds what one principal has in the process at a time, so that no caller can crowd the others out."""

import asyncio
from time import monotonic

from app.core.errors import BridgeError, over_limit
from app.settings import Settings

# Up to this many requests start at once. Beyond it, a caller's requests start one to a turn of the event loop.
UNPACED_REQUESTS = 4
PAUSE_SECONDS = 0.002
SERVING_SECONDS = 0.05
# A body or reply below this size is not counted, so ordinary calls never wait behind large ones.
UNCOUNTED_BYTES = 128 * 1024


class _Share:
    def __init__(self) -> None:
        self.requests = 0
        self.held: dict[Allowance, int] = {}
        """Bytes by request, the oldest first."""
        self.freed = asyncio.Event()
        self.turns = asyncio.Lock()


class Allowances:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.shares: dict[str, _Share] = {}
        self._last_start = monotonic()
        self._last_light: tuple[str, float] = "", 0

    @property
    def quiet_seconds(self) -> float:
        """How long ago the last request came."""
        return monotonic() - self._last_start

    def for_request(self, caller: str) -> "Allowance":
        self._last_start = monotonic()
        if caller not in self.shares or self.shares[caller].requests < UNPACED_REQUESTS:
            self._last_light = caller, self._last_start
        return Allowance(self, caller)

    def serves_light_caller(self, other_than: str) -> bool:
        """Whether a caller with few requests in progress has just sent one."""
        light, since = self._last_light
        return light != other_than and monotonic() < since + SERVING_SECONDS


class Allowance:
    """One request's part of its caller's share. Entering it admits the request, or refuses it."""

    def __init__(self, allowances: Allowances, caller: str) -> None:
        self._settings, self._shares = allowances.settings, allowances.shares
        self._allowances = allowances
        self._caller = caller
        self._bytes = 0
        self._has_ended = False

    async def __aenter__(self) -> "Allowance":
        share = self._share = self._shares.get(self._caller) or self._shares.setdefault(self._caller, _Share())
        if share.requests >= self._settings.caller_requests:
            await self._next_turn()  # Refusing a flood is work too.
            raise _too_many(self._settings.caller_requests)
        share.requests += 1
        if share.requests > UNPACED_REQUESTS:
            try:
                await self._next_turn()
            except BaseException:
                await self.__aexit__()
                raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self.end()

    def end(self) -> None:
        """A socket, which stays open while nothing is in progress, calls it early."""
        if self._has_ended:
            return
        share, self._has_ended = self._share, True
        share.requests -= 1
        if share.held.pop(self, None) is not None:
            share.freed.set()
        if not share.requests:
            del self._shares[self._caller]

    @property
    def must_give_way(self) -> bool:
        """Whether its caller has many requests in progress while a light one is being served."""
        return self._share.requests > UNPACED_REQUESTS and self._allowances.serves_light_caller(self._caller)

    async def _next_turn(self) -> None:
        """Lets a busy caller take one step to a turn of the event loop."""
        async with self._share.turns:
            await asyncio.sleep(PAUSE_SECONDS if self.must_give_way else 0)

    async def hold(self, size: int) -> None:
        """Counts bytes that the request keeps until it ends, and waits while its caller has too many.

        The oldest request never waits, so they cannot all wait for each other.
        """
        self._bytes += size
        if self._bytes <= UNCOUNTED_BYTES:
            return
        held, freed = self._share.held, self._share.freed
        held.setdefault(self, 0)
        if len(held) > UNPACED_REQUESTS:
            await self._next_turn()
        while (
            next(iter(held)) is not self and sum(held.values()) - held[self] + self._bytes > self._settings.caller_bytes
        ):
            freed.clear()
            await freed.wait()
        held[self] = self._bytes


def _too_many(limit: int) -> BridgeError:
    message = over_limit("The number of this caller's requests in progress", "caller_requests", limit)
    return BridgeError(
        "rate_limited",
        f"{message} Nothing was done. Wait for some to end.",
        reason="too_many_requests",
        details={"setting": "SPECBRIDGE_CALLER_REQUESTS", "limit": limit},
        retryable=True,
        # Closing gives the process its file descriptor back.
        headers={"retry-after": "1", "connection": "close"},
    )
