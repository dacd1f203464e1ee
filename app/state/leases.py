"""Work that only one replica may do at a time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from secrets import token_hex

from app.core.errors import BridgeError
from app.storage import leases
from app.storage.database import Database

LEASE_SECONDS = 10
_POLL_SECONDS = 0.1


class Leases:
    def __init__(self, database: Database, seconds: float = LEASE_SECONDS) -> None:
        """`seconds` is how long a lease outlives a holder that has crashed. Replicas' clocks must differ by less."""
        self._database = database
        self._seconds = seconds

    @asynccontextmanager
    async def hold(self, name: str) -> AsyncIterator[None]:
        """Waits for the lease, and renews it until the block ends. Raises if the database cannot be written."""
        holder = token_hex(8)
        while not await self._database.write(leases.take, name, holder, self._seconds):
            await asyncio.sleep(_POLL_SECONDS)
        async with self._keeping(name, holder):
            yield

    @asynccontextmanager
    async def hold_if_free(self, name: str) -> AsyncIterator[bool]:
        """Like `hold`, but tells whether it got the lease instead of waiting for it."""
        holder = token_hex(8)
        is_taken = await self._database.write(leases.take, name, holder, self._seconds)
        async with self._keeping(name, holder) if is_taken else nullcontext():
            yield is_taken

    @asynccontextmanager
    async def _keeping(self, name: str, holder: str) -> AsyncIterator[None]:
        renewing = asyncio.create_task(self._renew(name, holder))
        try:
            yield
        finally:
            renewing.cancel()
            # If this fails, the lease runs out by itself.
            with suppress(BridgeError):
                await self._database.write(leases.release, name, holder)

    async def _renew(self, name: str, holder: str) -> None:
        while True:
            await asyncio.sleep(self._seconds / 3)
            with suppress(BridgeError):
                await self._database.write(leases.take, name, holder, self._seconds)
