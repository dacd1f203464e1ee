"""Reads one page of a list: its items, and what it says about the next."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct

from app.core.paging import (
    IN_HEADER,
    ITEMS,
    NEXT,
    NOT_ITEMS,
    Pagination,
    bare,
    cursor_among,
    named,
    next_url_among,
)

HAS_MORE = re.compile(r"has(more|next)(page|items|results)?|more(results|itemsincollection)?|istruncated")
IS_LAST = re.compile(r"(is)?last(page)?")
TOTAL = re.compile(r"x?total(count|results|elements|entries|records|items|size|hits)?")
PAGE_COUNT = re.compile(r"x?totalpages|pages|lastpage|pagecount|numpages")
PAGE_NUMBER = re.compile(r"(current)?page(number)?")
DEPTH = 3
MOST_FIELDS = 400
# Nothing longer is a cursor or a URL.
LONGEST_VALUE = 16 * 1024

Place = tuple[str, ...]

_members = msgspec.json.Decoder(dict[str, Raw]).decode
_elements = msgspec.json.Decoder(list[Raw]).decode


class Page(Struct, kw_only=True):
    items: bytes
    """The JSON between the list's brackets."""
    count: int
    place: str | None
    """Where the list was found."""
    digest: str
    has_next_field: bool = False
    next: Any = None
    """The next URL or cursor, or the last item's id."""
    has_more: bool | None = None
    total: int | None = None
    page_count: int | None = None
    number: int | None = None


def read_page(content: bytes, headers: dict[str, str], paging: Pagination | None, place: str | None) -> Page:
    """`place` is where the list is known to be. Without it, the likeliest list is taken, else the reply as one item."""
    body = Raw(content.strip())
    fields = dict(_fields(body))
    by_path = {".".join(at): value for at, value in fields.items()}
    lists = {at: value for at, value in fields.items() if _opens(value, b"[")}
    if _opens(body, b"["):
        listed, place = body, None
    elif place and _opens(by_path.get(place), b"["):
        listed = by_path[place]
    elif likeliest := _likeliest(lists):
        listed, place = lists[likeliest], ".".join(likeliest)
    else:
        # Some APIs leave an empty list out.
        is_empty = place is not None or bytes(memoryview(body)[:5]) in (b'""', b"{}", b"null")
        listed = Raw(b"[]" if is_empty else b"[%b]" % content)
    elements, items = _elements(listed), bytes(memoryview(listed)[1:-1]).strip()
    page = Page(items=items, count=len(elements), place=place, digest=hashlib.sha256(items).hexdigest()[:16])

    values = {at: _value(value) for at, value in fields.items() if at not in lists}
    _note_counts(page, values, headers)
    if paging and paging.type == "lastId":
        last = {".".join(at): value for at, value in _fields(elements[-1])} if elements else {}
        page.has_next_field, page.next = True, _value(last.get(paging.next or "id"))
    else:
        page.has_next_field, page.next = _next_in(values, lists, headers, paging)
    return page


def _next_in(
    values: dict[Place, Any], lists: dict[Place, Raw], headers: dict[str, str], paging: Pagination | None
) -> tuple[bool, Any]:
    """Says whether the reply has a place for the next URL or cursor, and what is there."""
    if paging and paging.next:
        if paging.next.startswith(IN_HEADER):
            return True, headers.get(paging.next.removeprefix(IN_HEADER).lower())
        return True, next((value for at, value in values.items() if ".".join(at) == paging.next), None)
    leaves = [at for at, value in values.items() if not isinstance(value, dict | bool)]
    if paging and paging.type == "cursor" and (at := cursor_among(leaves, paging.parameter or "")):
        return True, values[at]
    texts = [at for at in leaves if isinstance(values[at], str | None)]
    if (at := next_url_among(texts) or named(texts, NEXT)) and (not values[at] or is_url(values[at])):
        return True, values[at]
    for links in (_value(value) for at, value in lists.items() if bare(at[-1]) == "links"):
        for link in links or ():
            if isinstance(link, dict) and link.get("rel", link.get("relation")) == "next":
                return True, link.get("href", link.get("url"))
    if paging and paging.type == "cursor":
        at = cursor_among([(name.removeprefix("x-"),) for name in headers], paging.parameter or "")
        return True, at and headers.get(at[0], headers.get(f"x-{at[0]}"))
    return False, None


def is_url(value: Any) -> bool:
    return isinstance(value, str) and (
        value.startswith(("http://", "https://", "?")) or bool(re.match(r"/.*\?", value))
    )


def _note_counts(page: Page, values: dict[Place, Any], headers: dict[str, str]) -> None:
    flags = {at: value for at, value in values.items() if isinstance(value, bool)}
    numbers = {at: value for at, value in values.items() if type(value) is int}
    numbers |= {(name,): int(text) for name, text in headers.items() if re.fullmatch("[0-9]{1,18}", text)}
    if at := named(flags, HAS_MORE):
        page.has_more = flags[at]
    elif at := named(flags, IS_LAST):
        page.has_more = not flags[at]
    page.total, page.page_count, page.number = (
        numbers[at] if (at := named(numbers, pattern)) else None for pattern in (TOTAL, PAGE_COUNT, PAGE_NUMBER)
    )


def _likeliest(lists: dict[Place, Raw]) -> Place | None:
    likely = [at for at in lists if not NOT_ITEMS.fullmatch(bare(at[-1]))]
    return min(likely, key=lambda at: (len(at), not ITEMS.fullmatch(bare(at[-1])), -len(lists[at])), default=None)


def _fields(body: Raw) -> Iterator[tuple[Place, Raw]]:
    """Yields an object's fields, the least nested first, without entering lists."""
    level, room = [(Place(), body)], MOST_FIELDS
    for _ in range(DEPTH):
        below = []
        for place, value in level:
            if _opens(value, b"{") and room > 0:
                members = list(_members(value).items())[:room]
                below += [((*place, name), member) for name, member in members]
                room -= len(members)
        yield from below
        level = below


def _opens(value: Raw | None, bracket: bytes) -> bool:
    return value is not None and memoryview(value)[:1] == bracket


def _value(value: Raw | None) -> Any:
    with suppress(msgspec.DecodeError):
        if value is not None and len(value) <= LONGEST_VALUE:
            return msgspec.json.decode(value)
    return None
