"""One exchange: the request as credentials are added to it, what it may take, and the raw answer."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Literal
from urllib.parse import quote, unquote_plus

from msgspec import Struct
from multidict import CIMultiDict, MultiMapping
from yarl import URL

from app.core.errors import limit_error
from app.core.upstream_settings import Network
from app.settings import Settings
from app.upstream.request.headers import CONTROL
from app.upstream.spliced import Spliced

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "QUERY"})

SetBy = Literal["service", "spec", "call"]
Hold = Callable[[int], Awaitable[None]]
"""Counts bytes against a caller, and waits while that caller has too many in memory."""
Take = Callable[["Answer", AsyncIterator[bytes]], Awaitable[bool]]
"""Is offered an answer without its body, and the body's pieces. It says whether it read them, in its own time."""


class Outgoing(Struct):
    method: str
    url: URL
    headers: CIMultiDict[str]
    body: bytes | Spliced | None = None
    repeatable: bool = True
    """Whether the call that this belongs to only reads."""
    redirected: bool = False
    network: Network | None = None
    trusted: bool = False
    """An admin named this origin, so its address need not be public. A copy does not inherit that."""
    take: Take | None = None
    """A transport may ignore it, and read the whole body."""

    @property
    def is_streamed(self) -> bool:
        """Whether either body goes a piece at a time, so that one timer cannot cover the whole exchange."""
        return self.take is not None or isinstance(self.body, Spliced)

    def copy(self) -> "Outgoing":
        return Outgoing(
            self.method, self.url, self.headers.copy(), self.body, self.repeatable, self.redirected, self.network
        )

    def put(self, location: str, name: str, value: str) -> None:
        """Sets a header, cookie or query parameter, in place of any that has its name."""
        if location == "header":
            self.headers[name] = value
        elif location == "cookie":
            self.put_cookies({name: value})
        else:
            others = query_pairs(self.url, lambda pair: pair_name(pair) != name)
            self.url = with_query(self.url, [*others, f"{quote(name, safe='')}={quote(value, safe='*')}"])

    def put_cookies(self, cookies: Mapping[str, str]) -> None:
        present = [pair.strip() for pair in self.headers.get("Cookie", "").split(";")]
        others = [pair for pair in present if pair and pair.partition("=")[0] not in cookies]
        self.headers["Cookie"] = "; ".join([*others, *map("=".join, cookies.items())])


class Budget(Struct):
    """What one call may take, over all its token requests and redirects."""

    deadline: float
    """By the event loop's clock."""
    seconds: float
    set_by: SetBy
    size: int
    caller: str = ""
    """Whose share of the connections it uses."""
    hold: Hold | None = None
    transfer_seconds: float = 0
    """How long it may take to send files."""
    started: float = 0

    @classmethod
    def starting_now(
        cls,
        settings: Settings,
        own_timeout: float | None,
        caller: str,
        size: int | None = None,
        hold: Hold | None = None,
        call_timeout: float | None = None,
    ) -> "Budget":
        seconds = call_timeout or own_timeout or settings.upstream_timeout
        started = asyncio.get_running_loop().time()
        size = settings.max_reply_bytes if size is None else size
        set_by: SetBy = "call" if call_timeout else "spec" if own_timeout else "service"
        return cls(started + seconds, seconds, set_by, size, caller, hold, settings.file_transfer_seconds, started)

    def renew(self) -> None:
        """Starts the time anew, since a file has moved on. A limit that the caller set stays."""
        present = asyncio.get_running_loop().time()
        if present > self.started + self.transfer_seconds:
            raise limit_error("The time that sending the files took", "file_transfer_seconds", self.transfer_seconds)
        if self.set_by != "call":
            self.deadline = present + self.seconds

    @property
    def time_limit(self) -> str:
        setting = "SPECBRIDGE_UPSTREAM_TIMEOUT"
        if self.set_by == "call":
            setting = "This call's `timeout`"
        elif self.set_by == "spec":
            setting = f"The spec's `timeout`, which replaces {setting},"
        return f"{setting} is {self.seconds:g} s"


class Answer(Struct):
    status: int
    headers: MultiMapping[str]
    """A `CIMultiDict`, or a view of one."""
    content: bytes
    """Already decompressed."""


def can_carry(location: str, value: str) -> bool:
    return not CONTROL.search(value) and not (location == "cookie" and ";" in value)


def split_cookies(header: str) -> dict[str, str]:
    pairs = (pair.strip().partition("=") for pair in header.split(";"))
    return {name: value for name, _, value in pairs if name}


def query_pairs(url: URL, keep: Callable[[str], bool]) -> list[str]:
    """Pairs stay encoded as they are, since a decoded one may not encode back to the same bytes."""
    return [pair for pair in url.raw_query_string.split("&") if pair and keep(pair)]


def pair_name(pair: str) -> str:
    return unquote_plus(pair.partition("=")[0])


def with_query(url: URL, pairs: list[str]) -> URL:
    return URL.build(
        scheme=url.scheme, authority=url.raw_authority, path=url.raw_path, query_string="&".join(pairs), encoded=True
    )
