"""Keeps a process's caches in step with the database, which other workers and replicas also write."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Concatenate

from sqlalchemy import Connection

from app.core.errors import BridgeError
from app.storage import changes
from app.storage.database import Arguments, Database, Result, unavailable

MAX_STALE_SECONDS = 0.1
PATIENCE_SECONDS = 4

Listener = Callable[[list[str] | None], Awaitable[None]]
"""Told which subjects changed, or None if any may have."""


class ChangeFeed:
    """No request is answered from a cache that was last checked over `MAX_STALE_SECONDS` ago.

    Requests do the checking, so that a process which cannot reach the database refuses instead of trusting a key
    that may have been revoked.
    """

    def __init__(self, database: Database, *, has_siblings: bool) -> None:
        self.sequence = -1
        self._database = database
        self._has_siblings = has_siblings
        self._listeners: list[tuple[changes.Kind, Listener]] = []
        self._checked_at = -math.inf
        self._check: asyncio.Task[BridgeError | None] | None = None

    def listen(self, kind: changes.Kind, listener: Listener) -> None:
        self._listeners.append((kind, listener))

    async def keep_up(self) -> None:
        oldest = monotonic() - MAX_STALE_SECONDS
        if self._checked_at < oldest:
            try:
                async with asyncio.timeout(PATIENCE_SECONDS):
                    await self.catch_up(oldest)
            except TimeoutError:
                raise unavailable(f"no answer in {PATIENCE_SECONDS} s") from None

    async def write(
        self, query: Callable[Concatenate[Connection, Arguments], Result], *args: Arguments.args, **kw: Arguments.kwargs
    ) -> Result:
        """Makes a change, and returns once every worker that shares this port would answer by it."""
        result = await self._database.write(query, *args, **kw)
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await self.catch_up(monotonic())
        except (BridgeError, TimeoutError):
            # The change has taken effect, so its caller must not be told to repeat it. The next request checks again.
            self._checked_at = -math.inf
        if self._has_siblings:
            await asyncio.sleep(MAX_STALE_SECONDS)
        return result

    async def catch_up(self, to_time: float) -> None:
        """Callers share one check and its failure. It outlives those who give up, so a slow reload still ends."""
        while self._checked_at < to_time:
            if self._check is None or self._check.done():
                self._check = asyncio.create_task(self._apply_changes())
            if failure := await asyncio.shield(self._check):
                raise failure.with_traceback(None)

    async def _apply_changes(self) -> BridgeError | None:
        started = monotonic()
        try:
            sequence, changed = await self._database.read(changes.since, self.sequence)
            # A sequence that went back means a restored backup.
            from_scratch = not 0 <= self.sequence <= sequence
            for kind, listener in self._listeners:
                if from_scratch or kind in changed:
                    await listener(None if from_scratch else changed[kind])
        except BridgeError as failure:
            return failure
        self.sequence, self._checked_at = sequence, started
        return None
