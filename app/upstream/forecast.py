"""What will make a collection's calls fail, told at upload with the fix."""

from collections import Counter
from collections.abc import Container, Iterator
from typing import Any

from msgspec import structs
from yarl import URL

from app.core.errors import suggestion
from app.core.upstream_settings import DEFAULT_BINDING, Binding, UpstreamSettings
from app.upstream.auth.bindings import (
    OAUTH_TYPES,
    Credential,
    bound_alternatives,
    complete,
    described_prefix,
    scheme_for,
    unbound_origin,
)
from app.upstream.auth.grants import token_origins, unbound_token_url
from app.upstream.error_replies import one_line
from app.upstream.net.addresses import AllowedHosts, origins_of
from app.upstream.net.connection_errors import blocked_details, blocked_host
from app.upstream.routing import base_origins, choose_base_url, choose_server, plan_credential, trusted_origins
from ingest.model import Outline, Problem, Security, SecurityScheme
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
    server = choose_server([], outline, settings, source_url)
    required = {name for alternatives, _ in usage.requirements for names in alternatives for name in names}
    sent = [
        name for name, binding in settings.auth.items() if name in required or name == DEFAULT_BINDING or binding.always
    ]
    credentials = [plan_credential(name, outline.security_schemes.get(name), settings, server) for name in sent]
    servers = [*_server_warnings(outline, usage, settings, source_url), *_blocked(origins, trusted, allow_hosts)]
    security = [
        *_unbound_schemes(outline, usage, settings),
        *(_stray_binding(name, outline) for name in settings.auth if name not in sent),
        *_unsupported_schemes(outline, usage, settings),
        *_missing_secrets(settings, secret_names),
        *_unbound_origins(credentials, settings, origins),
        *(warning for each in credentials for warning in _token_warnings(each, trusted, allow_hosts)),
    ]
    servers_at = "#/host" if outline.dialect.startswith("swagger") else "#/servers"
    return [*(structs.replace(problem, pointer=servers_at) for problem in servers), *security]


def _warning(reason: str, message: str, **details: Any) -> Problem:
    return Problem("warning", "#/security", message, reason, details)


def _server_warnings(
    outline: Outline, usage: Usage, settings: UpstreamSettings, source_url: str | None
) -> Iterator[Problem]:
    homeless = sum(
        count for server, count in usage.servers.items() if not choose_base_url([server], outline, settings, source_url)
    )
    if homeless:
        message = f"The document names no usable server for {_operations(homeless)}. Set the spec's `baseUrl`."
        yield _warning("no_server", message, operations=homeless)
    if settings.base_url and usage.own_servers:
        message = (
            f"`baseUrl` also replaces the operation-level servers of {_operations(usage.own_servers)}. "
            "To keep those apart, remove `baseUrl` and map each origin in `servers`."
        )
        yield _warning("servers_replaced", message, operations=usage.own_servers)


def _blocked(origins: list[str], trusted: frozenset[str], allow_hosts: AllowedHosts) -> Iterator[Problem]:
    for origin in origins:
        url = URL(origin)
        if origin not in trusted and allow_hosts.blocks(url.raw_host or ""):
            yield _warning("address_blocked", f"Calls will be blocked. {blocked_host(url)}", **blocked_details(url))


def _unbound_schemes(outline: Outline, usage: Usage, settings: UpstreamSettings) -> Iterator[Problem]:
    unmet: Counter[tuple[tuple[str, ...], ...]] = Counter()
    for alternatives, count in usage.requirements:
        security: Security = [{name: [] for name in names} for names in alternatives]
        if security and all(security) and not bound_alternatives(security, outline, settings):
            unmet[tuple(map(tuple, alternatives))] += count
    schemes = outline.security_schemes
    for wanted, count in unmet.items():
        needs = " or ".join(" and ".join(f"`{one_line(name)}`" for name in names) for names in wanted)
        easiest = min(wanted, key=lambda names: max(_effort(schemes.get(name)) for name in names))
        name = next((name for name in easiest if name not in settings.auth), easiest[0])
        scheme = schemes.get(name)
        is_tls = scheme and scheme.type == "mutualTLS"
        field = "network.clientCertificate" if is_tls else f"auth.{one_line(name)}.secret"
        description = one_line(scheme.description) if scheme else ""
        details = {"scheme": name, "field": field, "description": description, "operations": count}
        message = (
            f"No credential is bound for {needs}, needed by {_operations(count)}. "
            f"Store one with system/secret/set, and give its name in the spec's `{field}`."
        )
        if scheme and (refusal := complete(name, Binding(), scheme).refusal):
            details["declared"] = scheme.declared
            message += f" {refusal.message}"
        if prefix := described_prefix(scheme):
            details["prefix"] = prefix
            message += f" Set `auth.{one_line(name)}.prefix` to `{prefix}`."
        if description:
            message += f" The document says of `{one_line(name)}`: {description}"
        yield _warning("no_credential", message, **details)


