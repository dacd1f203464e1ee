"""The record of calls and admin changes."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, structs
from sqlalchemy import Connection, delete, insert, or_, select

from app.storage.tables import audit
from app.wire import Input, Output, Text


class Record(Output, gc=False):
    at: datetime
    request_id: str
    key_id: str
    owner: str
    entrance: str
    tool: str
    """A tree path, or the method and path of an admin request."""
    outcome: str
    """`ok`, `dry_run`, `mock` or an error code."""
    duration_ms: float
    upstream_status: int | None = None
    subject: str | None = None
    arguments: str | None = None


class Filter(Input):
    key_id: Text | None = None
    tool: Annotated[Text, Meta(description="A tree path such as `/apis/meteo`, for all that is below it.")] | None = (
        None
    )
    outcome: Annotated[Text, Meta(description="`ok`, `dry_run`, `mock` or an error code.")] | None = None
    request_id: Text | None = None
    since: Annotated[datetime, Meta(tz=True)] | None = None


def add(connection: Connection, records: list[Record]) -> None:
    connection.execute(insert(audit), [structs.asdict(record) for record in records])


def newest_first(connection: Connection, wanted: Filter, before: int | None, limit: int) -> list[tuple[int, Record]]:
    """Records with their numbers, from just below `before`."""
    query = select(audit.c.id, *audit.c[Record.__struct_fields__]).order_by(audit.c.id.desc()).limit(limit)
    for name in ("key_id", "outcome", "request_id"):
        if value := getattr(wanted, name):
            query = query.where(audit.c[name] == value)
    if wanted.tool:
        path = "/" + wanted.tool.strip("/").lower()
        query = query.where(or_(audit.c.tool == path, audit.c.tool.startswith(f"{path}/", autoescape=True)))
    if wanted.since:
        query = query.where(audit.c.at >= wanted.since)
    if before is not None:
        query = query.where(audit.c.id < before)
    return [(row[0], Record(*row[1:])) for row in connection.execute(query)]


def remove_before(connection: Connection, limit: datetime) -> None:
    connection.execute(delete(audit).where(audit.c.at < limit))
