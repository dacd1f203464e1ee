"""OAuth2 and OpenID Connect access tokens: fetched once, kept until they expire, renewed when refused."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from cachetools import LRUCache
from msgspec import Struct
from multidict import CIMultiDict
from yarl import URL

from app.core.errors import BridgeError
from app.settings import Settings
from app.upstream.auth.bindings import Credential
from app.upstream.auth.grants import Grant, client_auth_styles, token_request
from app.upstream.auth.masking import Mask
from app.upstream.auth.secrets import Secret, SecretReader, fold
from app.upstream.error_replies import may_pass, one_line
from app.upstream.net.addresses import origin_of, web_url
from app.upstream.net.outgoing import Answer, Budget, Outgoing
from app.upstream.net.transport import Transport
from app.upstream.routing import Route

RotationHandler = Callable[[str, str], Awaitable[None]]

_USUAL_LIFETIME = 3600
_RENEWAL_MARGIN = 30

logger = logging.getLogger(__name__)


class _Holding(Struct):
    refresh_token: str
    """The newest, which is ahead of the secret's until a rotation has been stored."""
    access_token: str = ""
    expires_at: float = 0
    fetching: "asyncio.Task[str] | None" = None


class Tokens:
    def __init__(
        self, settings: Settings, transport: Transport, secrets: SecretReader, on_rotate: RotationHandler | None
    ) -> None:
        self._settings = settings
        self._transport = transport
        self._secrets = secrets
        self._on_rotate = on_rotate
        self._holdings: LRUCache[Grant, _Holding] = LRUCache(maxsize=4096)

    async def get(
        self, grant: Grant, credential: Credential, secret: Secret, route: Route, budget: Budget, refused: list[str]
    ) -> str:
        """A live token that is not among those `refused`."""
        holding = self._holdings.get(grant)
        if holding is None:
            holding = self._holdings[grant] = _stored_holding(grant, secret)
        if time.time() < holding.expires_at and holding.access_token not in refused:
            return holding.access_token
        if holding.fetching is None:
            # A task of its own, so that a caller who gives up loses neither the others' token nor a rotation.
            holding.fetching = asyncio.create_task(self._renew(holding, grant, credential, secret, route))
            holding.fetching.add_done_callback(lambda task: task.cancelled() or task.exception())
        try:
            async with asyncio.timeout_at(budget.deadline):
                return await asyncio.shield(holding.fetching)
        except TimeoutError:
            message = f"No token came from {origin_of(grant.url)} in time. {budget.time_limit}."
            details = {"origin": origin_of(grant.url)}
            raise BridgeError("unavailable", message, reason="token_timeout", details=details, retryable=True) from None

    async def close(self) -> None:
        """Waits for fetches under way, since one may hold the only copy of a refresh token."""
        fetching = {holding.fetching for holding in self._holdings.values() if holding.fetching}
        await asyncio.gather(*fetching, return_exceptions=True)

    async def _renew(
        self, holding: _Holding, grant: Grant, credential: Credential, secret: Secret, route: Route
    ) -> str:
        holding.expires_at = 0
        try:
            current = msgspec.structs.replace(grant, refresh_token=holding.refresh_token)
            issued = await self._fetch(current, credential, route)
            lifetime = _number(issued.get("expires_in")) or _USUAL_LIFETIME
            holding.access_token = str(issued["access_token"])
            holding.expires_at = time.time() + lifetime - min(_RENEWAL_MARGIN, lifetime / 10)
            rotated = issued.get("refresh_token")
            if grant.refresh_token and rotated and isinstance(rotated, str) and rotated != holding.refresh_token:
                holding.refresh_token = rotated
                self._holdings[msgspec.structs.replace(grant, refresh_token=rotated)] = holding
                await self._store_rotation(holding, secret)
            return holding.access_token
        finally:
            holding.fetching = None

    async def _store_rotation(self, holding: _Holding, secret: Secret) -> None:
        """The access token is stored too, or replicas would each rotate in turn to get one."""
        if self._on_rotate is None or self._secrets(secret.name) != secret.value:
            return
        news = {"refreshToken": holding.refresh_token, "accessToken": holding.access_token}
        replaced = {"refreshtoken", "accesstoken", "expiresat"}
        kept = {name: part for name, part in msgspec.json.decode(secret.value).items() if fold(name) not in replaced}
        value = msgspec.json.encode({**kept, **news, "expiresAt": int(holding.expires_at)}).decode()
        try:
            await self._on_rotate(secret.name, value)
        except Exception as error:
            # The call can go on with the token in memory. The error's text might quote the value.
            logger.warning("The new refresh token of secret %r was not stored: %s", secret.name, type(error).__name__)

    async def _fetch(self, grant: Grant, credential: Credential, route: Route) -> dict[str, Any]:
        budget = Budget.starting_now(self._settings, route.timeout, "tokens")
        url = await self._discover(grant.url, route, budget) if grant.discover else grant.url
        for style in client_auth_styles(grant, credential):
            request = token_request(url, grant, style, credential.binding.request_format)
            answer = await self._exchange(request, route, budget)
            issued = _json_object(answer)
            if answer.status < 300 and issued.get("access_token") and isinstance(issued["access_token"], str):
                return issued
            if answer.status not in (400, 401, 403) or issued.get("error") == "invalid_grant":
                break
        raise _refusal(url, answer, issued, grant, credential)

    async def _discover(self, url: URL, route: Route, budget: Budget) -> URL:
        answer = await self._exchange(Outgoing("GET", url, CIMultiDict(Accept="application/json")), route, budget)
        endpoint = web_url(str(_json_object(answer).get("token_endpoint")))
        if endpoint is None or (url.scheme, endpoint.scheme) == ("https", "http"):
            status = answer.status
            message = f"No token: the OpenID configuration at {origin_of(url)} ({status}) has no usable token_endpoint."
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


def _stored_holding(grant: Grant, secret: Secret) -> _Holding:
    access_token = secret.parts.get("accesstoken", "")
    return _Holding(grant.refresh_token, access_token, _number(secret.parts.get("expiresat")) if access_token else 0)


def _refusal(url: URL, answer: Answer, issued: dict[str, Any], grant: Grant, credential: Credential) -> BridgeError:
    status = answer.status
    # Only the standard error fields are quoted: the rest may hold tokens that no mask knows.
    reason = ": ".join(str(issued[field]) for field in ("error", "error_description") if issued.get(field))
    message = (
        f"No token for the credential `{credential.label}`: {origin_of(url)} answered {status} "
        f"({one_line(Mask(grant.hidden).in_text(reason)) or 'no access_token'})."
    )
    details = {"field": f"auth.{credential.label}", "origin": origin_of(url), "status": status}
    if may_pass(status):
        return BridgeError("unavailable", message, reason="token_refused", details=details, retryable=True)
    return BridgeError(
        "permission_denied",
        f"{message} An admin can check its secret, `tokenUrl` and `scopes`.",
        reason="token_refused",
        details=details,
    )


def _json_object(answer: Answer) -> dict[str, Any]:
    try:
        return msgspec.json.decode(answer.content, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return {}


def _number(value: object) -> float:
    """Servers give seconds as numbers or as strings. Zero stands for anything else."""
    try:
        seconds = float(str(value))
    except ValueError:
        return 0
    return seconds if 0 < seconds < 2**53 else 0
