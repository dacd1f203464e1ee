"""The cookies that upstreams set: kept through one call's redirects, or with `keepCookies` from call to call."""

from collections.abc import Callable
from email.message import Message
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import unquote

import msgspec
from msgspec import Struct
from yarl import URL

from app.upstream.auth.masking import MASK, is_credential_name
from app.upstream.net.addresses import origin_of
from app.upstream.net.outgoing import Outgoing, split_cookies

if TYPE_CHECKING:
    from http.cookiejar import CookieJar
    from urllib.request import Request

MOST_COOKIES = 50
LONGEST_COOKIE = 4096
MOST_BYTES = 16 * 1024
# A shorter value is a preference such as `en` or `dark`, unless the cookie's name or HttpOnly says otherwise.
_SHORTEST_SESSION_VALUE = 8


class CookieStore(Protocol):
    """Keeps one jar, as text, for each spec and caller."""

    async def load(self, spec_id: str, caller: str) -> str | None: ...

    async def change(self, spec_id: str, caller: str, change: Callable[[str | None], str]) -> None:
        """Applies the change to the newest jar, whatever other calls have stored meanwhile."""


class _Kept(Struct):
    origin: str
    """The one that set it."""
    fields: dict[str, Any]
    """The arguments of `http.cookiejar.Cookie`."""

    @property
    def size(self) -> int:
        return len(self.fields["name"]) + len(self.fields["value"] or "")

    @property
    def identity(self) -> tuple[str, ...]:
        # A cookie for a whole domain is one cookie, whichever of its hosts sets it.
        url = URL(self.origin)
        return url.scheme, str(url.port), self.fields["domain"], self.fields["path"], self.fields["name"]


class Jar:
    """Follows RFC 6265, but keeps schemes and ports apart, as credentials do."""

    def __init__(self, stored: str | None = None) -> None:
        self._kept = msgspec.json.decode(stored, type=list[_Kept]) if stored else []
        self._received: list[tuple[URL, list[str]]] = []

    def put_into(self, request: Outgoing, *, at_home: bool = True, masked: bool = False) -> None:
        """A cookie that the request has already wins. Only the spec's own servers get a cookie for a whole domain."""
        if not self._kept:
            return
        probe = _probe(request.url)
        self._library_jar(self._for(request.url, at_home)).add_cookie_header(probe)
        own = request.headers.get("Cookie", "")
        pairs = [pair.strip().partition("=") for pair in probe.get_header("Cookie", "").split(";") if pair]
        added = [
            f"{name}={MASK}" if masked else name + sign + value
            for name, sign, value in pairs
            if name not in split_cookies(own)
        ]
        if added:
            request.headers["Cookie"] = "; ".join(filter(None, [own, *added]))

    def receive(self, url: URL, set_cookies: list[str], *, at_home: bool) -> None:
        set_cookies = [line for line in set_cookies if len(line) <= 2 * LONGEST_COOKIE and line.isprintable()]
        set_cookies = set_cookies[-MOST_COOKIES:]
        if at_home:
            self._received.append((url, set_cookies))
        concerned = self._for(url, at_home)
        jar = self._library_jar(concerned)
        jar.extract_cookies(_Response(set_cookies), _probe(url))  # type: ignore[arg-type]
        now = [_Kept(origin_of(url), _fields(cookie)) for cookie in jar]
        before, after = ({kept.identity: kept.fields for kept in each} for each in (concerned, now))
        unchanged = [kept for kept in self._kept if kept not in concerned or after.get(kept.identity) == kept.fields]
        news = [kept for kept in now if before.get(kept.identity) != kept.fields and kept.size <= LONGEST_COOKIE]
        self._kept = [*unchanged, *news][-MOST_COOKIES:]
        while sum(kept.size for kept in self._kept) > MOST_BYTES:
            del self._kept[0]

    @property
    def has_news(self) -> bool:
        return bool(self._received)

    def applied_to(self, stored: str | None) -> str:
        """A stored jar with what this one has received from the spec's own servers."""
        merged = Jar(stored)
        for url, set_cookies in self._received:
            merged.receive(url, set_cookies, at_home=True)
        return msgspec.json.encode(merged._kept).decode()

    def hidden(self) -> list[str]:
        """The values that a reply must not show."""
        cookies = [(kept.fields["name"], kept.fields["value"] or "", kept.fields["rest"]) for kept in self._kept]
        return [
            spelling
            for name, value, flags in cookies
            if len(value) >= _SHORTEST_SESSION_VALUE or is_credential_name(name) or "httponly" in map(str.lower, flags)
            for spelling in (value.strip('"'), unquote(value.strip('"')))
        ]

    def _for(self, url: URL, at_home: bool) -> list[_Kept]:
        origin, way = origin_of(url), (url.scheme, str(url.port))
        return [
            kept
            for kept in self._kept
            if kept.origin == origin or (at_home and kept.fields["domain_specified"] and kept.identity[:2] == way)
        ]

    @staticmethod
    def _library_jar(cookies: list[_Kept]) -> "CookieJar":
        from http.cookiejar import Cookie, CookieJar

        jar = CookieJar()
        for kept in cookies:
            jar.set_cookie(Cookie(**kept.fields))
        jar.clear_expired_cookies()
        return jar


class _Response:
    """As much of a urllib response as `http.cookiejar` reads."""

    def __init__(self, set_cookies: list[str]) -> None:
        self._headers = Message()
        for line in set_cookies:
            self._headers["Set-Cookie"] = line

    def info(self) -> Message:
        return self._headers


def _probe(url: URL) -> "Request":
    from urllib.request import Request

    return Request(str(url))


def _fields(cookie: object) -> dict[str, Any]:
    return {name.removeprefix("_"): value for name, value in vars(cookie).items()}
