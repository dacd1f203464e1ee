"""Collects a record of each call and admin change, and writes them in batches, off the callers' path."""

import asyncio
import logging

from app import metrics
from app.storage import audit
from app.storage.audit import Record
from app.storage.database import Database

MAX_WAITING = 100_000
ROUTINE = ("ok", "dry_run", "mock")
AREAS = ("apis", "catalog", "system")

log = logging.getLogger(__name__)


class AuditLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: list[Record] = []
        self._turn = asyncio.Lock()

    def add(self, record: Record) -> None:
        if len(self._waiting) < MAX_WAITING:
            self._waiting.append(record)
        else:
            metrics.lost_records.inc()
        top = record.tool[1:].partition("/")[0]
        metrics.calls.labels(record.entrance, top if top in AREAS else "other", record.outcome).observe(
            record.duration_ms / 1000
        )
        level = logging.DEBUG if record.outcome in ROUTINE and record.entrance != "admin" else logging.INFO
        if log.isEnabledFor(level):
            shown = ("request_id", "key_id", "entrance", "tool", "outcome", "upstream_status", "duration_ms")
            log.log(level, "call", extra={"fields": {name: getattr(record, name) for name in shown}})

    async def flush(self) -> None:
        """Records stay waiting if the database is away."""
        async with self._turn:
            if batch := self._waiting[:]:
                await self._database.write(audit.add, batch)
                del self._waiting[: len(batch)]
