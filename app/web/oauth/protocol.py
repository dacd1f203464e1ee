"""OAuth's endpoints, on the MCP SDK's handlers. They check the messages, and what is stored is ours.

The SDK is slow to import, so this module is loaded when it is first needed.
"""

import hmac
import re
from base64 import b64decode
from contextlib import suppress
from typing import Any, cast
from urllib.parse import unquote

import msgspec
from mcp.server.auth.handlers.authorize import AuthorizationHandler
from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.revoke import RevocationHandler
from mcp.server.auth.handlers.token import TokenHandler
from mcp.server.auth.middleware.client_auth import AuthenticationError
from mcp.server.auth.provider import (
    AuthorizationCode,
    AuthorizationParams,
    AuthorizeError,
    RefreshToken,
    RegistrationError,
    TokenError,
)
from mcp.server.auth.settings import ClientRegistrationOptions
from mcp.shared.auth import InvalidRedirectUriError, OAuthClientInformationFull, OAuthToken
from pydantic import AnyUrl, ValidationError
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from app.core.access import digest
from app.core.errors import BridgeError, invalid
from app.people.clients import is_same_redirect, new_client
from app.people.grants import Found
from app.runtime.context import RequestContext
from app.runtime.service import Service
from app.storage.clients import Client
from app.storage.grants import Kind
from app.web.oauth.asking import Asked, SentBack
from app.web.oauth.discovery import resource_path

_CHALLENGE = re.compile(r"[\w-]{43}", re.ASCII)


class KnownClient(OAuthClientInformationFull):
    @classmethod
    def of(cls, client: Client) -> "KnownClient":
        try:
            return cls.model_validate({"client_id": client.id, "redirect_uris": client.redirect_uris})
        except ValidationError:
            raise invalid("One of the app's redirect URIs is not a URI.", "bad_redirect") from None

    def validate_scope(self, requested_scope: str | None) -> list[str] | None:
        """Accepts any scope, since what a client may do is chosen by its person."""
        return (requested_scope or "").split()

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        if redirect_uri is None:
            return super().validate_redirect_uri(None)
        if any(is_same_redirect(str(AnyUrl(str(each))), str(redirect_uri)) for each in self.redirect_uris or ()):
            return redirect_uri
        raise InvalidRedirectUriError("The app asks for its answer at an address that it has not registered.")


class Authorizing:
    """The SDK's provider for one request for a grant. It only notes what the SDK has accepted."""

    def __init__(self, client: Client, address: str) -> None:
        self.asked: Asked | None = None
        self._client, self._known, self._address = client, KnownClient.of(client), address

    async def get_client(self, client_id: str) -> KnownClient:
        return self._known

    async def authorize(self, client: KnownClient, params: AuthorizationParams) -> str:
        resource = resource_path(self._address, params.resource)
        if resource is None:
            raise AuthorizeError("invalid_target", f"`resource` must be {self._address}, or a /~mcp below it.")
        if not _CHALLENGE.fullmatch(params.code_challenge):
            raise AuthorizeError("invalid_request", "`code_challenge` must be a SHA-256 in base64url.")
        terms = params.model_dump(mode="json", exclude={"state", "resource"})
        self.asked = Asked(self._client, str(params.redirect_uri), params.state, resource, terms)
        return self._address


async def read_request(service: Service, query: bytes, address: str) -> Asked:
    """Checks the query with which a client asks for a grant."""
    given = QueryParams(query)
    if len(given.multi_items()) != len(given):
        raise invalid("The app's request has a parameter twice.")
    provider = Authorizing(await service.clients.asking(given.get("client_id", "")), address)
    request = Request({"type": "http", "method": "GET", "query_string": query, "headers": []})
    answer = await AuthorizationHandler(cast("Any", provider)).handle(request)
    if provider.asked:
        return provider.asked
    if "location" in answer.headers:
        raise SentBack(answer.headers["location"], address)
    raise invalid(msgspec.json.decode(answer.body)["error_description"], "bad_authorization_request")


