"""From a spec's settings and its document to where an operation's calls go, and what goes with them."""

import re
import ssl
from collections.abc import Callable, Container, Iterable, Mapping

from msgspec import Struct, structs
from yarl import URL

from app.core.errors import BridgeError, invalid
from app.core.upstream_settings import DEFAULT_BINDING, Binding, Network, UpstreamSettings
from app.upstream.auth.bindings import (
    OAUTH_TYPES,
    Credential,
    bound_alternatives,
    complete,
    document_token_urls,
    scheme_for,
)
from app.upstream.auth.masking import MASK, is_credential_name
from app.upstream.decoding import classify
from app.upstream.net.addresses import has_login, origin_of, origins_of, web_url
from app.upstream.net.outgoing import can_carry, pair_name, query_pairs, split_cookies
from app.upstream.net.tls import trust
from ingest.common.arguments import HEADER_NAME, TRANSPORT_HEADERS
from ingest.model import Effect, Operation, Outline, SecurityScheme
from ingest.rows import Usage

# An admin may turn compression off for a server that gets it wrong.
_CONNECTION_HEADERS = TRANSPORT_HEADERS - {"accept-encoding"}
_LONGEST_TIMEOUT = 24 * 3600
_KEY_PARAMETERS = frozenset({"sig", "code", "appid", "pwd", "pass"})
_LIKE_A_KEY = re.compile(r"[A-Za-z0-9]{20}")
_AWS_NAME = re.compile(r"[\w.*-]+", re.ASCII)


class Route(Struct, frozen=True, kw_only=True):
    base_url: str | None
    """Percent-encoded, with no slash at the end of its path. None if there is no usable server."""
    query_keys: tuple[str, ...] = ()
    """The pairs in the query of `base_url` that look like credentials."""
    trusted: frozenset[str] = frozenset()
    """The origins that an admin named. Any other must have a public address."""
    may_redirect_to: Callable[[str], bool] | None = None
    """Says whether a redirect may lead to a host, where not every host will do."""
    alternatives: tuple[tuple[Credential, ...], ...] = ()
    always: tuple[Credential, ...] = ()
    per_user: tuple[Credential, ...] = ()
    """Those of the above that take the caller's own account."""
    headers: Mapping[str, str] = {}
    default_headers: Mapping[str, str] = {}
    """Fixed headers that give way to the request's own."""
    cookies: Mapping[str, str] = {}
    hidden: tuple[str, ...] = ()
    """Secrets that a fixed header carries in another spelling, and that a reply must not show."""
    network: Network | None = None
    timeout: float | None = None
    expects_json: bool = False
    """The document promises a JSON reply."""
    accept: str = ""
    """The `Accept` that comes from the document."""
    only_reads: bool | None = None
    """By the tool's effect. None leaves it to the method."""
    cookie_scope: str | None = None
    """The id of the spec whose cookie jar is used, if it keeps cookies."""

    def shown(self, pair: str) -> str:
        """A pair of a query, masked if it is one of `query_keys`."""
        return f"{pair.partition('=')[0]}={MASK}" if pair in self.query_keys else pair

    def credentials(self, key_id: str, connected: Container[str] = ()) -> list[Credential]:
        """The first alternative that is wholly bound for this key, and whatever goes with every call.

        Among those that take accounts, one whose bindings are all `connected` is preferred.
        """
        chosen = [credential for credential in self.always if credential.is_bound_for(key_id)]
        bound = [each for each in self.alternatives if all(credential.is_bound_for(key_id) for credential in each)]
        if connected:
            bound.sort(key=lambda each: {c.label in connected for c in each if c.binding.per_user} != {True})
        return chosen + [credential for each in bound[:1] for credential in each if not credential.binding.always]


def plan_route(
    operation: Operation,
    outline: Outline,
    settings: UpstreamSettings,
    source_url: str | None,
    *,
    spec_id: str | None = None,
    effect: Effect | None = None,
) -> Route:
    server = choose_server(operation.servers, outline, settings, source_url)

    def credential(name: str, scopes: Iterable[str] = ()) -> Credential:
        return plan_credential(name, scheme_for(name, operation.security, outline), settings, server, scopes)

    headers = {name: value for name, value in settings.headers.items() if name.lower() != "cookie"}
    cookie_header = "; ".join(value for name, value in settings.headers.items() if name not in headers)
    # A body's type is part of the body: a fixed one would break forms and uploads.
    callers = {"content-type", *(each.name.lower() for each in operation.parameters if each.location == "header")}
    defaults = {name for name in headers if name.lower() in callers and not is_credential_name(name)}
    success = operation.success
    alternatives = tuple(
        tuple(credential(name, scopes) for name, scopes in alternative.items())
        for alternative in bound_alternatives(operation.security, outline, settings)
    )
    always = tuple(credential(name) for name, binding in settings.auth.items() if binding.always)
    return Route(
        base_url=_without_last_slash(server) if server else None,
        query_keys=tuple(query_pairs(server, holds_key)) if server else (),
        trusted=trusted_origins(settings, source_url),
        alternatives=alternatives,
        always=always,
        per_user=tuple(each for group in (always, *alternatives) for each in group if each.binding.per_user),
        headers={name: value for name, value in headers.items() if name not in defaults},
        default_headers={name: value for name, value in headers.items() if name in defaults},
        cookies=split_cookies(cookie_header) | settings.cookies,
        network=settings.network,
        timeout=settings.timeout,
        accept=operation.accept or "",
        expects_json=bool(success and classify(success.media_type or "")[0] == "json"),
        only_reads=None if effect is None else effect == "read",
        cookie_scope=spec_id if settings.keep_cookies else None,
    )


