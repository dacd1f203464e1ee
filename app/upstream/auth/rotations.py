"""Refresh tokens that work only once: one replica spends one at a time, and its successor is never lost."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress

from app.core.errors import BridgeError
from app.upstream.auth.secrets import Secret, SecretReader, read_secret

RotationHandler = Callable[[str, str], Awaitable[None]]
"""Stores a secret's new value, given its name and that value."""
SecretLease = Callable[[str], AbstractAsyncContextManager[None]]
"""Keeps other replicas from renewing the named secret, and brings this one's copy of it up to date."""

_RETRY_SECONDS = 0.5
_PATIENCE_SECONDS = 3

logger = logging.getLogger(__name__)


class _Chain:
    """The rotations of one secret."""

    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self.lease: AsyncExitStack | None = None
        self.unstored: str | None = None
        self.outdated: set[str] = set()
        """The values that `unstored` succeeds. Any other stored value is an admin's, and wins."""
        self.retrying: asyncio.Task[None] | None = None


class Rotations:
    def __init__(self, secrets: SecretReader, store: RotationHandler | None, lease: SecretLease | None) -> None:
        self._secrets = secrets
        self._store = store
        self._lease = lease
        self._chains: defaultdict[str, _Chain] = defaultdict(_Chain)

    def newest(self, name: str) -> Secret:
        """The stored secret, or its successor while that could not be stored."""
        stored, chain = self._secrets(name), self._chains.get(name)
        value = chain.unstored if chain and stored in chain.outdated else stored
        return read_secret(lambda _: value, name)

    @asynccontextmanager
    async def turn(self, name: str, deadline: float) -> AsyncIterator[Secret]:
        """Waits until nobody else is renewing the secret, and gives its newest value."""
        chain = self._chains[name]
        async with chain.lock:
            if self._lease and not chain.unstored:
                lease = AsyncExitStack()
                # A database that cannot be written gives no lease. Calls go on, and the rotation is stored later.
                with suppress(BridgeError):
                    async with asyncio.timeout_at(deadline):
                        await lease.enter_async_context(self._lease(name))
                    chain.lease = lease
            try:
                yield self.newest(name)
            finally:
                if not await self._settle(name) and chain.retrying is None:
                    logger.warning("The new refresh token of secret %r was not stored. Trying until it is.", name)
                    chain.retrying = asyncio.create_task(self._retry(name))

    def rotate(self, secret: Secret, value: str) -> None:
        """Call it during a turn, at whose end the value is stored."""
        chain = self._chains[secret.name]
        chain.outdated.add(secret.value)
        chain.unstored = value

    async def close(self) -> None:
        for name, chain in list(self._chains.items()):
            async with chain.lock:
                if chain.retrying:
                    chain.retrying.cancel()
                if not await self._settle(name):
                    logger.error("The new refresh token of secret %r is lost. Store a fresh one.", name)
                    await self._release(chain)

    async def _retry(self, name: str) -> None:
        chain = self._chains[name]
        while chain.unstored:
            await asyncio.sleep(_RETRY_SECONDS)
            async with chain.lock:
                await self._settle(name)
        chain.retrying = None

    async def _settle(self, name: str) -> bool:
        """Stores what is unstored, and only then gives up the lease. False if that has to be tried again."""
        chain = self._chains[name]
        if chain.unstored and self._secrets(name) in chain.outdated:
            if self._store is None:
                return True
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    await self._store(name, chain.unstored)
            except Exception:
                # Not logged, since its text might quote the value.
                return False
        chain.unstored, chain.outdated = None, set()
        await self._release(chain)
        return True

    async def _release(self, chain: _Chain) -> None:
        lease, chain.lease = chain.lease, None
        if lease:
            await lease.aclose()
