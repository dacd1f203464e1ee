"""Tool sets, by name."""

import msgspec
from sqlalchemy import Connection, delete, insert, select

from app.core.tool_sets import ToolSet
from app.storage import changes, managed
from app.storage.tables import tool_sets


def every(connection: Connection) -> dict[str, ToolSet]:
    stored = msgspec.convert(connection.scalars(select(tool_sets.c.record)).all(), list[ToolSet])
    return {each.name: each for each in sorted(stored, key=lambda each: each.name)}


def put(connection: Connection, tool_set: ToolSet) -> None:
    _remove(connection, tool_set.name)
    connection.execute(insert(tool_sets).values(name=tool_set.name, record=tool_set))


def remove(connection: Connection, name: str) -> bool:
    was_there = _remove(connection, name)
    managed.forget(connection, "toolset", name)
    return was_there


def _remove(connection: Connection, name: str) -> bool:
    changes.begin(connection)
    changes.mark(connection, "tool_sets")
    return connection.execute(delete(tool_sets).where(tool_sets.c.name == name)).rowcount == 1
