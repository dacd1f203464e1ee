"""Queued operations. Each change locks its row, so replicas cannot both make it."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Select, delete, func, insert, or_, select, update

from app.core.devices import UNFINISHED, Operation, State
from app.core.wire import now
from app.storage.tables import mounts, operations
from ingest.model import Effect

KEPT = timedelta(days=7)


class Queued(Struct, kw_only=True):
    """An operation, with what decides who may see, claim and complete it."""

    operation: Operation
    path: str
    """The command, as the device spells it."""
    effect: Effect
    original_name: str
    principal: str
    is_by_key: bool = False
    call_id: str | None
    device_holder: str
    """The key that had registered the device. No other may claim it."""
    fingerprint: str
    lease_id: str | None = None
    journal: str | None = None
    """What every claim so far has named, if they all named the same."""


def lock_device(connection: Connection, path: str) -> bool:
    """Makes additions to one Mailbox take turns. False if the device is no longer mounted."""
    return connection.scalar(select(mounts.c.path).where(mounts.c.path == path).with_for_update()) is not None


def add(connection: Connection, queued: Queued, arguments: bytes, repeat_key: str | None) -> None:
    operation = queued.operation
    row = {"id": operation.operation_id, "device_id": operation.device_id, "device_holder": queued.device_holder}
    row |= {"owner": operation.caller.owner}
    connection.execute(insert(operations).values(**row, **_changing(queued), repeat_key=repeat_key, content=arguments))


def save(connection: Connection, queued: Queued, ending: bytes | None = None) -> None:
    """Stores a change. `ending` takes the place of the arguments, which a finished operation has no use for."""
    values = _changing(queued) | ({} if ending is None else {"content": ending})
    connection.execute(update(operations).where(operations.c.id == queued.operation.operation_id).values(values))


def find(connection: Connection, operation_id: str, *, lock: bool = False) -> Queued | None:
    query = select(operations.c.record).where(operations.c.id == operation_id)
    return _first(connection, query.with_for_update() if lock else query)


def repeated(connection: Connection, repeat_key: str) -> Queued | None:
    return _first(connection, select(operations.c.record).where(operations.c.repeat_key == repeat_key))


def content(connection: Connection, queued: Queued) -> bytes:
    """Gives an operation's arguments until it is completed, and then its result or error."""
    found: bytes = connection.scalars(
        select(operations.c.content).where(operations.c.id == queued.operation.operation_id)
    ).one()
    return found


def next_for(
    connection: Connection, device_id: str, holder: str, besides: Collection[str] = (), *, lock: bool = False
) -> Queued | None:
    """Finds the oldest operation that can be claimed, leaving out those for the mounts at some paths."""
    is_its = (operations.c.device_id == device_id) & (operations.c.device_holder == holder)
    query = select(operations.c.record).where(is_its, _is_claimable()).order_by(operations.c.number).limit(1)
    if besides:
        query = query.where(operations.c.record["operation"]["mountPath"].as_string().not_in(besides))
    return _first(connection, query.with_for_update(skip_locked=True) if lock else query)


def with_work(connection: Connection) -> set[tuple[str, str]]:
    """Lists the devices that could claim something now, each with the key that could."""
    query = select(operations.c.device_id, operations.c.device_holder).where(_is_claimable()).distinct()
    return {(row.device_id, row.device_holder) for row in connection.execute(query)}


def pending(connection: Connection, device_id: str | None = None) -> dict[str, int]:
    """Counts the unfinished operations of each device that has any."""
    query = select(operations.c.device_id, func.count()).where(_is_pending()).group_by(operations.c.device_id)
    rows = connection.execute(query.where(operations.c.device_id == device_id) if device_id else query)
    return {row[0]: row[1] for row in rows}


def newest_first(
    connection: Connection, device_id: str | None, owner: str | None, states: Sequence[State], before: int, most: int
) -> list[tuple[int, Queued]]:
    """Gives each with its number. A `before` of 0 starts at the newest."""
    column = operations.c
    wanted = [column.device_id == device_id] if device_id else []
    wanted += [column.owner == owner] if owner else []
    wanted += [column.number < before] if before else []
    wanted += [or_(*map(_is_in, states))] if states else []
    query = select(column.number, column.record).where(*wanted).order_by(column.number.desc()).limit(most)
    return [(row.number, _as_it_stands(row.record)) for row in connection.execute(query)]


def remove_expired(connection: Connection) -> None:
    connection.execute(delete(operations).where(operations.c.ends_at < now() - KEPT))


def remove_ended_beyond(connection: Connection, most: int) -> None:
    """Keeps the operations that ended last, for each owner and device, so that nobody can push out another's."""
    column = operations.c
    rank = func.row_number().over(partition_by=[column.device_id, column.owner], order_by=column.ends_at.desc())
    ended = select(column.number, rank.label("rank")).where(~_is_pending()).subquery()
    connection.execute(delete(operations).where(column.number.in_(select(ended.c.number).where(ended.c.rank > most))))


def _changing(queued: Queued) -> dict[str, Any]:
    operation = queued.operation
    ends_at = operation.terminal_at or operation.expires_at
    return {"state": operation.state, "lease_until": operation.lease_until, "ends_at": ends_at, "record": queued}


def _is_pending() -> ColumnElement[bool]:
    return operations.c.state.in_(UNFINISHED) & (operations.c.ends_at > now())


def _is_claimable() -> ColumnElement[bool]:
    return _is_pending() & (operations.c.lease_until.is_(None) | (operations.c.lease_until <= now()))


def _is_in(state: State) -> ColumnElement[bool]:
    if state == "expired":
        return operations.c.state.in_(UNFINISHED) & (operations.c.ends_at <= now())
    return (operations.c.state == state) & _is_pending() if state in UNFINISHED else operations.c.state == state


def _first(connection: Connection, query: Select[Any]) -> Queued | None:
    record = connection.scalar(query)
    return None if record is None else _as_it_stands(record)


def _as_it_stands(record: object) -> Queued:
    """Reads a record, as expired if its time is over. That is never written, so no replica need be running then."""
    queued = msgspec.convert(record, Queued)
    operation = queued.operation
    if operation.state in UNFINISHED and operation.expires_at <= now():
        operation.state, operation.lease_until = "expired", None
        operation.updated_at = operation.terminal_at = operation.expires_at
        operation.execution_may_have_occurred = operation.attempt > 0
    return queued
