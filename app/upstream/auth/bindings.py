"""Which credentials an operation takes: the admin's bindings, completed from the document's security schemes."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Literal

from msgspec import Struct

from app.core.errors import ErrorBody
from app.core.upstream_settings import DEFAULT_BINDING, Binding, CredentialType, UpstreamSettings
from app.upstream.net.addresses import origins_of
from ingest.common.excerpts import clip
from ingest.model import Outline, Security, SecurityScheme

OAUTH_TYPES = ("oauth2", "openIdConnect")

# The types of credential that go where a scheme of each type says.
_PLACED_BY = {"apiKey": ("apiKey", "hmac"), "oauth2": ("oauth2",)}
_SCHEME_NAMES = {"ntlm": "NTLM", "oauth1": "OAuth 1", "negotiate": "Negotiate (Kerberos)", "hawk": "Hawk"}
_QUOTED_WORD = r"""["'`“‘]+([A-Za-z][\w-]{1,30}) ?["'`”’]"""
_PLACEHOLDER = r"(?:[<{\[$]|&lt;|(?-i:YOUR|[xX]{3}))"
# How descriptions name the word before a key: `prefix "Token"`, `'Bearer' [space]`, `Authorization: Token <key>`.
_PREFIX_WORDINGS = re.compile(
    rf"(?:prefix|prepend|preced)\w*:? (?:(?:it|is|of|with|by|the|word|string) )*{_QUOTED_WORD}"
    rf"|{_QUOTED_WORD}+ (?:prefix|\[space\]|followed by a space)"
    rf"|(?:Authorization: |[\"'`])([A-Za-z][\w-]{{1,30}}) {_PLACEHOLDER}",
    re.I,
)
_NO_PREFIX = re.compile(r"\b(?:without|no|not|don.t|never|omit)\b[^.]{0,40}\b(?:prefix|prepend)", re.I)


class Credential(Struct, frozen=True, kw_only=True):
    """A binding with nothing left unsaid. It names secrets, and holds none."""

    label: str
    """The binding's name in `auth`."""
    binding: Binding
    type: CredentialType
    location: Literal["header", "query", "cookie"]
    name: str
    prefix: str
    origins: frozenset[str]
    scopes: tuple[str, ...] = ()
    token_urls: Mapping[str, str] = {}
    """The document's, by flow. `refresh` and `discovery` are among them."""
    authorization_url: str | None = None
    """The document's."""
    scheme: SecurityScheme | None = None
    client_id: str | None = None
    """Of the OAuth client that connects its accounts, if the binding's secret does not hold that."""

    def secret_name(self, key_id: str) -> str | None:
        return self.binding.keys.get(key_id, self.binding.secret)

    def is_bound_for(self, key_id: str) -> bool:
        """An account always is, so that a caller who has none is told to connect one and gets no other."""
        return self.binding.per_user or bool(self.secret_name(key_id))

    @property
    def token_servers(self) -> list[str]:
        """The origins at which its tokens are fetched."""
        own = self.binding.token_url or self.binding.issuer
        return origins_of(*([own] if own else self.token_urls.values()))

    @property
    def refusal(self) -> ErrorBody | None:
        """Why nothing may be sent: the scheme is not supported, and its secret would go out as a Bearer token."""
        scheme, binding = self.scheme, self.binding
        if scheme is None or scheme.type != "unsupported" or self.type == "awsSigV4" or _states_its_form(binding):
            return None
        declared = _SCHEME_NAMES.get(scheme.declared or "") or clip(scheme.declared or "an unknown scheme", 60)
        field = f"auth.{self.label}"
        message = (
            f"`{field}` is for {declared}, which is not supported. "
            f"If the API also takes a key, a token or a password as it is, set `{field}.type`."
        )
        return ErrorBody(
            "unavailable", message, False, "scheme_unsupported", {"field": field, "declared": scheme.declared}
        )


def _states_its_form(binding: Binding) -> bool:
    return bool(binding.type or binding.token_url or binding.issuer or binding.prefix)


def scheme_for(label: str, security: Security | None, outline: Outline) -> SecurityScheme | None:
    """The scheme that a binding stands for. `default` has none, unless a Bearer token could meet no alternative."""
    schemes = outline.security_schemes
    if label in schemes or label != DEFAULT_BINDING:
        return schemes.get(label)
    unsupported = [
        next((schemes[name] for name in names if name in schemes and schemes[name].type == "unsupported"), None)
        for names in security or []
        if names
    ]
    return unsupported[0] if unsupported and all(unsupported) else None


def document_token_urls(scheme: SecurityScheme | None) -> dict[str, str]:
    if scheme is None:
        return {}
    urls = {**scheme.token_urls, "refresh": scheme.refresh_url, "discovery": scheme.discovery_url}
    return {flow: url for flow, url in urls.items() if url}


def complete(
    label: str,
    binding: Binding,
    scheme: SecurityScheme | None = None,
    scopes: Iterable[str] = (),
    locate: Callable[[str], str] = str,
) -> Credential:
    """`locate` turns a URL as the document gives it into the one to call."""
    kind = binding.type or _implied_type(binding, scheme)
    declared = scheme if scheme and kind in _PLACED_BY.get(scheme.type, ()) else None
    location = binding.location or (declared and declared.location) or "header"
    usual_name = "X-MBX-APIKEY" if kind == "hmac" else "Authorization" if location == "header" else "access_token"
    name = binding.name or (declared and declared.name) or usual_name
    return Credential(
        label=label,
        binding=binding,
        type=kind,
        location=location,
        name=name,
        prefix=_prefix(binding, kind, location),
        origins=frozenset(origins_of(*binding.origins)),
        scopes=tuple(sorted(scopes) if binding.scopes is None else binding.scopes),
        token_urls={flow: locate(url) for flow, url in document_token_urls(scheme).items()},
        authorization_url=locate(scheme.authorization_url) if scheme and scheme.authorization_url else None,
        scheme=scheme,
    )


def _implied_type(binding: Binding, scheme: SecurityScheme | None) -> CredentialType:
    if binding.token_url or binding.issuer:
        return "oauth2"
    if scheme and scheme.type != "mutualTLS" and scheme.type != "unsupported":
        return scheme.type
    if scheme and scheme.declared == "awsSigV4" and not binding.prefix:
        return "awsSigV4"
    return "apiKey" if binding.name else "bearer"


def _prefix(binding: Binding, kind: CredentialType, location: str) -> str:
    if binding.prefix is not None:
        # `Token` is a word before the value, while `token=` is joined to it.
        return f"{binding.prefix} " if binding.prefix[-1:].isalnum() else binding.prefix
    if location != "header" or kind in ("apiKey", "hmac"):
        return ""
    return {"basic": "Basic ", "digest": "Digest ", "awsSigV4": "AWS4-HMAC-SHA256 "}.get(kind, "Bearer ")


def described_prefix(scheme: SecurityScheme | None) -> str | None:
    """The word that goes before a key in `Authorization`, if the scheme's description names exactly one."""
    if scheme is None or scheme.type != "apiKey" or (scheme.name or "").lower() != "authorization":
        return None
    description = " ".join(scheme.description[:2000].split())
    words = {"".join(groups) for groups in _PREFIX_WORDINGS.findall(description)}
    # `sk_` is how the keys themselves begin.
    words = {word for word in words if word[-1].isalnum()}
    return words.pop() if len(words) == 1 and not _NO_PREFIX.search(description) else None


def bound_alternatives(
    security: Security | None, outline: Outline, settings: UpstreamSettings
) -> list[dict[str, list[str]]]:
    """The ways to meet a requirement, best first: each maps the bindings that it takes to the scopes needed."""
    if security == []:
        return []
    schemes = outline.security_schemes
    has_certificate = settings.network and settings.network.client_certificate
    met_by_tls = {name for name, scheme in schemes.items() if scheme.type == "mutualTLS" and has_certificate}
    alternatives = [
        {name: scopes for name, scopes in alternative.items() if name not in met_by_tls}
        for alternative in security or []
        if alternative and all(name in settings.auth or name in met_by_tls for name in alternative)
    ]
    if DEFAULT_BINDING in settings.auth:
        alternatives.append({DEFAULT_BINDING: []})
    # A person's own account comes before any shared one.
    return sorted(alternatives, key=lambda names: not any(settings.auth[name].per_user for name in names))


def unbound_origin(field: str, origin: str) -> str:
    return (
        f"The credential in `{field}` is not bound to {origin}. "
        f"If it may go there, an admin of system/secret can add that origin to `{field}.origins`."
    )
