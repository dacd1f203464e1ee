"""Changing the settings of a spec or a collection."""

from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection

from app.admin.overview import Overview, SpecInfo, Stored
from app.catalog.overrides import idle_settings
from app.core.errors import not_found
from app.core.spec_settings import SpecSettings, combine, merge_patch
from app.core.wire import check_names, convert
from app.state import rate_limits
from app.state.change_feed import ChangeFeed
from app.state.vault import Vault
from app.storage import contents, cookie_jars, keys, specs
from app.storage.contents import Facts
from app.storage.database import Database
from app.storage.specs import Collection, Spec
from app.upstream.auth.checks import check_bindings
from app.upstream.routing import base_origins, check_settings, pin_binding
from ingest.model import Problem

GUARDED = ("auth", "network")


class Configurer:
    def __init__(self, database: Database, feed: ChangeFeed, vault: Vault, overview: Overview) -> None:
        self._database = database
        self._feed = feed
        self._vault = vault
        self._overview = overview

    async def configure(
        self, spec: Spec, collection: Collection | None, patch: dict[str, Any], *, may_bind: bool
    ) -> SpecInfo:
        """Applies a JSON merge patch. `may_bind` is the right to direct secrets.

        The answer holds the collections that it concerns, and warnings about the patch as its `problems`.
        """
        check_names(patch, SpecSettings)
        affected = [collection] if collection else list(spec.collections.values())
        binds = any(patch.get(name) for name in GUARDED)
        facts = [await self._database.read(contents.facts, c.id) for c in affected] if binds else []

        def changed(current: SpecSettings) -> SpecSettings:
            settings = convert(merge_patch(msgspec.to_builtins(current), patch), SpecSettings)
            if binds:
                in_force = [
                    combine(spec.settings, settings) if collection else combine(settings, c.own_settings)
                    for c in affected
                ]
                settings = _pinned(settings, patch, list(zip(affected, facts, in_force, strict=True)))
            if not may_bind and any(getattr(settings, name) != getattr(current, name) for name in GUARDED):
                raise not_found()
            check_settings(settings)
            for each in facts:
                check_bindings(_patched_part(settings, patch), each.outline, self._vault.get)
            if settings.rate_limit is not None:
                rate_limits.parse(settings.rate_limit)
            return settings

        def store(connection: Connection) -> tuple[Spec, Stored, list[Problem]]:
            specs.change_settings(connection, spec.id, collection.id if collection else None, changed)
            if not patch.get("keepCookies", True):
                cookie_jars.clear(connection, spec.id)
            # The answer is read here, since nothing may fail once the change has taken effect.
            ids = [collection.id] if collection else specs.collection_ids(connection, spec.id)
            after = specs.load(connection, ids)[spec.id]
            warnings = [*(_unknown_keys(connection, patch) if binds else []), *_idle(connection, patch, ids)]
            return after, Stored.read(connection, after.collections.values()), warnings

        after, stored, warnings = await self._feed.write(store)
        problems = warnings if collection else [*_shadowed(after, patch), *warnings]
        return replace(self._overview.describe(after, stored), problems=problems)


def _pinned(
    settings: SpecSettings, patch: dict[str, Any], users: list[tuple[Collection, Facts, SpecSettings]]
) -> SpecSettings:
    """Ties each credential that the patch mentions to the origins that calls go to now, unless it has its own."""
    origins = [
        origin
        for collection, facts, in_force in users
        for origin in base_origins(facts.outline, facts.usage, in_force, collection.source_url)
    ]
    schemes = {name: scheme for _, facts, _ in users for name, scheme in facts.outline.security_schemes.items()}
    auth = {
        name: pin_binding(binding, schemes.get(name), origins) if name in (patch.get("auth") or ()) else binding
        for name, binding in settings.auth.items()
    }
    network = settings.network
    if patch.get("network") and network and network.client_certificate and not network.origins:
        network = replace(network, origins=list(dict.fromkeys(origins)))
    return replace(settings, auth=auth, network=network)


def _patched_part(settings: SpecSettings, patch: dict[str, Any]) -> SpecSettings:
    """Only the credentials that the patch mentions, so that a fault in another does not block it."""
    auth = {name: binding for name, binding in settings.auth.items() if name in (patch.get("auth") or ())}
    return SpecSettings(auth=auth, network=settings.network if patch.get("network") else None)


def _shadowed(spec: Spec, patch: dict[str, Any]) -> list[Problem]:
    return [
        Problem(
            "warning",
            "",
            f"The collection `{collection.slug}` has its own `{name}`, which wins. "
            f"Set it to null on /admin/specs/{spec.domain}/{collection.slug} to use the spec's.",
        )
        for collection in spec.collections.values()
        for name, value in msgspec.to_builtins(collection.own_settings).items()
        if patch.get(name) not in (None, value) and not isinstance(value, dict)
    ]


def _unknown_keys(connection: Connection, patch: dict[str, Any]) -> list[Problem]:
    given = convert(merge_patch({}, {"auth": patch.get("auth")}), SpecSettings)
    named = [(f"auth.{label}.keys", key_id) for label, binding in given.auth.items() for key_id in binding.keys]
    known = {key.id for key in keys.every(connection)} if named else set()
    return [
        Problem(
            "warning",
            "",
            f"`{field}` names `{key_id}`, but no key has that id, so nobody uses the secret given for it. "
            "Give the key's id, and not its owner or its secret.",
            "unknown_key",
            {"field": field, "keyId": key_id},
        )
        for field, key_id in named
        if key_id not in known
    ]


def _idle(connection: Connection, patch: dict[str, Any], collection_ids: list[str]) -> list[Problem]:
    naming = {name: patch[name] for name in ("virtualize", "overrides") if patch.get(name)}
    if not naming:
        return []
    listings = [contents.listing(connection, each) for each in collection_ids]
    given = convert(merge_patch({}, naming), SpecSettings)
    return idle_settings(given, [endpoint for listing in listings for endpoint in listing.endpoints])
