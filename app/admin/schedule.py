"""Refreshing the collections that have an interval."""

import asyncio
import logging
from datetime import timedelta

from app.admin.publishing import Conditions, Publisher
from app.catalog.catalog import Catalog
from app.core.errors import BridgeError
from app.core.wire import now
from app.state.audit import AuditLog
from app.storage import specs
from app.storage.audit import Record
from app.storage.database import Database
from app.storage.specs import Collection
from app.upstream.net.addresses import origins_of

AT_ONCE = 32
AT_ONCE_FROM_A_SERVER = 4

log = logging.getLogger(__name__)


class Schedule:
    """Refreshes run side by side, and one server has only a share of them, so one that hangs delays no other."""

    def __init__(self, database: Database, catalog: Catalog, publisher: Publisher, audit: AuditLog) -> None:
        self._database = database
        self._catalog = catalog
        self._publisher = publisher
        self._audit = audit
        self._running: dict[asyncio.Task[None], Collection] = {}

    async def start_those_due(self) -> None:
        scheduled = [each for each in self._catalog.collections.values() if each.origin and each.settings.refresh]
        states = await self._database.read(specs.refresh_states) if scheduled else {}
        for collection in sorted((c for c in scheduled if c.id in states), key=lambda c: states[c.id].checked_at):
            due = now() - timedelta(seconds=collection.settings.refresh or 0)
            is_due = states[collection.id].checked_at <= due and self._has_room(collection)
            if is_due and await self._database.write(specs.claim_refresh, collection.id, due, now()):
                task = asyncio.create_task(self._refresh(collection))
                self._running[task] = collection
                task.add_done_callback(self._running.pop)

    async def close(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _has_room(self, collection: Collection) -> bool:
        running = self._running.values()
        if len(running) >= AT_ONCE or any(each.id == collection.id for each in running):
            return False
        return sum(_server(each) == _server(collection) for each in running) < AT_ONCE_FROM_A_SERVER

    async def _refresh(self, collection: Collection) -> None:
        started, outcome = now(), "ok"
        try:
            report = await self._publisher.refresh(collection, "schedule", Conditions())
            if report.revision == collection.revision:
                return
        except BridgeError as error:
            outcome = error.body.code
        except Exception:
            outcome = "internal"
            log.exception("A scheduled refresh failed, and will run again.")
        action = f"POST /admin/specs/{collection.domain}/{collection.slug}/refresh"
        milliseconds = (now() - started) / timedelta(milliseconds=1)
        self._audit.add(Record(started, "", "", "schedule", "admin", action, outcome, milliseconds))


def _server(collection: Collection) -> list[str]:
    return origins_of(collection.source_url or "")
