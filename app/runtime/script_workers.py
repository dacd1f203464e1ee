"""The processes that scripts run in, and each principal's share of them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from weakref import WeakValueDictionary

from app.core.children import ChildPool, Loan
from app.core.errors import BridgeError, over_limit
from app.core.principal import Principal
from app.settings import Settings

# A model takes a while to write its next script.
IDLE_SECONDS = 60
LONGEST_WAIT = 20
# A worker holds a script's values as Python's, which are larger than the sandbox's, and as JSON.
WORKER_BYTES_PER_SCRIPT_BYTE = 4
WORKER_OWN_BYTES = 256 * 1024 * 1024


class ScriptWorkers:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        memory = WORKER_OWN_BYTES + WORKER_BYTES_PER_SCRIPT_BYTE * settings.script_bytes
        self._pool = ChildPool(settings.script_workers, idle_seconds=IDLE_SECONDS, memory_limit=memory)
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def one_for(self, principal: Principal) -> AsyncIterator[Loan]:
        """Waits a while for a worker. A principal's further scripts wait behind its own, and not before others'."""
        share = self._shares.setdefault(principal.share, asyncio.Semaphore(self._settings.caller_scripts))
        async with AsyncExitStack() as held:
            scarce = "this caller's scripts", "caller_scripts"
            try:
                async with asyncio.timeout(LONGEST_WAIT):
                    await held.enter_async_context(share)
                    scarce = "scripts", "script_workers"
                    worker = await held.enter_async_context(self._pool.borrow())
            except TimeoutError:
                raise self._busy(*scarce) from None
            yield worker

    def close(self) -> None:
        self._pool.close()

    def _busy(self, what: str, setting: str) -> BridgeError:
        limit = getattr(self._settings, setting)
        return BridgeError(
            "rate_limited",
            f"{over_limit(f'The number of {what} in progress', setting, limit)} Nothing was run. Wait for one to end.",
            reason="too_many_scripts",
            details={"setting": f"SPECBRIDGE_{setting.upper()}", "limit": limit},
            retryable=True,
            headers={"retry-after": "5"},
        )
