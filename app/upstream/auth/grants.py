"""Which OAuth2 grant a secret stands for, where it may be sent, and how it is asked for."""

from urllib.parse import quote_plus, urlencode

import msgspec
from msgspec import Struct
from multidict import CIMultiDict
from yarl import URL

from app.core.errors import BridgeError
from app.upstream.auth.bindings import OAUTH_TYPES, Credential
from app.upstream.auth.secrets import Secret, SecretReader, basic_token, read_secret
from app.upstream.net.addresses import origin_of, origins_of, web_url
from app.upstream.net.outgoing import Outgoing

_DISCOVERY_PATH = "/.well-known/openid-configuration"
_LOGIN_PARTS = {
    "client_id": "clientId",
    "client_secret": "clientSecret",
    "username": "username",
    "password": "password",
    "refresh_token": "refreshToken",
}
_DOCUMENT_FLOWS = {
    "client_credentials": ("clientCredentials",),
    "password": ("password",),
    "refresh_token": ("refresh", "authorizationCode"),
    "authorization_code": ("authorizationCode", "discovery"),
}


class Grant(Struct, frozen=True):
    """What is asked of whom. Calls that ask the same share a token."""

    type: str
    url: URL
    discover: bool
    """The URL is that of an OpenID configuration, which names the token endpoint."""
    client_id: str
    client_secret: str
    username: str = ""
    password: str = ""
    refresh_token: str = ""
    scopes: tuple[str, ...] = ()
    audience: str = ""
    resource: str = ""
    code: str = ""
    code_verifier: str = ""
    redirect_uri: str = ""

    def __repr__(self) -> str:
        return f"Grant({self.type!r})"

    @property
    def basic_token(self) -> str:
        return basic_token(quote_plus(self.client_id), quote_plus(self.client_secret))

    @property
    def purpose(self) -> str:
        """What a token is asked for. Bindings that share a refresh token may differ in it."""
        return " ".join([*self.scopes, self.audience, self.resource]).strip()

    @property
    def hidden(self) -> list[str]:
        return [self.client_secret, self.password, self.refresh_token, self.basic_token, self.code]


def login_of(credential: Credential, secret: Secret) -> dict[str, str] | None:
    """What the secret offers a token server. None if the secret is used as it is."""
    if credential.type not in OAUTH_TYPES:
        return None
    binding = credential.binding
    login = {field: secret.part(name) for field, name in _LOGIN_PARTS.items()}
    # Ready tokens have colons too, so a string is `id:secret` only where the binding itself speaks of OAuth.
    speaks_of_oauth = (binding.type or binding.token_url or binding.issuer) and not binding.per_user
    if not secret.parts and ":" in secret.value and speaks_of_oauth:
        login["client_id"], login["client_secret"] = secret.pair("clientId", "clientSecret")
    if login["refresh_token"] or login["username"] or login["client_id"]:
        return login
    if login["client_secret"] or login["password"]:
        raise secret.unusable("`clientId` beside `clientSecret`, and `username` beside `password`")
    return None


def client_in(secret: Secret) -> tuple[str, str]:
    """Reads the OAuth client with which a binding's accounts are connected."""
    return secret.pair("clientId", "clientSecret")


def client_of(credential: Credential, secrets: SecretReader) -> tuple[str, str]:
    name = credential.binding.secret
    if credential.client_id:
        return credential.client_id, read_secret(secrets, name).token() if name else ""
    return client_in(read_secret(secrets, name or ""))


def plan_grant(credential: Credential, secret: Secret, secrets: SecretReader) -> Grant | None:
    """How to get a token with this secret. None if the secret is used as it is."""
    login, binding = login_of(credential, secret), credential.binding
    if login is None:
        return None
    if (
        binding.per_user
        and (binding.secret or credential.client_id)
        and login["refresh_token"]
        and not login["client_id"]
    ):
        login["client_id"], login["client_secret"] = client_of(credential, secrets)
    kind = "refresh_token" if login["refresh_token"] else "password" if login["username"] else "client_credentials"
    url, discover = token_endpoint(credential, kind)
    # A refresh token has its scopes already, and one chain of rotations must serve every operation.
    own_scopes = () if binding.per_user else tuple(binding.scopes or ())
    scopes = own_scopes if kind == "refresh_token" else credential.scopes
    target = {"audience": binding.audience or "", "resource": binding.resource or ""}
    return Grant(type=kind, url=url, discover=discover, scopes=scopes, **login, **target)


def configuration_url(issuer: str) -> URL | None:
    return web_url(issuer.removesuffix(_DISCOVERY_PATH).rstrip("/") + _DISCOVERY_PATH)


def token_endpoint(credential: Credential, kind: str) -> tuple[URL, bool]:
    """Gives a URL, and whether it is that of an OpenID configuration."""
    binding, urls = credential.binding, credential.token_urls
    if url := web_url(binding.token_url or ""):
        return url, False
    if binding.issuer and (url := configuration_url(binding.issuer)):
        return url, True
    flow = next((flow for flow in (*_DOCUMENT_FLOWS[kind], *urls) if flow in urls), "")
    url = web_url(urls.get(flow, ""))
    if url is None:
        raise BridgeError(
            "unavailable",
            f"Nothing was sent: the document gives no token URL. An admin can set `auth.{credential.label}.tokenUrl`.",
            reason="no_token_url",
            details={"field": f"auth.{credential.label}"},
        )
    if origin_of(url) not in token_origins(credential):
        raise BridgeError(
            "permission_denied",
            f"Nothing was sent. {unbound_token_url(credential, origin_of(url))}",
            reason="token_origin_not_bound",
            details={"field": f"auth.{credential.label}", "origin": origin_of(url)},
        )
    return url, flow == "discovery"


def token_origins(credential: Credential) -> frozenset[str]:
    return credential.origins.union(origins_of(*credential.binding.token_origins))


def unbound_token_url(credential: Credential, origin: str) -> str:
    return (
        f"The document's token URL is at {origin}, to which the credential `{credential.label}` is not bound. "
        f"If that is right, an admin of system/secret can add it to `auth.{credential.label}.tokenOrigins`."
    )


def client_auth_styles(grant: Grant, credential: Credential) -> list[str]:
    binding = credential.binding
    if binding.client_auth:
        return [binding.client_auth]
    if not grant.client_secret or binding.request_format == "json":
        return ["body"]
    # RFC 6749 has every server accept Basic, but many read only the body, and no document says which.
    return ["basic", "body"]


def token_request(url: URL, grant: Grant, client_auth: str, request_format: str) -> Outgoing:
    headers = CIMultiDict(Accept="application/json")
    fields = {"grant_type": grant.type, "scope": " ".join(grant.scopes), "refresh_token": grant.refresh_token}
    fields |= {"audience": grant.audience, "resource": grant.resource}
    fields |= {"code": grant.code, "code_verifier": grant.code_verifier, "redirect_uri": grant.redirect_uri}
    if grant.type == "password":
        fields |= {"username": grant.username, "password": grant.password}
    if client_auth == "basic":
        headers["Authorization"] = f"Basic {grant.basic_token}"
    else:
        fields |= {"client_id": grant.client_id, "client_secret": grant.client_secret}
    fields = {name: value for name, value in fields.items() if value}
    as_json = request_format == "json"
    headers["Content-Type"] = "application/json" if as_json else "application/x-www-form-urlencoded"
    body = msgspec.json.encode(fields) if as_json else urlencode(fields).encode()
    return Outgoing("POST", url, headers, body)
