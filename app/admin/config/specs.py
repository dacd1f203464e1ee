"""Makes specs and collections match a configuration."""

from typing import Any

import msgspec
from msgspec.structs import replace

from app.admin.config.documents import Declared
from app.admin.config.ledger import Ledger
from app.admin.config.pins import with_origins
from app.admin.config.remarks import Remarks
from app.admin.config.secrets import Secrets
from app.admin.config.shapes import Config, FieldChange, SpecEntry
from app.admin.config.tool_paths import lost_to_settings
from app.admin.configuring import OVERLAYS_ON_A_SPEC
from app.admin.pinning import User
from app.admin.publishing import Publisher
from app.catalog.overrides import idle_settings
from app.core.errors import BridgeError, invalid
from app.core.spec_settings import SpecSettings, combine
from app.state import rate_limits
from app.storage import contents, cookie_jars, keys, managed, specs
from app.storage.specs import Collection, Spec
from app.upstream.auth.checks import check_bindings
from app.upstream.forecast import forecast
from app.upstream.net.addresses import AllowedHosts
from app.upstream.routing import check_settings
from ingest.common.values import Path


def check_declared(config: Config, remarks: Remarks) -> None:
    """Makes the checks that need nothing stored, before any document is read."""
    for domain, spec in config.specs.items():
        levels: list[tuple[Path, SpecSettings]] = [(("specs", domain), spec.settings)]
        levels += [(("specs", domain, "collections", name), each.settings) for name, each in spec.collections.items()]
        for at, settings in levels:
            with remarks.checking(*at, "settings"):
                check_settings(settings)
                if settings is spec.settings and settings.overlays:
                    raise invalid(OVERLAYS_ON_A_SPEC, "bad_setting", field="overlays")
            with remarks.checking(*at, "settings", "rateLimit"):
                if settings.rate_limit is not None:
                    rate_limits.parse(settings.rate_limit)


