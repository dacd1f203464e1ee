"""Identifies those who come with an access token, with a session, or with nothing yet."""

import re
from urllib.parse import quote

from app.core.errors import BridgeError
from app.core.principal import Principal
from app.people.grants import PREFIXES, Grants
from app.runtime.authentication import AsgiScope, bad_key, bearer
from app.web.oauth.cookies import Cookies
from app.web.origins import FOR_ANY_PAGE, is_mcp

OPEN = re.compile(
    rf"{FOR_ANY_PAGE.pattern}|/~oauth/(options|authorize|sign-in|signed-in|sign-out|callback|connected/.+)"
)
# One for all of them, so that strangers together take no more of the service than one key can.
VISITOR = Principal("visitor", "visitor", ())


class OAuthAuthenticator:
    def __init__(self, grants: Grants, cookies: Cookies) -> None:
        self._grants = grants
        self._cookies = cookies

    async def authenticate(self, scope: AsgiScope) -> Principal | None:
        if scope["type"] == "http" and OPEN.fullmatch(scope["path"]):
            return VISITOR
        if token := bearer(scope):
            principal = await self._grants.principal_of(token, "access")
            resource = principal.grant.resource if principal and principal.grant else ""
            if resource and resource != scope["path"].lower().removesuffix("/"):
                raise bad_key(f"This token is for {resource} only.", "wrong_audience")
            return principal
        session = self._cookies.proven_session_in(scope)
        return await self._grants.principal_of(session, "session") if session else None


def with_challenge(error: BridgeError, scope: AsgiScope, address: str) -> BridgeError:
    """Makes a 401 say what became of a token, and tell an MCP client where to get one."""
    if error.body.reason == "bad_key" and bearer(scope).startswith(PREFIXES["access"]):
        error = bad_key("This token has expired or was revoked, or its person has no role now.", "bad_token")
    if is_mcp(scope) and address:
        metadata = f"{address}/.well-known/oauth-protected-resource{quote(scope['path'])}"
        fault = 'error="invalid_token", ' if bearer(scope) else ""
        error.headers["www-authenticate"] = f'Bearer {fault}resource_metadata="{metadata}"'
    return error
