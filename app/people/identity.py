"""The OpenID Connect provider at which people sign in."""

import json
from typing import Any

import msgspec
from cachetools import TTLCache
from msgspec import Struct
from multidict import CIMultiDict
from yarl import URL

from app.core.errors import BridgeError
from app.core.on_demand import imported
from app.core.upstream_settings import Binding
from app.people.flows import Flow
from app.settings import Settings
from app.upstream.auth.bindings import complete
from app.upstream.auth.grants import Grant, configuration_url
from app.upstream.client import Upstreams
from app.upstream.error_replies import may_pass, one_line
from app.upstream.net.addresses import origins_of, web_url
from app.upstream.net.outgoing import Outgoing, can_carry
from app.upstream.routing import Route

SECONDS = 10
MOST_BYTES = 256 * 1024
CONFIGURATION_SECONDS = 600
CLOCK_SKEW_SECONDS = 60
WANTED_SCOPES = ("profile", "email", "groups", "offline_access")
ALGORITHMS = [*(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)), "EdDSA"]
# These are about one token, and not about the person.
_OF_THE_TOKEN = "aud azp exp iat nbf jti nonce at_hash c_hash auth_time sid session_state typ rh uti aio"


class Configuration(Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    scopes_supported: list[str] | None = None


class Refused(BridgeError):
    """The provider does not vouch for the person."""

    def __init__(self, why: str) -> None:
        super().__init__("permission_denied", why, reason="sign_in_refused")


class IdentityProvider:
    def __init__(self, settings: Settings, upstreams: Upstreams) -> None:
        self._settings = settings
        self._upstreams = upstreams
        self._known: TTLCache[None, Configuration] = TTLCache(1, CONFIGURATION_SECONDS)

    async def start_url(self, flow: Flow, redirect_uri: str) -> str:
        found, settings = await self._configuration(), self._settings
        offered = [name for name in WANTED_SCOPES if name in (found.scopes_supported or WANTED_SCOPES[:2])]
        scopes = dict.fromkeys(["openid", *(settings.oidc_scopes.replace(",", " ").split() or offered)])
        endpoint = _url(found.authorization_endpoint)
        return flow.start_url(endpoint, settings.oidc_client_id, redirect_uri, scope=" ".join(scopes), nonce=flow.nonce)

    async def redeem(self, flow: Flow, code: str, redirect_uri: str, issuer: str | None) -> dict[str, Any]:
        """Exchanges a code for tokens. `issuer` is who the browser says that it came from."""
        if issuer not in (None, (await self._configuration()).issuer):
            raise Refused("The answer came from another identity provider than the one that was asked.")
        return await self._ask("authorization_code", code=code, code_verifier=flow.verifier, redirect_uri=redirect_uri)

    async def refresh(self, refresh_token: str) -> dict[str, Any]:
        return await self._ask("refresh_token", refresh_token=refresh_token)

    async def claims_in(self, issued: dict[str, Any], nonce: str | None = None) -> dict[str, Any]:
        """Gives what the ID token and the user info say. A refresh has no `nonce`, and may lack either."""
        found = await self._configuration()
        claims = await self._verified(str(issued.get("id_token")), found) if nonce or "id_token" in issued else {}
        if nonce and claims.get("nonce") != nonce:
            raise Refused("The ID token is for another sign-in.")
        if found.userinfo_endpoint:
            info = await self._get(found.userinfo_endpoint, dict[str, Any], issued["access_token"])
            if claims and info.get("sub") != claims["sub"]:
                raise Refused("The user info is about someone else than the ID token.")
            claims = info | claims
        subject = claims.get("sub")
        if not (isinstance(subject, str) and 0 < len(subject) <= 255 and subject.isprintable()):
            raise Refused("The identity provider did not say who signed in.")
        kept = {name: value for name, value in claims.items() if name not in _OF_THE_TOKEN.split()}
        # A name that the provider cut short may end in half a character, which could not be stored.
        return dict(json.loads(json.dumps(kept, ensure_ascii=False).encode(errors="replace")))

    async def _verified(self, id_token: str, found: Configuration) -> dict[str, Any]:
        await imported("jwt")
        import jwt

        # Read each time, so that a key which the provider adds or withdraws counts at once.
        published = await self._get(found.jwks_uri, dict[str, Any])
        client_id = self._settings.oidc_client_id
        try:
            named = jwt.get_unverified_header(id_token).get("kid")
            keys = [k for k in jwt.PyJWKSet.from_dict(published).keys if named in (None, k.key_id)]
            if not keys:
                raise Refused("The ID token is signed with a key that the identity provider does not publish.")
            claims: dict[str, Any] = jwt.decode(
                id_token,
                keys[0].key,
                ALGORITHMS,
                audience=client_id,
                issuer=found.issuer,
                leeway=CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "iat", "sub"]},
            )
        except (jwt.PyJWTError, TypeError) as error:
            raise Refused(f"The ID token is not valid: {one_line(str(error))}.") from None
        if claims.get("azp", client_id) != client_id:
            raise Refused("The ID token was issued to another client.")
        return claims

    async def _ask(self, kind: str, **fields: Any) -> dict[str, Any]:
        url, settings = _url((await self._configuration()).token_endpoint), self._settings
        grant = Grant(kind, url, False, settings.oidc_client_id, settings.oidc_client_secret, **fields)
        route = Route(base_url=None, trusted=frozenset(origins_of(str(url))), timeout=SECONDS)
        try:
            return await self._upstreams.tokens.fetch(grant, complete("sign-in", Binding(per_user=True)), route)
        except BridgeError as error:
            if error.body.reason == "not_connected":
                raise Refused("The identity provider has ended this sign-in.") from None
            if error.body.reason != "token_refused" or error.body.retryable:
                raise _unavailable(str(error)) from None
            advice = "If it happens again, an admin can check SPECBRIDGE_OIDC_CLIENT_ID and its secret."
            raise _unavailable(f"It answered {error.body.details['answer']}. {advice}") from None

    async def _configuration(self) -> Configuration:
        if known := self._known.get(None):
            return known
        issuer = self._settings.oidc_issuer
        found: Configuration = await self._get(str(configuration_url(issuer)), Configuration)
        if configuration_url(found.issuer) != configuration_url(issuer):
            raise _unavailable(f"It calls itself {one_line(found.issuer)}. Set SPECBRIDGE_OIDC_ISSUER to that.")
        self._known[None] = found
        return found

    async def _get(self, address: str, shape: Any, token: str | None = None) -> Any:
        request = Outgoing("GET", _url(address), CIMultiDict(Accept="application/json"), trusted=True)
        if token and can_carry("header", token):
            request.headers["Authorization"] = f"Bearer {token}"
        try:
            answer = await self._upstreams.exchange(request, "sign-in", SECONDS, MOST_BYTES)
        except BridgeError as error:
            raise _unavailable(str(error)) from None
        if token and answer.status in (401, 403):
            raise Refused("The identity provider no longer accepts this person.")
        if answer.status != 200:
            advice = "" if may_pass(answer.status) else " Check SPECBRIDGE_OIDC_ISSUER."
            raise _unavailable(f"{request.url} answered {answer.status}.{advice}")
        try:
            return msgspec.json.decode(answer.content, type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise _unavailable(f"{request.url} is not as OpenID Connect describes: {error}.") from None


def _url(address: str) -> URL:
    if url := web_url(address):
        return url
    raise _unavailable(f"Its configuration names {one_line(address)}, which is not a URL.")


def _unavailable(cause: str) -> BridgeError:
    message = f"The identity provider cannot be asked. {cause}"
    return BridgeError("unavailable", message, reason="identity_provider_away", retryable=True)
