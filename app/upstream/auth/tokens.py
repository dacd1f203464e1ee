"""OAuth2 and OpenID Connect access tokens: fetched once, kept until they expire, renewed when refused."""

import asyncio
import time
from typing import Any

import msgspec
from cachetools import LRUCache
from msgspec import Struct
from multidict import CIMultiDict
from yarl import URL

from app.core.errors import BridgeError
from app.settings import Settings
from app.upstream.auth.bindings import Credential
from app.upstream.auth.grants import Grant, client_auth_styles, plan_grant, token_request
from app.upstream.auth.masking import Mask
from app.upstream.auth.rotations import Rotations
from app.upstream.auth.secrets import Secret, SecretReader, fold, not_connected
from app.upstream.error_replies import may_pass, one_line
from app.upstream.net.addresses import origin_of, web_url
from app.upstream.net.outgoing import Answer, Budget, Outgoing
from app.upstream.net.transport import Transport
from app.upstream.routing import Route

_USUAL_LIFETIME = 3600
_RENEWAL_MARGIN = 30


class _Holding(Struct):
    access_token: str = ""
    expires_at: float = 0
    fetching: "asyncio.Task[str] | None" = None

    def serves(self, refused: list[str]) -> bool:
        return time.time() < self.expires_at and self.access_token not in refused


class Tokens:
    def __init__(self, settings: Settings, transport: Transport, secrets: SecretReader, rotations: Rotations) -> None:
        self._secrets = secrets
        self._settings = settings
        self._transport = transport
        self._rotations = rotations
        self._holdings: LRUCache[Grant, _Holding] = LRUCache(maxsize=4096)
        self._fetches: set[asyncio.Task[str]] = set()

    async def get(
        self, credential: Credential, name: str, route: Route, budget: Budget, refused: list[str]
    ) -> tuple[str, Grant] | None:
        """A live token that is not among those `refused`, and its grant. None if the named secret is a token."""
        secret = self._rotations.newest(name)
        grant = plan_grant(credential, secret, self._secrets)
        if grant is None:
            return None
        holding = self._holdings.get(grant)
        if holding is None:
            holding = self._holdings[grant] = _stored_holding(grant, secret)
        if holding.serves(refused):
            return holding.access_token, grant
        if holding.fetching is None or holding.fetching.done():
            # A task of its own, so that a caller who gives up loses neither the others' token nor a rotation.
            holding.fetching = asyncio.create_task(self._renew(holding, grant, credential, name, route))
            self._fetches.add(holding.fetching)
            holding.fetching.add_done_callback(self._fetched)
        try:
            async with asyncio.timeout_at(budget.deadline):
                return await asyncio.shield(holding.fetching), grant
        except TimeoutError:
            message = f"No token came from {origin_of(grant.url)} in time. {budget.time_limit}."
            details = {"origin": origin_of(grant.url)}
            raise BridgeError("unavailable", message, reason="token_timeout", details=details, retryable=True) from None

    async def close(self) -> None:
        """Waits for fetches under way, since one may hold the only copy of a refresh token."""
        await asyncio.gather(*self._fetches, return_exceptions=True)
        await self._rotations.close()

    def _fetched(self, task: asyncio.Task[str]) -> None:
        self._fetches.discard(task)
        # Its callers may all have left, and asyncio logs an error that nobody has looked at.
        if not task.cancelled():
            task.exception()

    async def _renew(self, holding: _Holding, grant: Grant, credential: Credential, name: str, route: Route) -> str:
        holding.expires_at = 0
        if not grant.refresh_token:
            return _hold(holding, await self.fetch(grant, credential, route))
        async with self._rotations.turn(name, self._budget(route).deadline) as secret:
            newest = plan_grant(credential, secret, self._secrets)
            if newest is None:
                return secret.token()
            # Whoever had the turn before may have renewed it already.
            stored = _stored_holding(newest, secret)
            if newest != grant:
                if stored.serves([holding.access_token]):
                    return stored.access_token
                holding = self._holdings[newest] = stored
            issued = await self.fetch(newest, credential, route)
            token, rotated = _hold(holding, issued), issued.get("refresh_token")
            rotated = rotated if rotated and isinstance(rotated, str) else newest.refresh_token
            # There can be more accounts than holdings, so theirs is stored whether or not it has rotated.
            if newest.refresh_token and (rotated != newest.refresh_token or credential.binding.per_user):
                self._rotations.rotate(secret, _rotated_value(secret, rotated, holding, newest))
            return token

    def _budget(self, route: Route) -> Budget:
        return Budget.starting_now(self._settings, route.timeout, "tokens")

    async def fetch(self, grant: Grant, credential: Credential, route: Route) -> dict[str, Any]:
        """Asks a token server, and gives its whole answer."""
        budget = self._budget(route)
        url = await self.discover(grant.url, route, "token_endpoint") if grant.discover else grant.url
        refusals = {}
        for style in client_auth_styles(grant, credential):
            request = token_request(url, grant, style, credential.binding.request_format)
            answer = refusals[style] = await self._exchange(request, route, budget)
            issued = json_object(answer)
            if answer.status < 300 and issued.get("access_token") and isinstance(issued["access_token"], str):
                return issued
            if answer.status not in (400, 401, 403) or issued.get("error") == "invalid_grant":
                break
        raise _refusal(url, refusals, grant, credential)

    async def discover(self, url: URL, route: Route, name: str) -> URL:
        """Finds an endpoint in an OpenID configuration."""
        request = Outgoing("GET", url, CIMultiDict(Accept="application/json"))
        answer = await self._exchange(request, route, self._budget(route))
        endpoint = web_url(str(json_object(answer).get(name)))
        if endpoint is None or (url.scheme, endpoint.scheme) == ("https", "http"):
            status = answer.status
            message = f"No token: the OpenID configuration at {origin_of(url)} ({status}) has no usable {name}."
            raise BridgeError(
                "unavailable",
                f"{message} Check the binding's `issuer`.",
                reason="no_token_url",
                details={"origin": origin_of(url), "status": status},
                retryable=may_pass(status),
            )
        return endpoint

    async def _exchange(self, request: Outgoing, route: Route, budget: Budget) -> Answer:
        """Follows no redirect, which would take the client's secret along."""
        request.trusted, request.network = origin_of(request.url) in route.trusted, route.network
        try:
            return await self._transport.exchange(request, budget)
        except BridgeError as error:
            body = error.body
            raise BridgeError(
                body.code, f"No token. {error}", reason=body.reason, details=body.details, retryable=body.retryable
            ) from None


