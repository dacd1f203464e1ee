"""Writes that another replica may make at the same moment."""

from typing import Any

from sqlalchemy import Connection, Table, exc, func, insert, select


def insert_new(connection: Connection, table: Table, **row: Any) -> bool:
    """False if a constraint refuses the row, as when its key is taken. The transaction can go on."""
    try:
        with connection.begin_nested():
            connection.execute(insert(table).values(row))
    except exc.IntegrityError:
        return False
    return True


def take_turn(connection: Connection, lock: int) -> None:
    """Holds a numbered lock until the transaction ends. On SQLite, writers take turns anyway."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(lock)))