def _unsupported_schemes(outline: Outline, usage: Usage, settings: UpstreamSettings) -> Iterator[Problem]:
    problems = []
    for alternatives, _ in usage.requirements:
        security: Security = [{name: [] for name in names} for names in alternatives]
        for name in next(iter(bound_alternatives(security, outline, settings)), {}):
            if refusal := complete(name, settings.auth[name], scheme_for(name, security, outline)).refusal:
                problems.append(_warning(refusal.reason, refusal.message, **refusal.details))
    return iter(dict.fromkeys(problems))


def _effort(scheme: SecurityScheme | None) -> int:
    """Ranks the schemes that an API offers, so that the advice names the one that takes a user's usual token."""
    if scheme is None or scheme.type == "unsupported":
        return 3
    if scheme.type == "bearer" or (scheme.name or "").lower() == "authorization":
        return 0
    return 1 if scheme.location == "header" or scheme.type in OAUTH_TYPES else 2


def _stray_binding(name: str, outline: Outline) -> Problem:
    if name in outline.security_schemes:
        message = f"No operation requires `{name}`, so `auth.{name}` is never sent. Set its `always` to true."
        return _warning("binding_unused", message, field=f"auth.{name}", scheme=name)
    message = (
        f"`auth.{name}` names no security scheme of this document, so it is never sent. Rename it to a scheme "
        f"or to `default`, or set its `always` to true.{suggestion(name, outline.security_schemes)}"
    )
    return _warning("unknown_scheme", message, field=f"auth.{name}", schemes=list(outline.security_schemes))


def _missing_secrets(settings: UpstreamSettings, stored: Container[str]) -> Iterator[Problem]:
    for name in settings.secret_names():
        if name not in stored:
            message = f"The secret `{name}` is not stored. Store it with system/secret/set."
            yield _warning("secret_missing", message, secret=name)


def _unbound_origins(credentials: list[Credential], settings: UpstreamSettings, in_use: list[str]) -> Iterator[Problem]:
    bound = {f"auth.{credential.label}": credential.origins for credential in credentials}
    if settings.network and settings.network.client_certificate:
        bound["network"] = frozenset(origins_of(*settings.network.origins))
    for field, origins in bound.items():
        for origin in in_use:
            if origin not in origins:
                yield _warning("origin_not_bound", unbound_origin(field, origin), field=field, origin=origin)


def _token_warnings(credential: Credential, trusted: frozenset[str], allow_hosts: AllowedHosts) -> Iterator[Problem]:
    if credential.type not in OAUTH_TYPES or credential.binding.token_url or credential.binding.issuer:
        return
    field = f"auth.{credential.label}"
    for origin in origins_of(*credential.token_urls.values()):
        if origin not in token_origins(credential):
            yield _warning("token_origin_not_bound", unbound_token_url(credential, origin), field=field, origin=origin)
        elif origin not in trusted and allow_hosts.blocks(URL(origin).raw_host or ""):
            message = (
                f"The document's token URL at {origin} is not public, so it will be blocked. "
                f"Add its host to SPECBRIDGE_ALLOW_HOSTS, or set `{field}.tokenUrl`."
            )
            yield _warning("address_blocked", message, field=f"{field}.tokenUrl", **blocked_details(URL(origin)))


def _operations(count: int) -> str:
    return "1 operation" if count == 1 else f"{count} operations"
