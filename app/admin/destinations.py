"""Where a collection's calls and token requests go under its settings, worked out as a call does it."""

from collections import Counter

from msgspec.structs import replace

from app.core.spec_settings import SpecSettings
from app.core.upstream_settings import Binding
from app.core.wire import Output
from app.storage.contents import Facts
from app.upstream.auth.bindings import document_token_urls
from app.upstream.net.addresses import origins_of
from app.upstream.routing import choose_base_url, choose_server, plan_credential
from ingest.model import Outline


class Destination(Output):
    operations: int
    url: str | None = None
    """Absent for the operations that have no usable server."""
    origin: str | None = None
    replaces: str | None = None
    """The origin in the document, where `servers` maps it to this one."""


def destinations(facts: Facts, settings: SpecSettings, source_url: str | None) -> list[Destination]:
    """Lists the base URLs of real calls, the most used first. Mock mode is left out of account."""
    counts: Counter[tuple[str | None, str | None]] = Counter()
    for server, operations in facts.usage.servers.items():
        url, unmapped = (
            choose_base_url([server], facts.outline, each, source_url)
            for each in (settings, replace(settings, servers={}))
        )
        counts[url, unmapped if unmapped != url else None] += operations
    return [
        Destination(operations, url, _origin(url), _origin(unmapped))
        for (url, unmapped), operations in counts.most_common()
    ]


def token_servers(outline: Outline, settings: SpecSettings, source_url: str | None) -> dict[str, list[str]]:
    """Gives the origins at which the document has tokens fetched, for each scheme that names any."""
    found = {name: _token_urls(name, outline, settings, source_url) for name in outline.security_schemes}
    return {name: origins_of(*urls.values()) for name, urls in found.items() if urls}


def named_token_servers(name: str, outline: Outline, settings: SpecSettings, source_url: str | None) -> list[str]:
    """Gives one scheme's, without those of relative URLs, which move with the API's own origin."""
    written = document_token_urls(outline.security_schemes.get(name))
    located = _token_urls(name, outline, settings, source_url)
    return origins_of(*(url for flow, url in located.items() if _origin(written[flow])))


def _token_urls(name: str, outline: Outline, settings: SpecSettings, source_url: str | None) -> dict[str, str]:
    server, unbound = choose_server([], outline, settings, source_url), replace(settings, auth={name: Binding()})
    return dict(plan_credential(name, outline.security_schemes.get(name), unbound, server).token_urls)


def _origin(url: str | None) -> str | None:
    return next(iter(origins_of(url)), None)
