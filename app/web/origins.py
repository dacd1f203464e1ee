"""Which web pages may use `~mcp`, and the CORS headers that let them."""

import re
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from app.core.errors import BridgeError
from app.runtime.authentication import AsgiScope, header
from app.web.asgi import Scope

Headers = list[tuple[bytes, bytes]]

# Public DNS has no such names, so no outsider can serve a page from one.
PRIVATE_ENDINGS = (".localhost", ".local", ".internal", ".home.arpa")
# A client that runs in a page needs these, and they act on no cookie.
FOR_ANY_PAGE = re.compile(r"/\.well-known/(oauth-|openid-).*|/~oauth/(register|token|revoke)")
EXPOSED = b"mcp-session-id, retry-after, www-authenticate, x-request-id"


class Origins:
    def __init__(self, allowed: str) -> None:
        self._allowed = {origin.strip().rstrip("/").lower() for origin in allowed.split(",")} - {""}

    def check(self, scope: Scope) -> None:
        """Refuses a request from a page that is neither allowed nor surely the service's own."""
        origin = header(scope, b"origin").lower()
        if origin and origin not in self._allowed and not _is_own(origin, header(scope, b"host").lower()):
            message = "A page of this origin may not use MCP here. To let it, add it to SPECBRIDGE_ALLOW_ORIGINS."
            raise BridgeError("permission_denied", message, reason="foreign_origin")

    def headers_for(self, scope: Scope) -> Headers:
        """What lets an allowed page read the answer, a refusal too."""
        origin = header(scope, b"origin") if self._allowed else ""
        if FOR_ANY_PAGE.fullmatch(scope.get("path", "")):
            origin = "*"
        elif origin.lower() not in self._allowed or not is_mcp(scope):
            return []
        headers = [(b"access-control-allow-origin", origin.encode("latin-1")), (b"vary", b"origin")]
        if not is_preflight(scope):
            return [*headers, (b"access-control-expose-headers", EXPOSED)]
        return [
            *headers,
            (b"access-control-allow-methods", b"GET, POST, DELETE"),
            (b"access-control-allow-headers", header(scope, b"access-control-request-headers").encode("latin-1")),
            (b"access-control-max-age", b"600"),
        ]


def is_preflight(scope: Scope) -> bool:
    """A browser sends it without a key, to ask whether a page may use MCP here."""
    is_asking = scope.get("method") == "OPTIONS" and header(scope, b"access-control-request-method")
    return bool(is_asking and (is_mcp(scope) or FOR_ANY_PAGE.fullmatch(scope["path"])))


def is_mcp(scope: AsgiScope) -> bool:
    return str(scope.get("path", "")).lower().removesuffix("/").endswith("/~mcp")


def _is_own(origin: str, host: str) -> bool:
    """A page whose owner points its name at this machine also sends an `Origin` that equals `Host`.

    That takes a name in public DNS, and plain HTTP: the service's proxy has no certificate for the name.
    """
    scheme, _, place = origin.partition("://")
    if place != host:
        return False
    with suppress(ValueError):
        name = urlsplit(origin).hostname or ""
        return scheme == "https" or "." not in name or name.endswith(PRIVATE_ENDINGS) or bool(ip_address(name))
    return False