class Specs:
    def __init__(self, ledger: Ledger, secrets: Secrets, publisher: Publisher, allowed_hosts: AllowedHosts) -> None:
        self._ledger = ledger
        self._connection = ledger.connection
        self._remarks = ledger.remarks
        self._secrets = secrets
        self._publisher = publisher
        self._allowed_hosts = allowed_hosts
        self._before = self._load()

    def apply(self, config: Config, declared: list[Declared]) -> None:
        for each in declared:
            self._check_unchanged(each)
        self._prune(config, declared)
        for each in declared:
            if each.prepared:
                plan = self._publisher.store(self._connection, each.prepared)
                for problem in self._publisher.idle_denies(each.prepared, plan, keys.every(self._connection)):
                    self._remarks.warn(each.at, problem.message, problem.reason, problem.details)
        stored = self._load()
        for domain, entry in config.specs.items():
            if domain in stored:
                self._configure(stored[domain], entry, [each for each in declared if each.upload.domain == domain])
            else:
                self._remarks.refuse(("specs", domain), f"The spec `{domain}` needs at least one collection.")
        by_id = {each.upload.collection_id: each for each in declared}
        for spec in self._load().values():
            for collection in spec.collections.values():
                self._check(collection, by_id.get(collection.id))
                self._note_lost_tools(collection)

    def _load(self) -> dict[str, Spec]:
        return {spec.domain: spec for spec in specs.load(self._connection).values()}

    def _earlier(self, domain: str, collection_id: str) -> Collection | None:
        spec = self._before.get(domain)
        return next((each for each in spec.collections.values() if each.id == collection_id), None) if spec else None

    def _check_unchanged(self, declared: Declared) -> None:
        """Refuses if a collection has changed since its document was read, which was before the transaction."""
        pair = declared.present, self._earlier(declared.upload.domain, declared.upload.collection_id)
        then, now = (each and (each.revision, each.origin, each.own_settings.overlays) for each in pair)
        if then != now:
            message = f"`{declared.upload.domain}` changed while the file was being read, so nothing was applied."
            raise BridgeError("conflict", f"{message} Apply it again.", reason="revision_changed", retryable=True)

    def _prune(self, config: Config, declared: list[Declared]) -> None:
        ledger = self._ledger
        kept = {f"{each.present.domain}/{each.present.slug}" for each in declared if each.present}
        for mark in ledger.undeclared("collection", kept):
            domain, _, slug = mark.name.partition("/")
            # An import may have given it another path.
            if collection := domain in self._before and self._before[domain].collections.get(slug):
                stays = domain in config.specs
                specs.remove(self._connection, collection.spec_id, collection.id, collection.path, keeps_spec=stays)
                ledger.note("collection", mark.name, "delete", [])
            managed.forget(self._connection, "collection", mark.name)
        remaining = self._load()
        # A spec that holds someone else's collection stays, with its settings.
        managed.forget(self._connection, "spec", *(mark.name for mark in ledger.undeclared("spec", config.specs)))
        for domain in sorted(self._before.keys() - remaining.keys() - config.specs.keys()):
            ledger.note("spec", domain, "delete", [])

    def _configure(self, spec: Spec, entry: SpecEntry, declared: list[Declared]) -> None:
        by_id = {each.upload.collection_id: each for each in declared}
        own = {
            each.id: replace(by_id[each.id].entry.settings, overlays=each.own_settings.overlays)
            if each.id in by_id
            else each.own_settings
            for each in spec.collections.values()
        }
        binds = any(each.auth or each.network for each in (entry.settings, *own.values()))
        users = {
            each.id: User(
                contents.facts(self._connection, each.id), combine(entry.settings, own[each.id]), each.source_url
            )
            for each in spec.collections.values()
            if binds
        }
        at, before = ("specs", spec.domain), self._before.get(spec.domain)
        earlier = {each.id: each.settings for each in before.collections.values()} if before else {}
        stored = before.settings if before else SpecSettings()
        settings = with_origins(entry.settings, stored, list(users.values()), earlier.values())
        self._ledger.declare("spec", spec.domain, at, before and before.settings, settings)
        self._store(at, spec, None, spec.settings, settings)
        for collection in spec.collections.values():
            if each := by_id.get(collection.id):
                user = [users[collection.id]] if binds else []
                was = [earlier[collection.id]] if collection.id in earlier else []
                settings = with_origins(own[collection.id], collection.own_settings, user, was)
                self._configure_collection(spec, collection, each, settings)

    def _configure_collection(
        self, spec: Spec, collection: Collection, declared: Declared, settings: SpecSettings
    ) -> None:
        ledger, name, before = (
            self._ledger,
            f"{spec.domain}/{collection.slug}",
            self._earlier(spec.domain, collection.id),
        )
        was = before and _facets(before, before.own_settings)
        change = ledger.declare("collection", name, declared.at, was, _facets(collection, settings))
        if declared.prepared:
            change = change or ledger.note("collection", name, "update", [])
            change.differences = declared.prepared.differences or []
            change.breaking = any(each.breaking for each in change.differences)
            if declared.is_new_document and before:
                change.fields.insert(0, FieldChange("revision", "change", before.revision, collection.revision))
            elif not before:
                change.fields.insert(0, FieldChange("endpoints", "add", after=collection.count_methods))
        self._store(declared.at, spec, collection.id, collection.own_settings, settings)
        if (origin := collection.origin) and origin.credential and declared.prepared:
            with self._remarks.checking(*declared.at, "credential"):
                self._secrets.check_named({"secret": origin.credential.secret or ""})

    def _store(
        self, at: Path, spec: Spec, collection_id: str | None, stored: SpecSettings, settings: SpecSettings
    ) -> None:
        if settings == stored:
            return
        with self._remarks.checking(*at, "settings"):
            known = stored.secret_names()
            self._secrets.check_named({f: name for f, name in settings.secret_fields().items() if name not in known})
        specs.change_settings(self._connection, spec.id, collection_id, lambda _: settings)
        if stored.keep_cookies and not settings.keep_cookies:
            cookie_jars.clear(self._connection, spec.id)

    def _note_lost_tools(self, collection: Collection) -> None:
        before = self._earlier(collection.domain, collection.id)
        if before and (lost := lost_to_settings(self._connection, before, collection)):
            # If the collection itself is unchanged, the setting is its spec's.
            places = ("collection", f"{collection.domain}/{collection.slug}"), ("spec", collection.domain)
            change = next(each for place in places for each in self._ledger.changes if (each.kind, each.name) == place)
            change.differences, change.breaking = [*lost, *change.differences], True

    def _check(self, collection: Collection, declared: Declared | None) -> None:
        """Refuses credentials that the changes would leave unusable, and warns of what will make calls fail."""
        settings, before = collection.settings, self._earlier(collection.domain, collection.id)
        is_rebound = not before or (before.settings.auth, before.settings.network) != (settings.auth, settings.network)
        renewed = sorted(self._secrets.changed.intersection(settings.secret_names()))
        if not (declared or is_rebound or renewed):
            return
        facts = contents.facts(self._connection, collection.id)
        if is_rebound or renewed:
            has_own = declared and (declared.entry.settings.auth or declared.entry.settings.network)
            place = (*declared.at, "settings") if declared and has_own else ("specs", collection.domain, "settings")
            with self._remarks.checking(*(place if is_rebound else ("secrets", renewed[0]))):
                check_bindings(settings, facts.outline, self._secrets.values.get)
        if declared is None:
            return
        provided = self._secrets.values.keys() | self._secrets.awaited
        problems = (
            []
            if settings.mock
            else forecast(facts.outline, facts.usage, settings, collection.source_url, self._allowed_hosts, provided)
        )
        if collection.own_settings.virtualize or collection.own_settings.overrides:
            problems += idle_settings(
                collection.own_settings, contents.listing(self._connection, collection.id).endpoints
            )
        for problem in problems:
            self._remarks.warn(declared.at, problem.message, problem.reason, problem.details)
        flaws = 0
        for problem in facts.problems:
            if "overlay" in problem.details:
                index, line = problem.details["overlay"], problem.details.get("line")
                self._remarks.warnings.append(
                    declared.in_overlay(self._remarks, index, line, problem.message, problem.reason)
                )
            else:
                flaws += problem.severity != "info"
        if flaws and declared.prepared:
            message = f"The document has {flaws} flaw{'s' * (flaws > 1)}, which its collection's `problems` list."
            self._remarks.warn((*declared.at, "source"), message, "flaw")


def _facets(collection: Collection, settings: SpecSettings) -> dict[str, Any]:
    facets = msgspec.to_builtins(collection.origin or {}) | msgspec.to_builtins(settings)
    return {"source" if name == "url" else name: value for name, value in facets.items()}
