"""`~pages`: follows a list from page to page."""

import hashlib
import re
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from app.core.errors import BridgeError, ErrorBody
from app.core.paging import Pagination
from app.core.wire import Output
from app.replies.pages import Page, is_url, read_page
from app.runtime.call import Call
from app.runtime.jobs.bookmarks import PagePlace
from app.runtime.jobs.job import Send, Step, cause_of, summed_up
from app.upstream.error_replies import failure
from app.upstream.messages import MOCK_HEADER, Reply

REMEMBERED = 400
LINK = re.compile(r'<([^<>]*)>((?:[^,"<]|"[^"]*")*)')
RELATIONS = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]+))', re.I)
PAGE_RELATIONS = {"next", "prev", "previous", "first", "last"}


class Pages(Output):
    items: Raw
    pages: int
    next: str | None = None
    error: ErrorBody | None = None
    """Why it stopped early. `next` then tries the same page again."""


class Pager:
    def __init__(self, call: Call, arguments: dict[str, Any], paging: Pagination | None, *, is_exact: bool) -> None:
        """`is_exact` says that an admin set `paging`, so that nothing in a reply overrules it."""
        self._call = call
        self._paging = paging
        self._is_exact = is_exact
        self._given = _value_at(arguments, paging.parameter) if paging and paging.parameter else None

    async def follow(
        self, send: Send, start: PagePlace, keep: Callable[[PagePlace], Awaitable[str]], deadline: float, room: int
    ) -> Reply:
        """Reads pages until the list ends, or `start.pages` of them, the time or `room` bytes are used up."""
        place: PagePlace | None = start
        parts: list[bytes] = []
        last, error = None, None
        while place and len(parts) < start.pages and (not parts or (monotonic() < deadline and room > 0)):
            try:
                reply = await send(place.step)
                if _is_past_the_end(reply, place):
                    last, place = last or replace(reply, status=200), None
                    break
                if not 200 <= reply.status < 300:
                    if not parts:
                        return reply
                    raise failure(reply, "GET")
                page = await self._read(reply, place)
            except BridgeError as cause:
                if not parts:
                    raise
                # A page that got only the last of the time has not failed. Its share is rounded to 0.1 s.
                is_time_up = cause.body.reason == "upstream_timeout" and monotonic() > deadline - 0.1
                error = None if is_time_up else cause_of(cause)
                break
            last, room = reply, room - len(page.items)
            is_repeat = page.count and page.digest in place.seen
            if is_repeat and place.is_trial:
                # The list starts at page 1 after all.
                place = replace(place, step=self._asking_for(2), position=2, is_trial=False)
                continue
            if not is_repeat and (page.count or not place.position):
                parts.append(page.items)
                self._call.progress(f"Read page {len(parts)}")
            place = None if is_repeat else self._after(reply, page, place)
            if is_repeat or (place and _digest(place.step) in place.seen[:-1]):
                place, error = None, _loop()
        handle = None
        try:
            handle = await keep(place) if place else None
        except BridgeError as cause:
            error = cause_of(cause)
        result = Pages(Raw(b"[%b]" % b",".join(filter(None, parts))), len(parts), handle, error)
        return summed_up(self._call, replace(last or reply, status=200), result, handle, error)

    async def _read(self, reply: Reply, place: PagePlace) -> Page:
        at = place.items or (self._paging.items if self._paging else None)
        job = reply.json, reply.headers, self._paging, at
        return await self._call.work.by_size(self._call.context, len(reply.json), read_page, *job)

    def _after(self, reply: Reply, page: Page, place: PagePlace) -> PagePlace | None:
        """Works out how to ask for the next page, if there is one."""
        kind = self._paging.type if self._paging else None
        if kind == "none" or MOCK_HEADER in reply.headers:
            return None
        links = links_in(reply.headers.get("link", "")) if kind == "link" or not self._is_exact else {}
        is_counted = kind in ("page", "offset") and (self._is_exact or not (page.has_next_field or place.step.url))
        position = None
        if links.keys() & PAGE_RELATIONS or kind == "link":
            step = Step(reply.resolve(links["next"]), is_page=True) if "next" in links else None
        elif page.has_more is False:
            step = None
        elif is_counted:
            position = self._next_position(page, place)
            step = None if position is None else self._asking_for(position)
        else:
            step = self._named_by(reply, page, place)
        if step is None:
            return None
        seen = [*place.seen, page.digest, _digest(step)][-REMEMBERED:]
        is_trial = kind == "page" and place.position is None and self._given is None and position == 1
        return PagePlace(step, place.pages, page.place, position, place.passed + page.count, seen, is_trial)

    def _named_by(self, reply: Reply, page: Page, place: PagePlace) -> Step | None:
        kind, value = self._paging.type if self._paging else None, page.next
        if value in (None, "", {}, False) or (kind == "lastId" and place.step.url):
            return None
        if kind == "lastId" or (kind == "cursor" and not is_url(value)):
            # Some APIs end a list by giving the same cursor again, with no items.
            is_same = self._asking_for(value) == place.step and not page.count
            return None if is_same else self._asking_for(value)
        return Step(reply.resolve(str(value)), is_page=True, is_guess=kind not in ("url", "cursor"))

    def _next_position(self, page: Page, place: PagePlace) -> int | None:
        assert self._paging
        is_offset = self._paging.type == "offset"
        first = self._paging.first if self._paging.first is not None else 0 if is_offset else 1
        if place.position is not None:
            position = place.position
        elif str(self._given).isdecimal():
            position = int(str(self._given))
        elif is_offset or self._is_exact:
            position = first
        else:
            # Where nothing says how pages are numbered, assuming 1 could skip a page. Assuming 0 costs one request.
            position = first = page.number if page.number in (0, 1) else self._paging.first or 0
        if is_offset:
            passed = position - first + page.count
        else:
            # From a later page, only a lower bound is known.
            passed = place.passed + page.count
            if page.page_count is not None and position - min(first, position) >= page.page_count - (first > 0):
                return None
        if not page.count or (not page.has_more and page.total is not None and passed >= page.total):
            return None
        return position + (page.count if is_offset else 1)

    def _asking_for(self, value: Any) -> Step:
        parameter = (self._paging.parameter if self._paging else None) or ""
        # Text fits a parameter of any type, since it is converted to a number where one is wanted.
        is_text = isinstance(value, int) and not parameter.startswith("body.")
        return Step(changes={parameter: str(value) if is_text else value})