def _hold(holding: _Holding, issued: dict[str, Any]) -> str:
    """A token with no lifetime left serves only the calls that waited for it."""
    lifetime = _seconds(issued.get("expires_in"), _USUAL_LIFETIME)
    holding.access_token = str(issued["access_token"])
    holding.expires_at = time.time() + lifetime - min(_RENEWAL_MARGIN, lifetime / 10)
    return holding.access_token


def account_value(issued: dict[str, Any], grant: Grant) -> str:
    """Turns a token server's answer into what an account holds."""
    holding, refresh_token = _Holding(), issued.get("refresh_token")
    value: dict[str, Any] = {"accessToken": _hold(holding, issued)}
    if isinstance(refresh_token, str) and refresh_token:
        value |= {"refreshToken": refresh_token, "issuedFor": grant.purpose}
    if "refreshToken" in value or "expires_in" in issued:
        value["expiresAt"] = holding.expires_at
    return msgspec.json.encode(value).decode()


def has_run_out(secret: Secret) -> bool:
    """Whether it is a token that has expired, and that nothing renews."""
    return "refreshtoken" not in secret.parts and 0 < _seconds(secret.parts.get("expiresat"), 0) < time.time()


def _stored_holding(grant: Grant, secret: Secret) -> _Holding:
    access_token = secret.parts.get("accesstoken", "")
    if not access_token or secret.parts.get("issuedfor", grant.purpose) != grant.purpose:
        return _Holding()
    return _Holding(access_token, _seconds(secret.parts.get("expiresat"), 0))


def _rotated_value(secret: Secret, refresh_token: str, holding: _Holding, grant: Grant) -> str:
    """The access token is stored too, or replicas would each rotate in turn to get one."""
    news = {
        "refreshToken": refresh_token,
        "accessToken": holding.access_token,
        "expiresAt": holding.expires_at,
        "issuedFor": grant.purpose,
    }
    parts = msgspec.json.decode(secret.value[secret.value.index("{") :].strip())
    kept = {name: part for name, part in parts.items() if fold(name) not in map(fold, news)}
    return msgspec.json.encode(kept | news).decode()


def _refusal(url: URL, answers: dict[str, Answer], grant: Grant, credential: Credential) -> BridgeError:
    """Quotes the answer to each way of sending the client's secret, since either may name the real cause."""
    quotes: dict[str, str] = {}
    for style, answer in answers.items():
        status, issued = answer.status, json_object(answer)
        # Only the standard error fields are quoted: the rest may hold tokens that no mask knows.
        cause = ": ".join(str(issued[field]) for field in ("error", "error_description") if issued.get(field))
        quotes.setdefault(f"{status} ({one_line(Mask(grant.hidden).in_text(cause)) or 'no access_token'})", style)
    said = [quote if len(quotes) == 1 else f"{quote} to `clientAuth: {style}`" for quote, style in quotes.items()]
    message = f"No token for the credential `{credential.label}`: {origin_of(url)} answered {', and '.join(said)}."
    details = {"field": f"auth.{credential.label}", "origin": origin_of(url), "status": status, "answer": said[-1]}
    if may_pass(status):
        return BridgeError("unavailable", message, reason="token_refused", details=details, retryable=True)
    # Servers name an ended refresh token in many ways, but agree on the name for a fault of the client.
    is_clients_fault = all(json_object(answer).get("error") == "invalid_client" for answer in answers.values())
    # Some refuse with a 200, but one that is no JSON is a page that stands in for the server.
    is_refusal = status in (400, 401) or (status == 200 and bool(issued))
    if credential.binding.per_user and grant.refresh_token and is_refusal and not is_clients_fault:
        return not_connected(
            credential.label, f"Your account is no longer connected: {origin_of(url)} answered {said[-1]}."
        )
    return BridgeError(
        "permission_denied",
        f"{message} An admin can check its secret, `tokenUrl` and `scopes`.",
        reason="token_refused",
        details=details,
    )


def json_object(answer: Answer) -> dict[str, Any]:
    try:
        return msgspec.json.decode(answer.content, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return {}


def _seconds(value: object, default: float) -> float:
    """Servers give seconds as numbers or as strings."""
    try:
        seconds = float(str(value))
    except ValueError:
        return default
    # Some say -1 for a token that does not expire.
    return seconds if 0 <= seconds < 2**53 else default
