"""Where the credentials in a file may go, if it does not say.

An `apply` may run unattended, on a document that its vendor has just changed. So a credential that is already bound
follows the addresses that the file itself names, and never a document to a new one.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from app.admin.pinning import User, pinned
from app.core.spec_settings import SpecSettings
from app.core.upstream_settings import Binding
from app.upstream.net.addresses import origins_of


def with_origins(
    declared: SpecSettings, stored: SpecSettings, users: list[User], earlier: Iterable[SpecSettings]
) -> SpecSettings:
    """Gives the declared settings with their credentials' origins. `earlier` were in force for the `users` before."""
    named = _named(user.in_force for user in users)
    if declared == stored and set(named) == set(_named(earlier)):
        return stored
    fresh = pinned(declared, {"auth": declared.auth, "network": bool(declared.network)}, users)
    for label, binding in declared.auth.items():
        if (before := stored.auth.get(label)) and _is_same_credential(before, binding):
            now = fresh.auth[label]
            if not binding.origins:
                now.origins = _kept(now.origins, before.origins, named)
            if not binding.token_origins and not (
                binding.token_url or binding.issuer or before.token_url or before.issuer
            ):
                now.token_origins = _kept(now.token_origins, before.token_origins, named)
    network, former = fresh.network, stored.network
    is_open = declared.network and declared.network.client_certificate and not declared.network.origins
    if is_open and network and former and former.client_certificate == network.client_certificate:
        fresh.network = replace(network, origins=_kept(network.origins, former.origins, named))
    return fresh


def _named(in_force: Iterable[SpecSettings]) -> list[str]:
    return origins_of(*(url for each in in_force for url in (each.base_url, *each.servers.values())))


def _is_same_credential(before: Binding, binding: Binding) -> bool:
    earlier, present = ({each.secret, *each.keys.values()} - {None} for each in (before, binding))
    return bool(earlier & present) or (before.per_user and binding.per_user)


def _kept(fresh: list[str], before: list[str], named: list[str]) -> list[str]:
    kept = [origin for origin in fresh if origin in before or origin in named]
    return kept if kept and set(kept) != set(before) else before