def links_in(header: str) -> dict[str, str]:
    """Reads a `Link` header as URLs by their relation."""
    links: dict[str, str] = {}
    for url, parameters in LINK.findall(header):
        if found := RELATIONS.search(parameters):
            links = dict.fromkeys((found[1] or found[2] or "").lower().split(), url) | links
    return links


def with_changes(arguments: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    changed = dict(arguments)
    for path, value in changes.items():
        name, _, rest = path.partition(".") if path.startswith("body.") else (path, "", "")
        changed[name] = _put(changed.get(name), rest.split(".") if rest else [], value)
    return changed


def _put(holder: Any, names: list[str], value: Any) -> Any:
    if not names:
        return value
    members = _as_object(holder)
    return members | {names[0]: _put(members.get(names[0]), names[1:], value)}


def _value_at(arguments: dict[str, Any], path: str) -> Any:
    value: Any = arguments
    for name in path.split(".") if path.startswith("body.") else [path]:
        value = _as_object(value).get(name)
    return value


def _as_object(value: Any) -> dict[str, Any]:
    """Opens a body that was given as a JSON string, or that is still packed."""
    if isinstance(value, Raw) or (isinstance(value, str) and value.lstrip().startswith("{")):
        members = msgspec.json.decode(value, type=dict[str, Raw])
        return {name: msgspec.json.decode(each) if len(each) < 1000 else each for name, each in members.items()}
    return value if isinstance(value, dict) else {}


def _is_past_the_end(reply: Reply, place: PagePlace) -> bool:
    """Where pages are counted, many servers answer 404 for the one after the last."""
    return place.position is not None and reply.status in (404, 416)


def _digest(step: Step) -> str:
    return hashlib.sha256(msgspec.json.encode(step)).hexdigest()[:16]


def _loop() -> ErrorBody:
    message = "The API led back to a page that was already read, so there may be more items than these."
    return ErrorBody("unavailable", f"{message} An admin can correct `pagination` in an override.", False, "page_loop")
