"""Writes that another replica may make at the same moment."""

from typing import Any

from sqlalchemy import Connection, Table, exc, insert


def insert_new(connection: Connection, table: Table, **row: Any) -> bool:
    """False if a constraint refuses the row, as when its key is taken. The transaction can go on."""
    try:
        with connection.begin_nested():
            connection.execute(insert(table).values(row))
    except exc.IntegrityError:
        return False
    return True
