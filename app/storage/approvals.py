"""Held calls. Each change of status is one conditional update, so replicas cannot both make it."""

from datetime import datetime, timedelta

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from app.core.approvals import Approval, Status
from app.core.wire import now
from app.storage import changes
from app.storage.tables import approvals

KEPT_AFTER_EXPIRY = timedelta(days=1)
OPEN = ("pending", "approved")

_LISTED = (approvals.c.record, approvals.c.status, approvals.c.expires_at)


class Held(Struct, kw_only=True):
    """An approval, with what decides who may see, decide and use it."""

    approval: Approval
    principal: str
    holder: str
    credential: str
    fingerprint: str
    original_name: str
    other_nodes: tuple[str, ...]


def add(connection: Connection, held: Held, request: bytes, most: int, *, notifies: bool) -> Held | None:
    """Gives the open one for the same request if there is one, and None if its holder has `most` open already."""
    changes.begin(connection)
    if same := open_for(connection, held.holder, held.fingerprint):
        return same
    if connection.scalars(select(func.count()).where(approvals.c.holder == held.holder, _is_open())).one() >= most:
        return None
    approval = held.approval
    row = {"id": approval.id, "holder": held.holder, "status": approval.status, "fingerprint": held.fingerprint}
    row |= {"principal": held.principal, "owner": approval.owner}
    times = {"created_at": approval.created_at, "expires_at": approval.expires_at}
    notify_at = approval.created_at if notifies else None
    connection.execute(insert(approvals).values(**row, **times, record=held, request=request, notify_at=notify_at))
    return held


def open_for(connection: Connection, holder: str, fingerprint: str) -> Held | None:
    is_same = (approvals.c.holder == holder) & (approvals.c.fingerprint == fingerprint)
    return next(iter(_held(connection, is_same, _is_open())), None)


def find(connection: Connection, approval_id: str) -> Held | None:
    return next(iter(_held(connection, approvals.c.id == approval_id)), None)


def requests(connection: Connection, approval_ids: list[str], longest: int) -> dict[str, bytes]:
    wanted = approvals.c.id.in_(approval_ids) & (func.length(approvals.c.request) <= longest)
    return {
        row.id: row.request for row in connection.execute(select(approvals.c.id, approvals.c.request).where(wanted))
    }


def newest_first(connection: Connection, owner: str | None, status: Status | None) -> list[Held]:
    wanted = [approvals.c.owner == owner] if owner else []
    if status and status != "expired":
        wanted.append(approvals.c.status == status)
    return [held for held in _held(connection, *wanted) if status in (None, held.approval.status)]


def decide(connection: Connection, held: Held) -> bool:
    decision = {"status": held.approval.status, "record": held, "notify_at": None}
    return _move(connection, held.approval.id, "pending", **decision)


def use(connection: Connection, approval_id: str) -> bool:
    return _move(connection, approval_id, "approved", status="used")


def take_news(connection: Connection, most: int, retry_seconds: float) -> list[Held]:
    """Claims those that the webhook is due to be told of. Each is due again later, unless it is marked as told."""
    taken = []
    for held in _held(connection, _is_due())[-most:]:
        # The wait doubles, since it is the time that has passed so far.
        again = now() + max(now() - held.approval.created_at, timedelta(seconds=retry_seconds))
        claim = update(approvals).where(approvals.c.id == held.approval.id, _is_due()).values(notify_at=again)
        if connection.execute(claim).rowcount:
            taken.append(held)
    return taken


def has_news(connection: Connection) -> bool:
    return connection.scalar(select(approvals.c.id).where(_is_due()).limit(1)) is not None


def mark_told(connection: Connection, approval_id: str) -> None:
    connection.execute(update(approvals).where(approvals.c.id == approval_id).values(notify_at=None))


def expire_all_of(connection: Connection, principal_id: str) -> None:
    theirs = approvals.c.principal == principal_id
    connection.execute(update(approvals).where(_is_open(), theirs).values(expires_at=now()))


def remove_expired(connection: Connection) -> None:
    connection.execute(delete(approvals).where(approvals.c.expires_at < now() - KEPT_AFTER_EXPIRY))


def _move(connection: Connection, approval_id: str, before: Status, **values: object) -> bool:
    wanted = (approvals.c.id == approval_id) & (approvals.c.status == before) & (approvals.c.expires_at > now())
    return connection.execute(update(approvals).where(wanted).values(values)).rowcount == 1


def _is_open() -> ColumnElement[bool]:
    return approvals.c.status.in_(OPEN) & (approvals.c.expires_at > now())


def _is_due() -> ColumnElement[bool]:
    return (approvals.c.notify_at <= now()) & _is_open()


def _held(connection: Connection, *wanted: ColumnElement[bool]) -> list[Held]:
    query = select(*_LISTED).where(*wanted).order_by(approvals.c.created_at.desc())
    return [_as_it_stands(*row) for row in connection.execute(query)]


def _as_it_stands(record: object, status: Status, expires_at: datetime) -> Held:
    held = msgspec.convert(record, Held)
    held.approval.status = "expired" if status in OPEN and expires_at <= now() else status
    held.approval.expires_at = expires_at
    return held
