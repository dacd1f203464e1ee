"""The work that a process does between requests."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

from app.admin.publishing import refresh_those_due
from app.errors import BridgeError
from app.service import Service
from app.storage import audit, replies
from app.wire import now

log = logging.getLogger(__name__)


@asynccontextmanager
async def chores(service: Service) -> AsyncIterator[None]:
    stopping = asyncio.Event()
    # The audit is never cancelled in the middle of a write, which would record its batch twice.
    flushing = asyncio.create_task(_repeat(1, service.audit.flush, stopping))
    others = [
        asyncio.create_task(_repeat(1, service.finder.index_when_quiet, stopping)),
        asyncio.create_task(_repeat(1, lambda: refresh_those_due(service), stopping)),
        asyncio.create_task(_repeat(60, lambda: _remove_expired(service), stopping)),
    ]
    try:
        yield
    finally:
        stopping.set()
        for task in others:
            task.cancel()
        await asyncio.wait([flushing, *others])


async def _repeat(seconds: float, chore: Callable[[], Awaitable[None]], stopping: asyncio.Event) -> None:
    while not stopping.is_set():
        try:
            await chore()
        except BridgeError:
            pass  # The database is away, which is already in the log.
        except Exception:
            log.exception("A background task failed, and will run again.")
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), seconds)


async def _remove_expired(service: Service) -> None:
    await service.database.write(replies.remove_expired)
    await service.database.write(audit.remove_before, now() - timedelta(days=service.settings.audit_days))
