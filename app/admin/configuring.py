"""Changing the settings of a spec or a collection."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace
from sqlalchemy import Connection

from app.admin.overview import Overview, SpecInfo, Stored
from app.admin.pinning import User, check_origins, patched_part, pinned
from app.admin.publishing import Prepared, Publisher
from app.catalog.overrides import idle_settings
from app.catalog.secret_uses import Use
from app.core.errors import invalid, not_found
from app.core.expectations import check_values
from app.core.secret_values import SecretName, SecretValue, as_text
from app.core.spec_settings import SpecSettings, combine, merge_patch
from app.core.wire import Input, check_names, convert
from app.runtime.registry.registry import Registry
from app.runtime.registry.secret_users import SecretUsers
from app.state import rate_limits
from app.state.change_feed import ChangeFeed
from app.state.vault import Vault
from app.storage import contents, cookie_jars, keys, secrets, specs
from app.storage.contents import Facts
from app.storage.database import Database
from app.storage.specs import Collection, Spec
from app.upstream.auth.checks import check_bindings
from app.upstream.routing import check_settings
from ingest.model import Problem

GUARDED = ("auth", "network")
OVERLAYS_ON_A_SPEC = "`overlays` change one document, so they are set on its collection and not on the spec."


class Expected(Input):
    settings: Annotated[dict[str, Any], Meta(description="Settings as they were read; null for an unset one.")] = {}
    origins: Annotated[list[str], Meta(description="All that the patch's credentials may go to.")] | None = None


class Controls(Input, rename={"expect": "~expect", "secrets": "~secrets"}):
    """What a patch may hold besides settings."""

    expect: Annotated[Expected, Meta(description="Refuse unless this holds.")] = msgspec.field(default_factory=Expected)
    secrets: Annotated[
        dict[SecretName, SecretValue], Meta(description="Values to store for the secrets that the patch binds.")
    ] = {}


class Configurer:
    def __init__(
        self,
        database: Database,
        feed: ChangeFeed,
        vault: Vault,
        registry: Registry,
        overview: Overview,
        publisher: Publisher,
    ) -> None:
        self._database = database
        self._feed = feed
        self._vault = vault
        self._registry = registry
        self._overview = overview
        self._publisher = publisher

    async def configure(
        self, spec: Spec, collection: Collection | None, body: dict[str, Any], *, may_bind: bool
    ) -> SpecInfo:
        """Applies a JSON merge patch, which may have `Controls`. `may_bind` is the right to direct secrets.

        The answer holds the collections that it concerns, and warnings about the patch as its `problems`.
        """
        controls = convert({name: value for name, value in body.items() if name.startswith("~")}, Controls)
        patch = {name: value for name, value in body.items() if not name.startswith("~")}
        check_names(patch, SpecSettings)
        check_names(controls.expect.settings, SpecSettings)
        given = {name: as_text(value) for name, value in controls.secrets.items()}
        affected = [collection] if collection else list(spec.collections.values())
        binds = any(patch.get(name) for name in GUARDED)
        reread = await self._under_overlays(collection, patch)
        if reread:
            facts = [Facts(reread.rows.outline, reread.rows.usage, reread.rows.problems)]
        else:
            facts = [await self._database.read(contents.facts, c.id) for c in affected] if binds else []

        def in_force(settings: SpecSettings, user: Collection) -> SpecSettings:
            return combine(spec.settings, settings) if collection else combine(settings, user.own_settings)

        def changed(current: SpecSettings) -> SpecSettings:
            check_values(current, controls.expect.settings)
            settings = convert(merge_patch(msgspec.to_builtins(current), patch), SpecSettings)
            if binds:
                users = [User(f, in_force(settings, c), c.source_url) for c, f in zip(affected, facts, strict=True)]
                settings = pinned(settings, patch, users)
            if not may_bind and (given or any(getattr(settings, name) != getattr(current, name) for name in GUARDED)):
                raise not_found()
            check_settings(settings)
            bound = patched_part(settings, patch)
            _check_named(given, bound)
            for each in facts:
                check_bindings(bound, each.outline, lambda name: given.get(name) or self._vault.get(name))
            if controls.expect.origins is not None:
                check_origins(bound, controls.expect.origins)
            if settings.rate_limit is not None:
                rate_limits.parse(settings.rate_limit)
            return settings

        def store(connection: Connection) -> tuple[Spec, Stored, list[Problem]]:
            settings = specs.change_settings(connection, spec.id, collection.id if collection else None, changed)
            if reread:
                self._publisher.store(connection, reread)
            slug, fields = collection.slug if collection else None, patched_part(settings, patch).secret_fields()
            own = [Use(spec.domain, field, slug) for field in fields]
            for name, value in given.items():
                SecretUsers(connection, self._registry, name, besides=own).refuse_any()
                secrets.put(connection, name, self._vault.cipher.encrypt(value))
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

    async def _under_overlays(self, collection: Collection | None, patch: dict[str, Any]) -> Prepared | None:
        if "overlays" not in patch:
            return None
        overlays = convert({"overlays": patch["overlays"]} if patch["overlays"] else {}, SpecSettings).overlays
        if overlays and not collection:
            raise invalid(OVERLAYS_ON_A_SPEC, "bad_setting", field="overlays")
        return await self._publisher.prepare_overlays(collection, overlays) if collection else None


def _check_named(given: dict[str, str], bound: SpecSettings) -> None:
    for name in given:
        if name not in bound.secret_names():
            raise invalid(f"`~secrets` has `{name}`, which this patch does not bind. Name it in `auth` or `network`.")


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
