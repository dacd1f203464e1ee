"""Collects a record of each call and admin change, and writes them in batches, off the callers' path."""

import asyncio
import itertools
import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from time import perf_counter
from typing import TYPE_CHECKING

from app.core import metrics, tracing
from app.core.errors import BridgeError
from app.core.principal import Principal
from app.core.wire import now
from app.storage import audit
from app.storage.audit import ROUTINE, Entrance, Record
from app.storage.database import Database

if TYPE_CHECKING:
    from app.core.spans import Tracer

UNTRACED = nullcontext()
MAX_WAITING = 100_000
BATCH = 1_000
RECORDED_TEXT = 300
CANCELLED = "cancelled"
AREAS = ("apis", "catalog", "system")

log = logging.getLogger(__name__)


class AuditLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: list[Record] = []
        self._turn = asyncio.Lock()
        self._prefix = secrets.token_hex(6)
        self._numbers = itertools.count(1)

    @contextmanager
    def recording(self, principal: Principal, request_id: str, entrance: Entrance, tool: str) -> Iterator[Record]:
        """Times the block and records how it ended. The block adds to the record what only it knows."""
        call_id = f"{self._prefix}-{next(self._numbers):x}"
        record = Record(now(), request_id, principal.holder, principal.owner, entrance, tool, "ok", 0, call_id=call_id)
        record.person, record.client = principal.person, principal.client
        started = perf_counter()
        with _traced(tracing.tracer, record) if tracing.tracer else UNTRACED:
            try:
                yield record
            except BaseException as error:
                note_failure(record, error)
                raise
            finally:
                record.duration_ms = round((perf_counter() - started) * 1000, 2)
                record.tool = _storable(record.tool)
                record.subject = record.subject and _storable(record.subject)
                self.add(record)

    def add(self, record: Record, *, quietly: bool = False) -> None:
        """Keeps a record. With `quietly`, it is logged only at the debug level."""
        if len(self._waiting) < MAX_WAITING:
            self._waiting.append(record)
        else:
            metrics.lost_records.inc()
        metrics.calls_of(record.entrance, _area(record), record.outcome).observe(record.duration_ms / 1000)
        level = logging.DEBUG if quietly or (record.outcome in ROUTINE and record.entrance != "admin") else logging.INFO
        if log.isEnabledFor(level):
            shown = ("request_id", "key_id", "entrance", "tool", "outcome", "upstream_status", "duration_ms")
            log.log(level, "call", extra={"fields": {name: getattr(record, name) for name in shown}})

    async def flush(self) -> None:
        """Writes the waiting records. They stay waiting if the database is away."""
        # A write goes on in its thread when its caller is cancelled, and its records must then not be written again.
        await asyncio.shield(self._flush())

    async def close(self) -> None:
        await self.flush()
        if self._waiting:
            log.error("%d audit records are lost, because the database is away at shutdown.", len(self._waiting))

    async def _flush(self) -> None:
        async with self._turn:
            left = len(self._waiting)
            with suppress(BridgeError):
                for start in range(0, left, BATCH):
                    await self._write_oldest(min(BATCH, left - start))

    async def _write_oldest(self, count: int) -> None:
        """Halves a batch that the database rejects, until the record at fault stands alone and can be dropped."""
        try:
            await self._database.write(audit.add, self._waiting[:count])
        except BridgeError:
            raise
        except Exception:
            if count > 1:
                await self._write_oldest(count // 2)
                await self._write_oldest(count - count // 2)
                return
            metrics.lost_records.inc()
            fields = {"request_id": self._waiting[0].request_id}
            log.exception("The database rejects an audit record, which is dropped.", extra={"fields": fields})
        del self._waiting[:count]


def note_failure(record: Record, error: BaseException) -> None:
    if isinstance(error, BridgeError):
        code, reason = error.body.code, error.body.reason
        record.outcome = CANCELLED if reason == CANCELLED else code
        record.reason = None if reason == record.outcome else reason
    else:
        record.outcome = CANCELLED if isinstance(error, asyncio.CancelledError) else "internal"


@contextmanager
def _traced(tracer: "Tracer", record: Record) -> Iterator[None]:
    """Gives a call a span, with those parts of its record that its caller did not write."""
    with tracer.call() as span:
        try:
            yield
        finally:
            # A path that led nowhere may be any text.
            tool = None if record.reason == "absent_or_hidden" else record.tool
            span.update_name(tool or "unknown tool")
            facts = {"tool": tool, "entrance": record.entrance, "outcome": record.outcome, "key_id": record.key_id}
            facts |= {"request_id": record.request_id, "call_id": record.call_id}
            failure = None if record.outcome in ROUTINE else record.reason or record.outcome
            tracer.describe(span, {f"specbridge.{name}": value for name, value in facts.items()}, failure)


def _storable(text: str) -> str:
    """Cuts a caller's text short, and drops the NUL that PostgreSQL would refuse."""
    return text[:RECORDED_TEXT].replace("\0", "")


def _area(record: Record) -> str:
    if record.entrance == "admin":
        return "admin"
    top = record.tool[1:].partition("/")[0]
    return top if top in AREAS else "other"
