"""Pages of a list, and the cursors between them."""

import re
from collections.abc import Sequence
from typing import Annotated, TypeVar

from msgspec import Meta

from app.core.errors import invalid
from app.core.wire import Input

Item = TypeVar("Item")

Limit = Annotated[int, Meta(ge=1)]

SYSTEM_PAGE = 50
SYSTEM_PAGE_MOST = 200


class Paged(Input, kw_only=True):
    limit: Limit | None = None
    cursor: str | None = None


class Options(Input):
    """tool-bridge's way to ask for a page."""

    opts: Paged | None = None

    @property
    def limit(self) -> int:
        return min((self.opts and self.opts.limit) or SYSTEM_PAGE, SYSTEM_PAGE_MOST)

    @property
    def cursor(self) -> str | None:
        return self.opts.cursor if self.opts else None


def cursor_at(number: int) -> str:
    return f"c{number:x}"


def position(cursor: str | None) -> int:
    if not cursor:
        return 0
    if not re.fullmatch("c[0-9a-f]{1,12}", cursor):
        raise invalid("`cursor` must be the one that the previous page gave. Leave it out to start again.")
    return int(cursor[1:], 16)


def page(items: Sequence[Item], limit: int | None, cursor: str | None) -> tuple[list[Item], str | None]:
    """Gives a page, and the cursor of the next. No limit means all the rest."""
    start = position(cursor)
    end = start + limit if limit else len(items)
    return list(items[start:end]), cursor_at(end) if end < len(items) else None
