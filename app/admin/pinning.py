"""Tying credentials to the origins that they may go to, at the moment when they are set."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from app.admin.destinations import named_token_servers
from app.core.expectations import not_as_expected
from app.core.spec_settings import SpecSettings
from app.core.upstream_settings import Binding
from app.storage.contents import Facts
from app.upstream.net.addresses import origins_of
from app.upstream.routing import base_origins, pin_binding


class User(Struct):
    """A collection that the settings apply to."""

    facts: Facts
    in_force: SpecSettings
    source_url: str | None


def pinned(settings: SpecSettings, patch: dict[str, Any], users: list[User]) -> SpecSettings:
    """Ties each credential that the patch mentions to the origins that calls go to now, unless it has its own."""
    origins = [
        origin
        for user in users
        for origin in base_origins(user.facts.outline, user.facts.usage, user.in_force, user.source_url)
    ]

    def pin(name: str, binding: Binding) -> Binding:
        if not (binding.token_origins or binding.token_url or binding.issuer):
            named = [named_token_servers(name, u.facts.outline, u.in_force, u.source_url) for u in users]
            binding = replace(binding, token_origins=[origin for each in named for origin in each])
        return pin_binding(binding, None, origins)

    auth = {name: pin(name, binding) for name, binding in patched_part(settings, patch).auth.items()}
    network = settings.network
    if patch.get("network") and network and network.client_certificate and not network.origins:
        network = replace(network, origins=list(dict.fromkeys(origins)))
    return replace(settings, auth=settings.auth | auth, network=network)


def patched_part(settings: SpecSettings, patch: dict[str, Any]) -> SpecSettings:
    """Gives only the credentials that the patch mentions, so that a fault in another does not block it."""
    auth = {name: binding for name, binding in settings.auth.items() if name in (patch.get("auth") or ())}
    return SpecSettings(auth=auth, network=settings.network if patch.get("network") else None)


def check_origins(settings: SpecSettings, expected: list[str]) -> None:
    """Refuses settings whose credentials could go to any other origin."""
    urls: list[str | None] = [*settings.network.origins] if settings.network else []
    for binding in settings.auth.values():
        urls += [*binding.origins, *binding.token_origins, binding.token_url, binding.issuer]
    origins, known = origins_of(*urls), origins_of(*expected)
    if others := [origin for origin in origins if origin not in known]:
        raise not_as_expected(f"A credential would also go to {others[0]}", origins=origins)