def plan_credential(
    name: str, scheme: SecurityScheme | None, settings: UpstreamSettings, server: URL | None, scopes: Iterable[str] = ()
) -> Credential:
    def locate(token_url: str) -> str:
        url = web_url(token_url, server)
        return str(_mapped(url, settings)) if url else token_url

    return complete(name, settings.auth[name], scheme, scopes, locate)


def choose_server(
    own_servers: Iterable[str], outline: Outline, settings: UpstreamSettings, source_url: str | None
) -> URL | None:
    """The admin's `baseUrl`, or the first usable server. It keeps a last slash, on which relative URLs depend."""
    if settings.base_url:
        return web_url(settings.base_url)
    for server in [*filter(None, own_servers), *outline.servers] or ["/"]:
        # A bare scheme as the base completes `//host/path`, and leaves other relative servers without a host.
        if "{" not in server and (url := web_url(server, source_url or "https:")):
            return _mapped(url, settings)
    return None


def choose_base_url(
    own_servers: Iterable[str], outline: Outline, settings: UpstreamSettings, source_url: str | None
) -> str | None:
    server = choose_server(own_servers, outline, settings, source_url)
    return _without_last_slash(server) if server else None


def shown_urls(route: Route, path: str) -> tuple[str, str]:
    """The base URL, and the full URL of a path key, as any caller may see them."""
    base, _, base_query = (route.base_url or "").partition("?")
    path, _, own_query = path.partition("#")[0].partition("?")
    base_query = "&".join(route.shown(pair) for pair in base_query.split("&"))
    full_query = "&".join(filter(None, [base_query, own_query]))
    return base + (base_query and f"?{base_query}"), base + path + (full_query and f"?{full_query}")


def holds_key(pair: str) -> bool:
    """Whether a pair in the query of a base URL is a credential, by its name or by how its value looks."""
    name, value = pair_name(pair), pair.partition("=")[2]
    return bool(value and (is_credential_name(name) or name.lower() in _KEY_PARAMETERS or _LIKE_A_KEY.search(value)))


def _without_last_slash(url: URL) -> str:
    path, mark, query = str(url).partition("?")
    return path.rstrip("/") + mark + query


def _mapped(url: URL, settings: UpstreamSettings) -> URL:
    for theirs, ours in settings.servers.items():
        if origins_of(theirs) == [origin_of(url)]:
            return URL(str(web_url(ours)).rstrip("/") + url.raw_path_qs, encoded=True)
    return url


def trusted_origins(settings: UpstreamSettings, source_url: str | None) -> frozenset[str]:
    token_urls = [url for binding in settings.auth.values() for url in (binding.token_url, binding.issuer)]
    return frozenset(origins_of(settings.base_url, source_url, *settings.servers.values(), *token_urls))


def base_origins(outline: Outline, usage: Usage, settings: UpstreamSettings, source_url: str | None) -> list[str]:
    """The origins that calls go to now."""
    return origins_of(*(choose_base_url([server], outline, settings, source_url) for server in usage.servers or [""]))


def pin_binding(binding: Binding, scheme: SecurityScheme | None, origins: Iterable[str]) -> Binding:
    """Fills in where a binding's secret may go, so that no later document or `baseUrl` can send it elsewhere."""
    own_endpoint = binding.token_url or binding.issuer
    token_urls = () if own_endpoint else document_token_urls(scheme).values()
    return structs.replace(
        binding,
        origins=origins_of(*(binding.origins or origins)),
        token_origins=origins_of(*(binding.token_origins or token_urls)),
    )


