"""`system/audit`: who called or changed what."""

from app.core.wire import Output
from app.state.audit import AuditLog
from app.storage import audit
from app.storage.audit import Filter, Record
from app.storage.database import Database
from app.tools.builtin import Module
from app.tools.paging import Options, Paged, cursor_at, position

audit_module = Module("system/audit", "The record of calls and admin changes.")


class AuditQuery(Filter):
    opts: Paged | None = None


class AuditPage(Output):
    items: list[Record]
    cursor: str | None = None


@audit_module.tool("list", action="admin")
async def list_records(arguments: AuditQuery, database: Database, log: AuditLog) -> AuditPage:
    """List calls and admin changes, newest first."""
    paging = Options(opts=arguments.opts)
    await log.flush()
    before = position(paging.cursor) or None
    rows = await database.read(audit.newest_first, arguments, before, paging.limit + 1)
    shown = rows[: paging.limit]
    return AuditPage([record for _, record in shown], cursor_at(shown[-1][0]) if len(rows) > len(shown) else None)
