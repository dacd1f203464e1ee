"""The record of calls and admin changes."""

import re
from collections.abc import Iterator
from datetime import MAXYEAR, MINYEAR, datetime
from typing import Annotated, Literal

from msgspec import Meta, structs
from sqlalchemy import ColumnElement, Connection, delete, insert, or_, select

from app.core.wire import Input, Output, Text
from app.storage.tables import audit

Tool = Annotated[Text, Meta(description="Such as `/apis/meteo` or `DELETE /admin/specs`, with all that is below it.")]

Entrance = Literal["http", "mcp", "admin"]
Kind = Literal["call", "change", "lookup"]
Moment = Annotated[datetime, Meta(tz=True)]

REMOVED_AT_ONCE = 10_000
ROUTINE = ("ok", "dry_run", "mock")
SPEC_IN_TOOL = re.compile(r"(?:/apis|[A-Z]+ /admin/specs)/([^/]+)")

FAILED = audit.c.outcome.not_in(ROUTINE)
IN_CATALOG = audit.c.tool.like("/catalog/%")
IN_SYSTEM = audit.c.tool.like("/system/%")
SYSTEM_READ = IN_SYSTEM & or_(*(audit.c.tool.like(f"%/{name}") for name in ("list", "get", "summary")))
CHANGE = (audit.c.entrance == "admin") | (IN_SYSTEM & ~SYSTEM_READ)
# A `~word`, such as `~search`, asks about a path and calls nothing.
CALL = (audit.c.entrance != "admin") & ~IN_CATALOG & ~IN_SYSTEM & ~audit.c.tool.like("%/~%")
# Anyone can send such an id, so it never hides a call of an API, a change or a refusal.
CONSOLE_READ = audit.c.request_id.like("console-%") & (audit.c.outcome == "ok") & (IN_CATALOG | SYSTEM_READ)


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
    person: str | None = None
    """The name of the person whose id is `key_id`."""
    client: str | None = None
    """The name of the OAuth client that acted for the person or the key."""
    approved_by: str | None = None


class Filter(Input):
    key_id: Text | None = None
    entrance: Entrance | None = None
    tool: Tool | None = None
    outcome: Annotated[Text, Meta(description="`ok`, `dry_run`, `mock`, `cancelled` or an error code.")] | None = None
    request_id: Text | None = None
    parent_id: Annotated[Text, Meta(description="The `callId` of the call that made them.")] | None = None
    since: Moment | None = None
    until: Annotated[Moment, Meta(description="Only records from before this time.")] | None = None
    kind: Annotated[Kind, Meta(description="A `call` of an API, an admin `change`, or a `lookup`.")] | None = None
    spec: Annotated[Text, Meta(description="A domain: calls to that spec, and changes to it.")] | None = None
    failed: Annotated[bool, Meta(description="Whether the outcome is other than ok, dry_run and mock.")] | None = None
    console_reads: Annotated[bool, Meta(description="False leaves out what the console read for its pages.")] = True

    def __post_init__(self) -> None:
        for name in ("since", "until"):
            if (moment := getattr(self, name)) and not MINYEAR < moment.year < MAXYEAR:
                raise ValueError(f"`{name}` is out of range")


def add(connection: Connection, records: list[Record]) -> None:
    connection.execute(insert(audit), [structs.asdict(record) for record in records])


def newest_first(connection: Connection, wanted: Filter, before: int | None, limit: int) -> list[tuple[int, Record]]:
    """Records with their numbers, from just below `before`."""
    query = select(audit.c.id, *audit.c[Record.__struct_fields__]).order_by(audit.c.id.desc()).limit(limit)
    query = query.where(*conditions(wanted))
    if before is not None:
        query = query.where(audit.c.id < before)
    return [(row[0], Record(*row[1:])) for row in connection.execute(query)]


def conditions(wanted: Filter) -> Iterator[ColumnElement[bool]]:
    for name in ("key_id", "entrance", "outcome", "request_id", "parent_id"):
        if value := getattr(wanted, name):
            yield audit.c[name] == value
    if wanted.tool:
        method, _, path = wanted.tool.rpartition(" ")
        yield _at_or_below(f"{method.upper()} /{path.strip('/').lower()}".strip().rstrip("/"))
    if wanted.since:
        yield audit.c.at >= wanted.since
    if wanted.until:
        yield audit.c.at < wanted.until
    if wanted.kind:
        yield {"call": CALL, "change": CHANGE, "lookup": ~CALL & ~CHANGE}[wanted.kind]
    if wanted.spec:
        yield _of_spec(wanted.spec.lower())
    if wanted.failed is not None:
        yield FAILED if wanted.failed else ~FAILED
    if not wanted.console_reads:
        yield ~CONSOLE_READ


def spec_of(tool: str, subject: str | None) -> str | None:
    """Gives the domain by which the `spec` filter finds a record."""
    found = SPEC_IN_TOOL.match(tool)
    return found[1] if found else subject and subject.partition("/")[0]


def _of_spec(domain: str) -> ColumnElement[bool]:
    routes = [_at_or_below(f"{method} /admin/specs/{domain}") for method in ("GET", "POST", "PATCH", "DELETE")]
    upload = (audit.c.tool == "POST /admin/specs") & audit.c.subject.startswith(f"{domain}/", autoescape=True)
    return or_(_at_or_below(f"/apis/{domain}"), (audit.c.entrance == "admin") & or_(*routes, upload))


def _at_or_below(start: str) -> ColumnElement[bool]:
    return or_(audit.c.tool == start, audit.c.tool.startswith(f"{start}/", autoescape=True))


def remove_some_before(connection: Connection, limit: datetime) -> bool:
    """Whether there may be more. A backlog goes in parts, since on SQLite every other write waits meanwhile."""
    some = select(audit.c.id).where(audit.c.at < limit).limit(REMOVED_AT_ONCE)
    return connection.execute(delete(audit).where(audit.c.id.in_(some))).rowcount == REMOVED_AT_ONCE
