"""The whole catalog, whoever asks: specs and collections in memory, the rest read on demand into bounded caches."""

import asyncio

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
TOOLS_PER_COLLECTION = 2_000
# Counted in bytes of stored JSON, which take about six times as much once decoded.
TOOLBOX_BYTES = 24_000_000
TOOL_BYTES = 2_000
# Beyond this, reading every collection is quicker than naming those that changed.
MANY_COLLECTIONS = 500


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
        self._counts: LRUCache[tuple[str, Rules], tuple[Collection, Counts]] = LRUCache(CACHED_LOOKUPS)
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

    async def collection_of(self, kind: str, row_id: str) -> Collection | None:
        """Finds the collection of a `tag` or an `endpoint`. Their ids are made from it, so the answer never changes."""
        collection_id = self._owners.get(row_id) or await self._database.read(contents.collection_of, kind, row_id)
        if collection_id is None:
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
            by_id = await self._database.read(specs.load)
        else:
            by_id = self._with_changes(changed, await self._database.read(specs.load, changed))
        if by_id == self.specs_by_id:
            return
        # Replaced and not changed in place, because requests iterate over them across awaits.
        self.generation += 1
        self.specs_by_id = by_id
        self.specs = {spec.domain: spec for spec in sorted(by_id.values(), key=lambda spec: spec.domain)}
        self.collections = {c.id: c for spec in by_id.values() for c in spec.collections.values()}
        for cache in (self._views, self._toolboxes):
            for gone in [collection_id for collection_id in cache if collection_id not in self.collections]:
                del cache[gone]

    def _with_changes(self, changed: list[str], loaded: dict[str, Spec]) -> dict[str, Spec]:
        """A spec may hold hundreds of collections, so those that did not change are not read again."""
        by_id, stale = dict(self.specs_by_id), set(changed)
        for spec_id in loaded.keys() | {self.collections[each].spec_id for each in stale & self.collections.keys()}:
            before, after = by_id.pop(spec_id, None), loaded.get(spec_id)
            kept = [each for each in before.collections.values() if each.id not in stale] if before else []
            if after:
                by_id[spec_id] = after.holding([*kept, *after.collections.values()])
            elif before and kept:
                by_id[spec_id] = before.holding(kept)
        return by_id
