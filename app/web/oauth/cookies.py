"""The cookies of a browser that signs in or connects an account."""

import hmac
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from app.core.access import digest
from app.core.errors import invalid
from app.people.flows import Flow
from app.runtime.authentication import header
from app.settings import Settings
from app.upstream.net.outgoing import split_cookies

# The gate reads a session on the event loop, where loading Litestar would hold up every call.
if TYPE_CHECKING:
    from litestar.datastructures import Cookie

SESSION_HEADER = b"x-specbridge-session"


class Cookies:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._is_secure = settings.public_url.startswith("https:")
        # Browsers let no other host set a `__Host-` cookie. Services on one host are told apart by the digest.
        self._start = f"{'__Host-' * self._is_secure}specbridge-{digest(settings.public_url)[:6]}-"

    def session_in(self, scope: Mapping[str, Any]) -> str:
        return self._read(scope, "session")

    def proven_session_in(self, scope: Mapping[str, Any]) -> str:
        """Gives the session, if it has a header that no form or page of another origin can make a browser send."""
        is_own = header(scope, SESSION_HEADER) and header(scope, b"sec-fetch-site") in ("", "same-origin")
        return self.session_in(scope) if is_own else ""

    def of_session(self, secret: str) -> "Cookie":
        return self._cookie("session", secret, self._settings.session_seconds)

    def of_flow(self, flow: Flow, *, is_over: bool = False) -> "Cookie":
        """Gives a flow's cookie. Each has a name of its own, so that flows in two tabs do not end each other."""
        return self._cookie(flow.state[:8], "" if is_over else flow.secret, self._settings.sign_in_seconds)

    def flow_in(self, scope: Mapping[str, Any], state: str) -> Flow:
        flow = Flow(self._read(scope, state[:8]))
        if hmac.compare_digest(digest(flow.state), digest(state)) and flow.began_within(self._settings.sign_in_seconds):
            return flow
        raise invalid("This was begun in another browser, took too long, or is already done. Start again.", "bad_state")

    def _read(self, scope: Mapping[str, Any], name: str) -> str:
        # Our values are never quoted. `http.cookies` drops them all if another site on this host has set an odd one.
        return split_cookies(header(scope, b"cookie")).get(self._start + name, "")

    def _cookie(self, name: str, value: str, seconds: float) -> "Cookie":
        from litestar.datastructures import Cookie

        lifetime = int(seconds) + 1 if value else 0
        return Cookie(self._start + name, value=value, max_age=lifetime, secure=self._is_secure, httponly=True)
