"""What an admin is told after an upload: the document's problems, and what will fail or has stopped applying."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from app.catalog.catalog import Catalog
from app.catalog.overrides import idle_settings, without_heeded
from app.catalog.view import View, rules_in
from app.core.access import KeyRecord, Scope
from app.core.principal import rules_of
from app.core.rules import Rules
from app.core.spec_settings import SpecSettings, Virtualize, combine
from app.core.wire import Output, now
from app.state.vault import Vault
from app.storage.contents import Listing
from app.storage.specs import Collection, Spec
from app.storage.succession import Changes
from app.storage.uploads import Plan, Upload
from app.upstream.client import Upstreams
from app.upstream.forecast import forecast
from ingest.diff.differences import Difference
from ingest.model import Outline, Problem
from ingest.rows import CollectionRows, Usage


class Report(Output):
    spec_id: str
    collection_id: str
    domain: str
    path: str
    title: str
    revision: int
    count_tags: int
    count_methods: int
    changes: Changes
    problems: list[Problem]
    preview: bool = False
    differences: list[Difference] | None = None
    replaces: int | None = None
    """With `digest`, what a preview assumed: the current revision, or 0 if there is none."""
    digest: str | None = None


class Reporter:
    def __init__(self, catalog: Catalog, upstreams: Upstreams, vault: Vault) -> None:
        self._catalog = catalog
        self._upstreams = upstreams
        self._vault = vault

    def report(self, upload: Upload, rows: CollectionRows, plan: Plan, keys: Iterable[KeyRecord]) -> Report:
        spec = self._catalog.specs.get(upload.domain)
        collection = _as_planned(spec, upload, rows, plan)
        denies = {scope.pattern: scope for key in keys for scope in key.scopes if scope.effect == "deny"}
        problems = [
            *self.call_problems(collection, rows.outline, rows.usage),
            *_idle_denies(denies.values(), collection, plan),
            *_newly_idle_settings(spec, collection, plan),
            *without_heeded(rows.problems, collection.settings),
        ]
        return Report(
            spec_id=collection.spec_id,
            collection_id=collection.id,
            domain=collection.domain,
            path=collection.path,
            title=collection.title,
            revision=collection.revision,
            count_tags=collection.count_tags,
            count_methods=collection.count_methods,
            changes=plan.succession.changes,
            problems=problems,
        )

    def call_problems(self, collection: Collection, outline: Outline, usage: Usage) -> list[Problem]:
        """Says what real calls would lack: a server, leave to reach it, or a credential."""
        if collection.settings.mock:
            return []
        allowed_hosts = self._upstreams.allowed_hosts
        return forecast(outline, usage, collection.settings, collection.source_url, allowed_hosts, self._vault)


def _newly_idle_settings(spec: Spec | None, collection: Collection, plan: Plan) -> list[Problem]:
    idle = idle_settings(collection.settings, plan.after.endpoints)
    if spec is None or spec.collections.keys() <= {collection.slug}:
        return idle
    # What never matched here may be meant for another of the spec's collections.
    idle_before = idle_settings(collection.settings, plan.before.endpoints)
    return [problem for problem in idle if problem not in idle_before]


def _idle_denies(denies: Iterable[Scope], collection: Collection, plan: Plan) -> Iterator[Problem]:
    narrowed = [
        (scope, rules)
        for scope in denies
        if (rules := rules_in(collection, Rules.of((), rules_of([scope], for_tools=True)))).deny
    ]
    if not narrowed:
        return
    before, after = (_unhidden(collection, listing) for listing in (plan.before, plan.after))
    for scope, rules in narrowed:
        pattern, is_aimed_here = scope.pattern, scope.segments[1:3] == (collection.domain, collection.slug)
        if not _denies_any(rules, after) and (is_aimed_here or _denies_any(rules, before)):
            message = f"A key denies {pattern!r}, which no longer matches any tool here. Check that key's scopes."
            yield Problem("warning", "", message, "idle_deny", {"pattern": pattern})


def _denies_any(rules: Rules, view: View) -> bool:
    return any(rule.matches(place, e.effect) for e in view.endpoints for place in e.places for rule in rules.deny)


def _unhidden(collection: Collection, listing: Listing) -> View:
    virtualize = replace(collection.settings.virtualize or Virtualize(), hide=[])
    return View.of(replace(collection, settings=replace(collection.settings, virtualize=virtualize)), listing)


def _as_planned(spec: Spec | None, upload: Upload, rows: CollectionRows, plan: Plan) -> Collection:
    """Gives the collection as the upload leaves it, or as a preview would."""
    current = spec.collections.get(plan.slug) if spec else None
    own = current.own_settings if current else SpecSettings()
    own = replace(own, base_url=upload.base_url or own.base_url)
    return Collection(
        id=upload.collection_id,
        spec_id=upload.spec_id,
        domain=upload.domain,
        name=upload.name,
        slug=plan.slug,
        title=rows.outline.title,
        revision=plan.revision,
        count_tags=len(rows.tags),
        count_methods=len(rows.endpoints),
        updated_at=now(),
        origin=upload.origin,
        own_settings=own,
        settings=combine(spec.settings, own) if spec else own,
    )