class Exchanging:
    """The SDK's provider and client authenticator for one request to register, to get tokens or to revoke them."""

    def __init__(self, service: Service, context: RequestContext) -> None:
        self._service, self._context = service, context
        self._resource: str | None = None
        self._found: Found

    async def answer(self, name: str, scope: Any, body: bytes, receive: Any) -> Response:
        me, request = cast("Any", self), Request(dict(scope), _with_body(body, receive))
        if name == "register":
            return await RegistrationHandler(me, ClientRegistrationOptions()).handle(request)
        try:
            async with request.form(max_files=0):
                return await (TokenHandler if name == "token" else RevocationHandler)(me, me).handle(request)
        except HTTPException:
            raise invalid("The body must be a form.") from None

    async def register_client(self, info: OAuthClientInformationFull) -> None:
        try:
            client = new_client(info.client_id, info.client_name, [str(uri) for uri in info.redirect_uris or ()])
        except BridgeError as error:
            raise RegistrationError("invalid_redirect_uri", str(error)) from None
        client.secret_digest = info.client_secret and digest(info.client_secret)
        await self._service.clients.store(client)

    async def authenticate_request(self, request: Request) -> KnownClient:
        """Takes the place of the SDK's, which needs secrets in clear."""
        form = await request.form()
        client_id, secret, self._resource = (str(form.get(n, "")) for n in ("client_id", "client_secret", "resource"))
        scheme, _, login = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic":
            with suppress(ValueError):
                client_id, secret = map(unquote, b64decode(login).decode().split(":", 1))
        client = await self._service.clients.stored(client_id)
        if client is None or (client.secret_digest and not hmac.compare_digest(client.secret_digest, digest(secret))):
            raise AuthenticationError("The client is not registered, or its secret is wrong.")
        return KnownClient.of(client)

    async def load_authorization_code(self, client: KnownClient, code: str) -> AuthorizationCode | None:
        facts = await self._load(code, "code")
        return AuthorizationCode(code=code, **facts) if facts else None

    async def load_refresh_token(self, client: KnownClient, token: str) -> RefreshToken | None:
        facts = await self._load(token, "refresh")
        return RefreshToken(token=token, **facts) if facts else None

    async def load_access_token(self, token: str) -> RefreshToken | None:
        facts = await self._load(token, "access")
        return RefreshToken(token=token, **facts) if facts else None

    async def exchange_authorization_code(self, client: KnownClient, code: AuthorizationCode) -> OAuthToken:
        return await self._exchange(code.code)

    async def exchange_refresh_token(self, client: KnownClient, token: RefreshToken, scopes: list[str]) -> OAuthToken:
        return await self._exchange(token.token)

    async def revoke_token(self, token: RefreshToken) -> None:
        await self._service.grants.end(self._found.grant)
        # Only so that the record names whose grant it was.
        with suppress(BridgeError):
            await self._service.grants.acting(self._found)
        self._record("revoke", "ok")

    async def _load(self, secret: str, kind: Kind) -> dict[str, Any] | None:
        if (found := await self._service.grants.find(secret, kind)) is None:
            return None
        self._found = found
        expiry = int(found.token.expires_at.timestamp()) + 1
        return {"scopes": []} | found.token.terms | {"client_id": found.grant.client_id, "expires_at": expiry}

    async def _exchange(self, secret: str) -> OAuthToken:
        found, grants = self._found, self._service.grants
        if self._resource and resource_path(self._context.address(), self._resource) != found.grant.resource:
            raise TokenError("invalid_target", "`resource` is not the one that was granted.")
        if await grants.acting(found) is None:
            raise TokenError("invalid_grant", "The key is no longer valid, or the person must sign in again.")
        issued = await grants.exchange(found, secret)
        if issued is None:
            self._record("token", "permission_denied", "token_reused")
            raise TokenError("invalid_grant", "It was used before, so its grant has ended. Sign in again.")
        return OAuthToken(
            access_token=issued.access_token,
            refresh_token=issued.refresh_token,
            expires_in=int(self._service.settings.access_token_seconds),
            scope=" ".join(found.token.terms["scopes"]) or None,
        )

    def _record(self, name: str, outcome: str, reason: str | None = None) -> None:
        grant, context = self._found.grant, self._context
        who = self._found.principal or context.principal
        with self._service.audit.recording(who, context.request_id, "admin", f"POST /~oauth/{name}") as record:
            record.key_id, record.client, record.subject = grant.holder, grant.client_name, grant.id
            record.outcome, record.reason = outcome, reason


def _with_body(body: bytes, receive: Any) -> Any:
    """Gives a body that was already read, and then whatever else comes."""
    unread = [{"type": "http.request", "body": body, "more_body": False}]

    async def receive_again() -> Any:
        return unread.pop() if unread else await receive()

    return receive_again
