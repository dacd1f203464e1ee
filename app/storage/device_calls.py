"""Live calls on their way between the replica that was asked and the one that holds the device's socket."""

from datetime import datetime
from typing import Literal

from msgspec import Struct
from sqlalchemy import Connection, delete, insert, select, update

from app.core.wire import now
from app.storage.tables import device_calls as calls

Stage = Literal["waiting", "taken", "answered", "unsent", "lost"]


class Passing(Struct):
    id: str
    origin: str
    replica: str
    session: str
    stage: Stage


def add(connection: Connection, call: Passing, frame: str, expires_at: datetime) -> None:
    row = {name: getattr(call, name) for name in Passing.__struct_fields__}
    connection.execute(insert(calls).values(**row, content=frame.encode(), expires_at=expires_at))


def of_replica(connection: Connection, replica: str) -> list[Passing]:
    """Lists the calls that a replica is to pass on, and those that it waits for."""
    is_its = (calls.c.replica == replica) | (calls.c.origin == replica)
    query = select(*calls.c[Passing.__struct_fields__]).where(is_its, calls.c.expires_at > now())
    return [Passing(*row) for row in connection.execute(query)]


def take(connection: Connection, call_id: str) -> str | None:
    """Gives a call's frame, unless it was withdrawn. Of `take` and `withdraw`, only one can succeed."""
    taking = update(calls).where(calls.c.id == call_id, calls.c.stage == "waiting").values(stage="taken")
    frame: bytes | None = connection.scalar(taking.returning(calls.c.content))
    return frame.decode() if frame else None


def withdraw(connection: Connection, call_id: str) -> bool:
    return connection.execute(delete(calls).where(calls.c.id == call_id, calls.c.stage == "waiting")).rowcount == 1


def end(connection: Connection, call_id: str, stage: Stage, answer: bytes) -> None:
    connection.execute(update(calls).where(calls.c.id == call_id).values(stage=stage, content=answer))


def answer_of(connection: Connection, call_id: str) -> bytes | None:
    found: bytes | None = connection.scalar(select(calls.c.content).where(calls.c.id == call_id))
    return found


def remove(connection: Connection, call_id: str) -> None:
    connection.execute(delete(calls).where(calls.c.id == call_id))


def remove_expired(connection: Connection) -> None:
    connection.execute(delete(calls).where(calls.c.expires_at < now()))
