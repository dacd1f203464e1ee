"""What will make a collection's calls fail, told at upload with the fix."""

from collections import Counter
from collections.abc import Container, Iterator

from yarl import URL

from app.core.errors import suggestion
from app.core.upstream_settings import DEFAULT_BINDING, UpstreamSettings
from app.upstream.auth.bindings import OAUTH_TYPES, Credential, bound_alternatives, unbound_origin
from app.upstream.auth.grants import token_origins, unbound_token_url
from app.upstream.error_replies import one_line
from app.upstream.net.addresses import AllowedHosts, origins_of
from app.upstream.net.connection_errors import blocked_host
from app.upstream.routing import base_origins, choose_base_url, plan_credential, trusted_origins
from ingest.model import Outline, Problem, Security
from ingest.rows import Usage


def forecast(
    outline: Outline,
    usage: Usage,
    settings: UpstreamSettings,
    source_url: str | None,
    allow_hosts: AllowedHosts,
    secret_names: Container[str],
) -> list[Problem]:
    origins = base_origins(outline, usage, settings, source_url)
    trusted = trusted_origins(settings, source_url)
    base_url = choose_base_url([], outline, settings, source_url)
    required = {name for alternatives, _ in usage.requirements for names in alternatives for name in names}
    sent = [
        name for name, binding in settings.auth.items() if name in required or name == DEFAULT_BINDING or binding.always
    ]
    credentials = [plan_credential(name, outline, settings, base_url) for name in sent]
    servers = [*_server_warnings(outline, usage, settings, source_url), *_blocked(origins, trusted, allow_hosts)]
    security = [
        *_unbound_schemes(outline, usage, settings),
        *(_stray_binding(name, outline) for name in settings.auth if name not in sent),
        *_missing_secrets(settings, secret_names),
        *_unbound_origins(credentials, settings, origins),
        *(warning for each in credentials for warning in _token_warnings(each, trusted, allow_hosts)),
    ]
    is_swagger = outline.dialect.startswith("swagger")
    return [
        *(Problem("warning", "#/host" if is_swagger else "#/servers", message) for message in servers),
        *(Problem("warning", "#/security", message) for message in security),
    ]


def _server_warnings(
    outline: Outline, usage: Usage, settings: UpstreamSettings, source_url: str | None
) -> Iterator[str]:
    homeless = sum(
        count for server, count in usage.servers.items() if not choose_base_url([server], outline, settings, source_url)
    )
    if homeless:
        yield f"The document names no usable server for {_operations(homeless)}. Set the spec's `baseUrl`."
    if settings.base_url and usage.own_servers:
        yield (
            f"`baseUrl` also replaces the operation-level servers of {_operations(usage.own_servers)}. "
            "To keep those apart, remove `baseUrl` and map each origin in `servers`."
        )


def _blocked(origins: list[str], trusted: frozenset[str], allow_hosts: AllowedHosts) -> Iterator[str]:
    for origin in origins:
        url = URL(origin)
        if origin not in trusted and allow_hosts.blocks(url.raw_host or ""):
            yield f"Calls will be blocked. {blocked_host(url)}"


def _unbound_schemes(outline: Outline, usage: Usage, settings: UpstreamSettings) -> Iterator[str]:
    unmet: Counter[tuple[tuple[str, ...], ...]] = Counter()
    for alternatives, count in usage.requirements:
        security: Security = [{name: [] for name in names} for names in alternatives]
        if security and all(security) and not bound_alternatives(security, outline, settings):
            unmet[tuple(map(tuple, alternatives))] += count
    for wanted, count in unmet.items():
        needs = " or ".join(" and ".join(f"`{one_line(name)}`" for name in names) for names in wanted)
        name = next((name for name in wanted[0] if name not in settings.auth), wanted[0][0])
        scheme = outline.security_schemes.get(name)
        field = (
            "network.clientCertificate" if scheme and scheme.type == "mutualTLS" else f"auth.{one_line(name)}.secret"
        )
        yield (
            f"No credential is bound for {needs}, needed by {_operations(count)}. "
            f"Store one with system/secret/set, and give its name in the spec's `{field}`."
        )


def _stray_binding(name: str, outline: Outline) -> str:
    if name in outline.security_schemes:
        return f"No operation requires `{name}`, so `auth.{name}` is never sent. Set its `always` to true."
    return (
        f"`auth.{name}` names no security scheme of this document, so it is never sent. Rename it to a scheme "
        f"or to `default`, or set its `always` to true.{suggestion(name, outline.security_schemes)}"
    )


def _missing_secrets(settings: UpstreamSettings, stored: Container[str]) -> Iterator[str]:
    names = [name for binding in settings.auth.values() for name in (binding.secret, *binding.keys.values())]
    if settings.network:
        names += [settings.network.proxy_secret, settings.network.client_certificate]
    for name in dict.fromkeys(names):
        if name and name not in stored:
            yield f"The secret `{name}` is not stored. Store it with system/secret/set."


def _unbound_origins(credentials: list[Credential], settings: UpstreamSettings, in_use: list[str]) -> Iterator[str]:
    bound = {f"auth.{credential.label}": credential.origins for credential in credentials}
    if settings.network and settings.network.client_certificate:
        bound["network"] = frozenset(origins_of(*settings.network.origins))
    for field, origins in bound.items():
        yield from (unbound_origin(field, origin) for origin in in_use if origin not in origins)


def _token_warnings(credential: Credential, trusted: frozenset[str], allow_hosts: AllowedHosts) -> Iterator[str]:
    if credential.type not in OAUTH_TYPES or credential.binding.token_url or credential.binding.issuer:
        return
    for origin in origins_of(*credential.token_urls.values()):
        if origin not in token_origins(credential):
            yield unbound_token_url(credential, origin)
        elif origin not in trusted and allow_hosts.blocks(URL(origin).raw_host or ""):
            yield (
                f"The document's token URL at {origin} is not public, so it will be blocked. "
                f"Add its host to SPECBRIDGE_ALLOW_HOSTS, or set `auth.{credential.label}.tokenUrl`."
            )


def _operations(count: int) -> str:
    return "1 operation" if count == 1 else f"{count} operations"
