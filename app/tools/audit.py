"""`system/audit`: who called or changed what."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from app.core.wire import Output, now
from app.state.audit import AuditLog
from app.storage import audit, audit_figures, keys, people
from app.storage.audit import Filter, Record
from app.storage.audit_figures import Figures
from app.storage.database import Database
from app.tools.builtin import Module
from app.tools.paging import Options, Paged, cursor_at, position

MOST_VALUES = 1000

audit_module = Module("system/audit", "The record of calls and admin changes.")


class AuditQuery(Filter):
    opts: Paged | None = None


class AuditPage(Output):
    items: list[Record]
    cursor: str | None = None


class SummaryQuery(Filter):
    periods: Annotated[int, Meta(ge=1, le=100, description="Into how many equal parts to divide the time.")] = 1


class Period(Figures):
    start: datetime


class KeyCount(Output):
    id: str
    owner: str
    calls: int
    revoked: bool = False


class Summary(Figures):
    until: datetime
    periods: list[Period]
    outcomes: dict[str, int]
    specs: dict[str, int]
    keys: list[KeyCount]


@audit_module.tool("list", action="admin")
async def list_records(arguments: AuditQuery, database: Database, log: AuditLog) -> AuditPage:
    """List calls and admin changes, newest first."""
    paging = Options(opts=arguments.opts)
    await log.flush()
    before = position(paging.cursor) or None
    rows = await database.read(audit.newest_first, arguments, before, paging.limit + 1)
    shown = rows[: paging.limit]
    return AuditPage([record for _, record in shown], cursor_at(shown[-1][0]) if len(rows) > len(shown) else None)


@audit_module.tool("summary", action="admin")
async def summarize(arguments: SummaryQuery, database: Database, log: AuditLog) -> Summary:
    """Count the records that match, with their errors and latency: in all, over time, and by outcome, spec and key."""
    await log.flush()
    # Records keep coming, and the figures must agree with each other.
    until = arguments.until = arguments.until or now()
    since = min(arguments.since or await database.read(audit_figures.earliest, arguments) or until, until)
    starts = [since + (until - since) / arguments.periods * number for number in range(arguments.periods)]
    periods = await database.read(audit_figures.by_period, arguments, starts)
    total = periods[0] if len(periods) == 1 else await database.read(audit_figures.in_all, arguments)
    stored = {key.id: key.owner for key in await database.read(keys.every)}
    stored |= {person.id: person.name for person in await database.read(people.every)}
    return Summary(
        **asdict(total),
        until=until,
        periods=[Period(**asdict(figures), start=start) for figures, start in zip(periods, starts, strict=True)],
        outcomes=dict((await database.read(audit_figures.by_outcome, arguments)).most_common()),
        specs=dict((await database.read(audit_figures.by_spec, arguments)).most_common(MOST_VALUES)),
        keys=[
            KeyCount(key_id, stored.get(key_id, owner), calls, revoked=key_id not in stored)
            for key_id, owner, calls in (await database.read(audit_figures.by_key, arguments))[:MOST_VALUES]
        ],
    )
