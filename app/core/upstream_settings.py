"""The settings of a spec that say how its upstream is reached."""

from typing import Literal

from msgspec import Struct, field

CredentialType = Literal["apiKey", "bearer", "basic", "digest", "oauth2", "openIdConnect", "hmac", "awsSigV4"]

DEFAULT_BINDING = "default"


class Binding(Struct, rename="camel", omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    """Ties a stored secret to a security scheme. Whatever is left out comes from the document's scheme."""

    secret: str | None = None
    keys: dict[str, str] = {}
    """Key id to secret name, for keys that act as users of their own."""
    per_user: bool = False
    """Each caller's own account is sent. `secret` then holds the OAuth client with which accounts are connected."""
    origins: list[str] = []
    """The only origins that receive the credential. Filled in when the binding is set."""
    always: bool = False
    """Send it with every call, whatever the operation requires: a fixed secret header or cookie."""
    type: CredentialType | None = None
    location: Literal["header", "query", "cookie"] | None = field(default=None, name="in")
    name: str | None = None
    prefix: str | None = None
    authorization_url: str | None = None
    token_url: str | None = None
    issuer: str | None = None
    token_origins: list[str] = []
    """Where the document's token and discovery URLs may be, besides `origins`. Filled in when the binding is set."""
    scopes: list[str] | None = None
    audience: str | None = None
    resource: str | None = None
    """With `audience`, how token servers are told which API a token is for."""
    client_auth: Literal["basic", "body"] | None = None
    request_format: Literal["form", "json"] = "form"
    recv_window: int | None = None
    """For `hmac`: the milliseconds for which a signed request stays valid."""
    region: str | None = None
    service: str | None = None
    """With `region`, what an `awsSigV4` signature is for."""


class Network(Struct, rename="camel", omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    proxy: str | None = None
    proxy_secret: str | None = None
    ca: str | None = None
    """Certificates to trust, as PEM."""
    client_certificate: str | None = None
    """The name of a secret that holds a certificate and its key, as PEM."""
    origins: list[str] = []
    """The only origins that are shown the client certificate. Filled in when it is set."""


class UpstreamSettings(Struct, rename="camel", omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    base_url: str | None = None
    servers: dict[str, str] = {}
    auth: dict[str, Binding] = {}
    headers: dict[str, str] = {}
    cookies: dict[str, str] = {}
    network: Network | None = None
    timeout: float | None = None
    keep_cookies: bool | None = None
    """Keep the cookies that the API sets, for each caller, and send them with later calls."""

    def secret_names(self) -> list[str]:
        """The stored secrets that these settings use."""
        return list(dict.fromkeys(self.secret_fields().values()))

    def secret_fields(self) -> dict[str, str]:
        """Each field that names a stored secret, with that name."""
        fields = {}
        for label, binding in self.auth.items():
            fields[f"auth.{label}.secret"] = binding.secret
            fields |= {f"auth.{label}.keys.{key_id}": name for key_id, name in binding.keys.items()}
        if self.network:
            fields["network.proxySecret"] = self.network.proxy_secret
            fields["network.clientCertificate"] = self.network.client_certificate
        return {field: name for field, name in fields.items() if name}
