"""Bounds what one principal has in the process at a time, so that no caller can crowd the others out."""

import asyncio

from app.core.errors import BridgeError, over_limit
from app.settings import Settings

# Up to this many requests start at once. Beyond it, a caller's requests start one to a turn of the event loop.
UNPACED_REQUESTS = 4
# A body or reply below this size is not counted, so ordinary calls never wait behind large ones.
UNCOUNTED_BYTES = 128 * 1024


class _Share:
    def __init__(self) -> None:
        self.requests = 0
        self.held: dict[Allowance, int] = {}
        """Bytes by request, the oldest first."""
        self.starting = asyncio.Lock()
        self.freed = asyncio.Event()


class Allowances:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.shares: dict[str, _Share] = {}

    def for_request(self, caller: str) -> "Allowance":
        return Allowance(self, caller)


class Allowance:
    """One request's part of its caller's share. Entering it admits the request, or refuses it."""

    def __init__(self, allowances: Allowances, caller: str) -> None:
        self._settings, self._shares = allowances.settings, allowances.shares
        self._caller = caller
        self._bytes = 0

    async def __aenter__(self) -> "Allowance":
        share = self._share = self._shares.get(self._caller) or self._shares.setdefault(self._caller, _Share())
        if share.requests >= self._settings.caller_requests:
            raise _too_many(self._settings.caller_requests)
        share.requests += 1
        if share.requests > UNPACED_REQUESTS:
            try:
                async with share.starting:
                    await asyncio.sleep(0)
            except BaseException:
                await self.__aexit__()
                raise
        return self

    async def __aexit__(self, *_: object) -> None:
        share = self._share
        share.requests -= 1
        if share.held.pop(self, None) is not None:
            share.freed.set()
        if not share.requests:
            del self._shares[self._caller]

    async def hold(self, size: int) -> None:
        """Counts bytes that the request keeps until it ends, and waits while its caller has too many.

        The oldest request never waits, so they cannot all wait for each other.
        """
        self._bytes += size
        if self._bytes <= UNCOUNTED_BYTES:
            return
        held, freed = self._share.held, self._share.freed
        held.setdefault(self, 0)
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
