"""How a list is split into pages, and the names that APIs give to the parts of that."""

import re
from collections.abc import Iterable
from typing import Literal

from app.core.wire import Input, Text

IN_HEADER = "header."

# Each pattern is matched against a whole name as `bare` gives it.
NEXT_URL = re.compile(r"(odata)?next(page|records|results)?(url|uri|link|href)")
NEXT = re.compile(r"next(page)?")
NEXT_CURSOR = re.compile(
    r"next(page)?(cursor|token|marker|key)|(end|after|page)cursor|(continuation|pagination)(token|marker|cursor)?"
)
# These mean the next page's cursor only if no name above is there.
SOME_CURSOR = re.compile(r"cursor|after|marker|pagetoken|bookmark|continue|scrollid")
ITEMS = re.compile(r"items|data|results|values?|entries|records|content|hits|elements|rows|list|objects|resources")
NOT_ITEMS = re.compile(r"links|errors|warnings|included|sort|order|orderby|schemas|facets|unreachable|fields")


class Pagination(Input):
    """A place in a reply is a path such as `meta.next_cursor`, or `header.X-Next-Cursor`."""

    type: Literal["link", "url", "cursor", "page", "offset", "lastId", "none"]
    parameter: Text | None = None
    """The argument that asks for another page. `body.cursor` is a field of the body."""
    next: Text | None = None
    """The place of the next URL or cursor. For `lastId`, the field of an item. By default, found by its name."""
    items: Text | None = None
    """The place of the list. By default, found in the reply."""
    first: int | None = None
    """The first page's number or offset. In an override, by default 1 for `page` and 0 for `offset`."""

    def __post_init__(self) -> None:
        if self.type in ("cursor", "page", "offset", "lastId") and not self.parameter:
            raise ValueError(f"Pagination by `{self.type}` needs the `parameter` that asks for another page")


def bare(name: str) -> str:
    """Gives a name without its case and separators: `next_page` and `NextPage` are both `nextpage`."""
    return re.sub("[^a-z0-9]", "", name.lower())


def named(places: Iterable[tuple[str, ...]], pattern: re.Pattern[str]) -> tuple[str, ...] | None:
    """Finds the least nested place whose last name matches."""
    return min((place for place in places if pattern.fullmatch(bare(place[-1]))), key=len, default=None)


def next_url_among(places: Iterable[tuple[str, ...]]) -> tuple[str, ...] | None:
    """Finds `next_page_url`, `links.next.href` and their like. A bare `next` may be a URL or a cursor."""
    places = list(places)
    linked = [place for place in places if len(place) > 1 and NEXT.fullmatch(bare(place[-2]))]
    return named(places, NEXT_URL) or named(linked, re.compile("href|url|uri|link"))


def cursor_among(places: Iterable[tuple[str, ...]], parameter: str) -> tuple[str, ...] | None:
    """Finds the place whose value goes into a parameter: `nextPageToken` for `pageToken`."""
    places, own = list(places), bare(parameter.rpartition(".")[2])
    # DynamoDB answers `ExclusiveStartKey` with `LastEvaluatedKey`.
    following = re.compile(f"next{own}|{own.replace('exclusivestart', 'lastevaluated', 1)}(?<!{own})")
    nested = [place for place in places if len(place) > 1 and NEXT.fullmatch(bare(place[-2]))]
    return (
        named(places, following)
        or named(places, NEXT_CURSOR)
        or named(nested, re.compile(f"{own}|cursor|token"))
        or named(places, NEXT)
        or named(places, re.compile(own))
        or named(places, SOME_CURSOR)
    )
