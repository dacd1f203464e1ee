"""Inserting thousands of rows, without the work that SQLAlchemy and PostgreSQL do for each."""

from typing import Any

import msgspec
from sqlalchemy import JSON, Connection, LargeBinary, Table, exc


def insert_many(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """Each row has every column, and those are all text, JSON or bytes."""
    if not rows:
        return
    columns = [(column.name, isinstance(column.type, JSON)) for column in table.c]
    values = [
        tuple([msgspec.json.encode(row[name]).decode() if is_json else row[name] for name, is_json in columns])
        for row in rows
    ]
    names = ", ".join(f'"{name}"' for name, _ in columns)
    target = f"{table.name} ({names})"
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})", values)
        return
    statement, driver_error = f"COPY {target} FROM STDIN (FORMAT BINARY)", connection.dialect.loaded_dbapi.Error
    cursor: Any = connection.connection.cursor()
    try:
        with cursor, cursor.copy(statement) as copy:
            # In this format, JSON is sent as text is.
            copy.set_types(["bytea" if isinstance(column.type, LargeBinary) else "text" for column in table.c])
            for row in values:
                copy.write_row(row)
    except driver_error as error:
        raise exc.DBAPIError.instance(statement, None, error, driver_error) from error