def check_settings(settings: UpstreamSettings) -> None:
    """Refuses what could never work. Messages quote no value, since one may be a credential."""
    _check_url("baseUrl", settings.base_url, query=True)
    _check_origins("servers", settings.servers, "The keys of ")
    for ours in settings.servers.values():
        _check_url("servers", ours)
    for name, value in settings.headers.items():
        _check_name("headers", name, "header")
        if not can_carry("header", value):
            raise _bad(f"headers.{name}", "has a line break or another control character. Remove it.")
    for name, value in settings.cookies.items():
        _check_name("cookies", name, "cookie")
        if not can_carry("cookie", value):
            raise _bad(f"cookies.{name}", "has a semicolon or a control character. Percent-encode it.")
    if settings.timeout is not None and not 0 < settings.timeout <= _LONGEST_TIMEOUT:
        raise _bad("timeout", f"is in seconds, above 0 and at most {_LONGEST_TIMEOUT}.")
    for name, binding in settings.auth.items():
        _check_binding(f"auth.{name}", binding)
    if settings.network:
        _check_network(settings.network)


def _check_binding(field: str, binding: Binding) -> None:
    if binding.per_user and binding.keys:
        raise _bad(field, "takes each caller's own account, so it has no use for `keys`. Set that to null.")
    if binding.authorization_url and not binding.per_user:
        raise _bad(f"{field}.authorizationUrl", "is where people connect their accounts, so it needs `perUser`.")
    _check_url(f"{field}.authorizationUrl", binding.authorization_url, query=True)
    if not (binding.secret or binding.keys or binding.per_user) or not all(binding.keys.values()):
        raise _bad(field, "needs `secret`, the name of a stored secret, or such a name for each of its `keys`.")
    _check_origins(f"{field}.origins", binding.origins)
    _check_origins(f"{field}.tokenOrigins", binding.token_origins)
    _check_url(f"{field}.tokenUrl", binding.token_url, query=True)
    _check_url(f"{field}.issuer", binding.issuer)
    if (binding.token_url or binding.issuer) and binding.type not in (None, *OAUTH_TYPES):
        raise _bad(field, f"is of type {binding.type}, which fetches no token. Remove `tokenUrl` and `issuer`.")
    if binding.name is not None and binding.location != "query":
        _check_name(f"{field}.name", binding.name, binding.location or "header")
    if binding.prefix and not can_carry("header", binding.prefix):
        raise _bad(f"{field}.prefix", "has a line break or another control character. Remove it.")
    if binding.recv_window is not None and binding.recv_window <= 0:
        raise _bad(f"{field}.recvWindow", "is in milliseconds, above 0.")
    for name, value in (("region", binding.region), ("service", binding.service)):
        if value is not None and not _AWS_NAME.fullmatch(value):
            raise _bad(f"{field}.{name}", "must be an AWS name, such as `eu-west-1` or `execute-api`.")
    if field == f"auth.{DEFAULT_BINDING}":
        _check_self_contained(field, binding)


def _check_self_contained(field: str, binding: Binding) -> None:
    """A binding that has no scheme to draw on must say everything itself."""
    if binding.type == "apiKey" and not binding.name:
        raise _bad(field, "needs `name`: the header, query parameter or cookie that carries the key.")
    if binding.type in OAUTH_TYPES and not (binding.token_url or binding.issuer):
        raise _bad(field, "needs `tokenUrl` or `issuer`. For a ready token, use the type `bearer`.")


def _check_network(network: Network) -> None:
    if network.proxy is not None:
        _check_origins("network.proxy", [network.proxy])
    elif network.proxy_secret:
        raise _bad("network.proxySecret", "needs `network.proxy`.")
    _check_origins("network.origins", network.origins)
    if network.ca is not None:
        try:
            trust(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), network.ca)
        except (ssl.SSLError, ValueError, TypeError):
            raise _bad("network.ca", "must be PEM text, from `-----BEGIN CERTIFICATE-----` on.") from None
        if "PRIVATE KEY" in network.ca:
            raise _bad("network.ca", "holds a private key. Give certificates only.")


def _check_url(field: str, text: str | None, *, query: bool = False) -> None:
    if text is None:
        return
    url = web_url(text)
    if url is None or "{" in text:
        raise _bad(field, "must be a whole http or https URL, such as https://api.example.com/v1.")
    if has_login(text):
        raise _bad(field, "takes no user or password. Store them as a secret, and bind it in `auth`.")
    if url.raw_query_string and not query:
        raise _bad(field, "takes no query. Remove it.")


def _check_origins(field: str, texts: Iterable[str], part: str = "") -> None:
    for text in texts:
        url = web_url(text)
        if url is None or url.raw_path_qs != "/" or has_login(text):
            message = f"{part}`{field}`: give scheme, host and port only, such as https://api.example.com:8443."
            raise invalid(message, "bad_setting", field=field)


def _check_name(field: str, name: str, kind: str) -> None:
    if not HEADER_NAME.fullmatch(name):
        raise _bad(field, f"has a name that no {kind} can have. Use letters, digits, `-` and `_`.")
    if kind == "header" and name.lower() in _CONNECTION_HEADERS:
        raise _bad(field, f"cannot set {name}, which belongs to the connection. Remove it.")


def _bad(field: str, fault: str) -> BridgeError:
    return invalid(f"`{field}` {fault}", "bad_setting", field=field)
