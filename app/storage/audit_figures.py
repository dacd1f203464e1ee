"""Counts and latencies of audit records. The database works them out, so they cover every record."""

from collections import Counter
from datetime import datetime

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, Integer, case, func, literal, select

from app.core.wire import Output
from app.storage.audit import FAILED, Filter, conditions, spec_of
from app.storage.tables import audit


class Figures(Output):
    calls: int
    errors: int
    median_ms: float
    p95_ms: float


NONE = Figures(0, 0, 0, 0)


def in_all(connection: Connection, wanted: Filter) -> Figures:
    return _figures(connection, wanted, literal(0, Integer)).get(0, NONE)


def by_period(connection: Connection, wanted: Filter, starts: list[datetime]) -> list[Figures]:
    """Gives the figures from each start to the next. The last period has no end."""
    found = _figures(connection, wanted, _period(starts, 0, len(starts)))
    return [found.get(number, NONE) for number in range(len(starts))]


def earliest(connection: Connection, wanted: Filter) -> datetime | None:
    first: datetime | None = connection.scalar(
        select(audit.c.at).where(*conditions(wanted)).order_by(audit.c.at).limit(1)
    )
    return first


# Each of these three sets its own filter aside, so that it also gives the values to which that filter can be changed.


def by_outcome(connection: Connection, wanted: Filter) -> Counter[str]:
    return _counts(connection, replace(wanted, outcome=None, failed=None), audit.c.outcome)


def by_spec(connection: Connection, wanted: Filter) -> Counter[str]:
    # An upload's path names no spec, and its subject does.
    upload = case((audit.c.tool == "POST /admin/specs", audit.c.subject))
    records = select(audit.c.tool, upload.label("upload")).where(*conditions(replace(wanted, spec=None))).subquery()
    counts: Counter[str] = Counter()
    query = select(records.c.tool, records.c.upload, func.count()).group_by(*records.c)
    for tool, subject, count in connection.execute(query):
        if domain := spec_of(tool, subject):
            counts[domain] += count
    return counts


def by_key(connection: Connection, wanted: Filter) -> list[tuple[str, str, int]]:
    """Gives each key's id, an owner that its records name, and their number, the busiest key first."""
    query = select(audit.c.key_id, func.max(audit.c.owner), func.count()).group_by(audit.c.key_id)
    query = query.where(audit.c.key_id != "", *conditions(replace(wanted, key_id=None)))
    rows = connection.execute(query.order_by(func.count().desc(), audit.c.key_id))
    return [(key_id, owner, count) for key_id, owner, count in rows]


def _counts(connection: Connection, wanted: Filter, column: ColumnElement[str]) -> Counter[str]:
    query = select(column, func.count()).where(*conditions(wanted)).group_by(column).order_by(column)
    return Counter(dict(connection.execute(query).all()))


def _period(starts: list[datetime], low: int, high: int) -> ColumnElement[int]:
    """Finds a record's period by bisection, since the two databases share no arithmetic on times."""
    if high - low == 1:
        return literal(low, Integer)
    middle = (low + high) // 2
    return case((audit.c.at < starts[middle], _period(starts, low, middle)), else_=_period(starts, middle, high))


def _figures(connection: Connection, wanted: Filter, group: ColumnElement[int]) -> dict[int, Figures]:
    records = (
        select(group.label("part"), audit.c.duration_ms.label("ms"), case((FAILED, 1), else_=0).label("failed"))
        .where(*conditions(wanted))
        .subquery()
    )
    # Durations are kept to a hundredth of a millisecond, so many are equal, and only the distinct ones are ranked.
    tallies = (
        select(records.c.part, records.c.ms, func.count().label("calls"), func.sum(records.c.failed).label("errors"))
        .group_by(records.c.part, records.c.ms)
        .subquery()
    )
    ranked = select(
        tallies,
        func.sum(tallies.c.calls).over(partition_by=tallies.c.part, order_by=tallies.c.ms).label("so_far"),
        func.sum(tallies.c.calls).over(partition_by=tallies.c.part).label("total"),
    ).subquery()
    percentiles = [func.min(case((ranked.c.so_far * 100 >= ranked.c.total * at, ranked.c.ms))) for at in (50, 95)]
    query = select(ranked.c.part, func.sum(ranked.c.calls), func.sum(ranked.c.errors), *percentiles)
    return {
        part: Figures(int(calls), int(errors), median, slow)
        for part, calls, errors, median, slow in connection.execute(query.group_by(ranked.c.part))
    }
