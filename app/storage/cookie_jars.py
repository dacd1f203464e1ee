"""The cookies kept for each spec and caller. They arrive here already encrypted."""

from collections.abc import Callable

from sqlalchemy import ColumnElement, Connection, delete, select, update

from app.core.wire import now
from app.storage.races import insert_new
from app.storage.tables import cookie_jars


def get(connection: Connection, spec_id: str, caller: str) -> str | None:
    ciphertext: str | None = connection.scalar(select(cookie_jars.c.ciphertext).where(_jar(spec_id, caller)))
    return ciphertext


def change(connection: Connection, spec_id: str, caller: str, changed: Callable[[str | None], str]) -> None:
    """Changes of one jar wait for each other, so none is lost. Nothing is kept for a spec that was just deleted."""
    # Raising the version first takes the row's lock.
    lock = update(cookie_jars).where(_jar(spec_id, caller)).values(version=cookie_jars.c.version + 1, updated_at=now())
    if not connection.execute(lock).rowcount:
        row = {"spec_id": spec_id, "caller": caller, "version": 1, "ciphertext": changed(None), "updated_at": now()}
        if insert_new(connection, cookie_jars, **row) or not connection.execute(lock).rowcount:
            return
    ciphertext = changed(get(connection, spec_id, caller))
    connection.execute(update(cookie_jars).where(_jar(spec_id, caller)).values(ciphertext=ciphertext))


def clear(connection: Connection, spec_id: str) -> None:
    connection.execute(delete(cookie_jars).where(cookie_jars.c.spec_id == spec_id))


def remove_all_of(connection: Connection, caller: str) -> None:
    connection.execute(delete(cookie_jars).where(cookie_jars.c.caller == caller))


def _jar(spec_id: str, caller: str) -> ColumnElement[bool]:
    return (cookie_jars.c.spec_id == spec_id) & (cookie_jars.c.caller == caller)
