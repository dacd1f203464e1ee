"""The whole catalog, whoever asks: specs and collections in memory, the rest read on demand into bounded caches."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterator
from typing import Any, TypeVar, cast

from cachetools import LRUCache
from msgspec import Struct

from app.catalog.tool import Tool
from app.catalog.view import Endpoint, View
from app.core.rules import Rules
from app.state.change_feed import ChangeFeed
from app.storage import contents, specs
from app.storage.contents import Components
from app.storage.database import Database
from app.storage.specs import Collection, Spec

CACHED_ENDPOINTS = 150_000
CACHED_LOOKUPS = 20_000
CACHED_COUNTS = 100_000
CACHED_SURVEYS = 32
TOOLS_PER_COLLECTION = 2_000
# Counted in bytes of stored JSON, which take about six times as much once decoded.
TOOLBOX_BYTES = 24_000_000
TOOL_BYTES = 2_000
# Beyond this, reading every collection is quicker than naming those that changed.
MANY_COLLECTIONS = 500

Result = TypeVar("Result")


class Counts(Struct, frozen=True):
    tags: int
    methods: int


class Toolbox(Struct):
    """A collection's tools, kept and dropped together with the schemas that they share."""

    collection: Collection
    components: Components
    tools: LRUCache[str, Tool]

    @property
    def weight(self) -> int:
        tools = min(self.collection.count_methods, TOOLS_PER_COLLECTION)
        return min(self.components.size + tools * TOOL_BYTES, TOOLBOX_BYTES // 2)


class Catalog:
    def __init__(self, database: Database, feed: ChangeFeed) -> None:
        self.specs: dict[str, Spec] = {}
        """By domain, in name order."""
        self.specs_by_id: dict[str, Spec] = {}
        self.collections: dict[str, Collection] = {}
        """By id."""
        self.generation = 0
        """Rises whenever a spec changes."""
        self._database = database
        self._views: LRUCache[str, View] = LRUCache(
            CACHED_ENDPOINTS, lambda view: min(len(view.endpoints) + 1, CACHED_ENDPOINTS)
        )
        self._toolboxes: LRUCache[str, Toolbox] = LRUCache(TOOLBOX_BYTES, lambda toolbox: toolbox.weight)
        self._counts: LRUCache[tuple[str, Rules], tuple[Collection, Counts]] = LRUCache(CACHED_COUNTS)
        self._surveys: LRUCache[Hashable, Any] = LRUCache(CACHED_SURVEYS)
        self._owners: LRUCache[str, str] = LRUCache(CACHED_LOOKUPS)
        # One miss at a time, so that a burst of calls to a cold collection reads it once.
        self._loading_view, self._loading_tool = asyncio.Lock(), asyncio.Lock()
        feed.listen("collection", self._reload)

    async def view(self, collection: Collection) -> View:
        return self._cached_view(collection) or await self._load_view(collection)

    async def tool(self, endpoint: Endpoint) -> Tool:
        return self._cached_tool(endpoint) or await self._load_tool(endpoint)

    async def endpoint(self, endpoint_id: str) -> Endpoint | None:
        view = await self._view_if_enabled(await self.collection_of("endpoint", endpoint_id))
        return view.by_id.get(endpoint_id) if view else None

    async def endpoint_at(self, domain: str, slug: str, node: str, name: str) -> Endpoint | None:
        spec = self.specs.get(domain)
        view = await self._view_if_enabled(spec.collections.get(slug) if spec else None)
        return view.by_place.get((node, name)) if view else None

    async def counts(self, collection: Collection, rules: Rules) -> Counts:
        """Counts what passes the rules in a collection. Kept apart from views, since listing specs needs only this."""
        virtualize = collection.settings.virtualize
        if rules.pass_all and not (virtualize and virtualize.hide):
            return Counts(collection.count_tags, collection.count_methods)
        known = self._counts.get((collection.id, rules))
        if known is None or known[0] != collection:
            view = (await self.view(collection)).restricted(rules)
            known = self._counts[collection.id, rules] = collection, Counts(len(view.tags), len(view.endpoints))
        return known[1]

    async def survey(self, key: Hashable, work: Callable[[], Awaitable[Result]]) -> Result:
        """Keeps the result of work that goes through every spec, until one changes."""
        surveys = self._surveys  # If one changes meanwhile, the result goes with these.
        if (result := surveys.get(key)) is None:
            result = surveys[key] = await work()
        return cast("Result", result)

    async def collection_of(self, kind: str, row_id: str) -> Collection | None:
        """Finds the collection of a `tag` or an `endpoint`. Their ids are made from it, so the answer never changes."""
        if (collection_id := self._owners.get(row_id)) is None:
            if (collection_id := await self._database.read(contents.collection_of, kind, row_id)) is None:
                return None
            self._owners[row_id] = collection_id
        return self.collections.get(collection_id)

    async def _view_if_enabled(self, collection: Collection | None) -> View | None:
        return await self.view(collection) if collection and not collection.settings.disabled else None

    def _cached_view(self, collection: Collection) -> View | None:
        view = self._views.get(collection.id)
        return view if view and view.collection == collection else None

    async def _load_view(self, collection: Collection) -> View:
        async with self._loading_view:
            view = self._cached_view(collection)
            if view is None:
                view = await self._database.read(lambda c: View.of(collection, contents.listing(c, collection.id)))
                self._views[collection.id] = view
            return view

    def _cached_tool(self, endpoint: Endpoint) -> Tool | None:
        toolbox = self._toolboxes.get(endpoint.collection.id)
        return toolbox.tools.get(endpoint.id) if toolbox and toolbox.collection == endpoint.collection else None

    async def _load_tool(self, endpoint: Endpoint) -> Tool:
        collection = endpoint.collection
        async with self._loading_tool:
            if tool := self._cached_tool(endpoint):
                return tool
            toolbox = self._toolboxes.get(collection.id)
            detail = await self._database.read(contents.detail, endpoint.id, toolbox.components if toolbox else None)
            if toolbox is None or toolbox.collection != collection or toolbox.components is not detail.components:
                toolbox = Toolbox(collection, detail.components, LRUCache(TOOLS_PER_COLLECTION))
                self._toolboxes[collection.id] = toolbox
            tool = toolbox.tools[endpoint.id] = Tool(endpoint, detail)
            return tool

    async def _reload(self, changed: list[str] | None) -> None:
        if changed is None or len(changed) > MANY_COLLECTIONS:
            fresh: dict[str, Spec | None] = dict.fromkeys(self.specs_by_id) | await self._database.read(specs.load)
        else:
            fresh = dict(self._changed_specs(set(changed), await self._database.read(specs.load, changed)))
        if fresh := {spec_id: spec for spec_id, spec in fresh.items() if spec != self.specs_by_id.get(spec_id)}:
            self._replace(fresh)

    def _changed_specs(self, stale: set[str], loaded: dict[str, Spec]) -> Iterator[tuple[str, Spec | None]]:
        """A spec may hold hundreds of collections, so those that did not change are not read again."""
        for spec_id in loaded.keys() | {self.collections[each].spec_id for each in stale if each in self.collections}:
            before, after = self.specs_by_id.get(spec_id), loaded.get(spec_id)
            kept = [each for each in before.collections.values() if each.id not in stale] if before else []
            if after:
                yield spec_id, after.holding([*kept, *after.collections.values()])
            else:
                yield spec_id, before.holding(kept) if before and kept else None

    def _replace(self, fresh: dict[str, Spec | None]) -> None:
        """None stands for a spec that is gone. It changes copies, because requests iterate across awaits."""
        by_id, by_domain, collections = self.specs_by_id.copy(), self.specs.copy(), self.collections.copy()
        for spec_id, spec in fresh.items():
            before = by_id.get(spec_id)
            if spec:
                by_id[spec_id] = by_domain[spec.domain] = spec
                collections.update({each.id: each for each in spec.collections.values()})
            elif before:
                del by_id[spec_id], by_domain[before.domain]
            if before:
                for gone in _ids_in(before) - (_ids_in(spec) if spec else set()):
                    del collections[gone]
                    self._views.pop(gone, None)
                    self._toolboxes.pop(gone, None)
        if any(spec_id not in self.specs_by_id for spec_id in fresh):
            by_domain = {domain: by_domain[domain] for domain in sorted(by_domain)}
        self.specs_by_id, self.specs, self.collections = by_id, by_domain, collections
        self.generation += 1
        self._surveys = LRUCache(CACHED_SURVEYS)


def _ids_in(spec: Spec) -> set[str]:
    return {each.id for each in spec.collections.values()}
