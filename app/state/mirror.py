"""A small table that every process holds whole, and reads again when it changes."""

from collections.abc import Callable
from typing import Generic, TypeVar

from sqlalchemy import Connection

from app.state.change_feed import ChangeFeed
from app.storage import changes
from app.storage.database import Database

Row = TypeVar("Row")


class Mirror(Generic[Row]):
    def __init__(
        self, database: Database, feed: ChangeFeed, kind: changes.Kind, read: Callable[[Connection], dict[str, Row]]
    ) -> None:
        self.rows: dict[str, Row] = {}
        """Replaced and never changed in place, so that a request can go through them across awaits."""
        self._database = database
        self._read = read
        feed.listen(kind, self._reload)

    async def _reload(self, _: list[str] | None) -> None:
        self.rows = await self._database.read(self._read)
