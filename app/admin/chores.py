"""The work that a process does between requests."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

from app.core import heap
from app.core.collector import Collector
from app.core.errors import BridgeError
from app.core.on_demand import OnDemand
from app.core.wire import now
from app.runtime.service import Service
from app.storage import accounts, approvals, audit, clients, grants, mailbox, replies
from app.storage.database import Database

if TYPE_CHECKING:
    from app.admin.parts import Admin

QUIET_SECONDS = 2

log = logging.getLogger(__name__)


def admin_on_demand(service: Service) -> OnDemand["Admin"]:
    """A replica that only serves agents never needs these parts, or the document readers that they import."""

    def make() -> "Admin":
        from app.admin.parts import Admin

        return Admin(service)

    return OnDemand(make)


@asynccontextmanager
async def chores(service: Service, admin: OnDemand["Admin"], collector: Collector | None = None) -> AsyncIterator[None]:
    async def refresh_documents() -> None:
        await service.feed.keep_up()
        if admin.made or any(each.settings.refresh for each in service.catalog.collections.values()):
            await (await admin.get()).schedule.start_those_due()

    async def return_freed_memory() -> None:
        if collector:
            collector.collect_if_due(is_quiet=service.allowances.quiet_seconds > QUIET_SECONDS)
        await asyncio.to_thread(heap.trim)

    index = partial(service.ingest_jobs.between_large_reads, service.indexer.index_in_good_time)
    tasks = [
        asyncio.create_task(_repeat(1, service.audit.flush)),
        asyncio.create_task(_repeat(1, index)),
        asyncio.create_task(_repeat(0.5, service.meaning.keep_up)),
        asyncio.create_task(_repeat(1, service.webhook.tell_news)),
        asyncio.create_task(_repeat(3, return_freed_memory)),
        asyncio.create_task(_repeat(1, refresh_documents)),
        asyncio.create_task(_repeat(1, service.registry.keep_up)),
        asyncio.create_task(_repeat(3, service.registry.tidy)),
        asyncio.create_task(_repeat(1, service.switchboard.keep_up)),
        asyncio.create_task(_repeat(min(60, service.settings.device_offline_seconds), service.switchboard.tidy)),
        asyncio.create_task(_repeat(60, lambda: _remove_expired(service.database, service.settings.audit_days))),
        asyncio.create_task(_repeat(1, lambda: service.blobs.remove_expired(wait=10))),
    ]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        if admin.made:
            await admin.made.schedule.close()


async def _repeat(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await chore()
        except BridgeError:
            pass  # The database or the disk failed, which is already in the log.
        except Exception:
            log.exception("A background task failed, and will run again.")
        await asyncio.sleep(seconds)


async def _remove_expired(database: Database, audit_days: float) -> None:
    for stored in (replies, grants, clients, accounts, approvals, mailbox):
        await database.write(stored.remove_expired)
    limit = now() - timedelta(days=audit_days)
    while await database.write(audit.remove_some_before, limit):
        pass
