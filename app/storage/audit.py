"""The record of calls and admin changes."""

from datetime import MAXYEAR, MINYEAR, datetime
from typing import Annotated, Literal

from msgspec import Meta, structs
from sqlalchemy import Connection, delete, insert, or_, select

from app.core.wire import Input, Output, Text
from app.storage.tables import audit

Tool = Annotated[Text, Meta(description="Such as `/apis/meteo` or `DELETE /admin/specs`, with all that is below it.")]

Entrance = Literal["http", "mcp", "admin"]

REMOVED_AT_ONCE = 10_000


class Record(Output, gc=False):
    at: datetime
    request_id: str
    key_id: str
    owner: str
    entrance: str
    tool: str
    """A tree path, or the method and path of an admin request."""
    outcome: str
    """`ok`, `dry_run`, `mock`, `cancelled` or an error code."""
    duration_ms: float
    upstream_status: int | None = None
    subject: str | None = None
    arguments: str | None = None
    call_id: str | None = None
    parent_id: str | None = None
    """The `call_id` of the call that made this one."""
    reason: str | None = None
    """The error's, where that says more than `outcome`."""


class Filter(Input):
    key_id: Text | None = None
    entrance: Entrance | None = None
    tool: Tool | None = None
    outcome: Annotated[Text, Meta(description="`ok`, `dry_run`, `mock`, `cancelled` or an error code.")] | None = None
    request_id: Text | None = None
    parent_id: Annotated[Text, Meta(description="The `callId` of the call that made them.")] | None = None
    since: Annotated[datetime, Meta(tz=True)] | None = None

    def __post_init__(self) -> None:
        if self.since and not MINYEAR < self.since.year < MAXYEAR:
            raise ValueError("`since` is out of range")


def add(connection: Connection, records: list[Record]) -> None:
    connection.execute(insert(audit), [structs.asdict(record) for record in records])


def newest_first(connection: Connection, wanted: Filter, before: int | None, limit: int) -> list[tuple[int, Record]]:
    """Records with their numbers, from just below `before`."""
    query = select(audit.c.id, *audit.c[Record.__struct_fields__]).order_by(audit.c.id.desc()).limit(limit)
    for name in ("key_id", "entrance", "outcome", "request_id", "parent_id"):
        if value := getattr(wanted, name):
            query = query.where(audit.c[name] == value)
    if wanted.tool:
        method, _, path = wanted.tool.rpartition(" ")
        start = f"{method.upper()} /{path.strip('/').lower()}".strip().rstrip("/")
        query = query.where(or_(audit.c.tool == start, audit.c.tool.startswith(f"{start}/", autoescape=True)))
    if wanted.since:
        query = query.where(audit.c.at >= wanted.since)
    if before is not None:
        query = query.where(audit.c.id < before)
    return [(row[0], Record(*row[1:])) for row in connection.execute(query)]


def remove_some_before(connection: Connection, limit: datetime) -> bool:
    """Whether there may be more. A backlog goes in parts, since on SQLite every other write waits meanwhile."""
    some = select(audit.c.id).where(audit.c.at < limit).limit(REMOVED_AT_ONCE)
    return connection.execute(delete(audit).where(audit.c.id.in_(some))).rowcount == REMOVED_AT_ONCE
