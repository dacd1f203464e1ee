"""The catalog as one principal sees it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import TypeVar

from app.catalog.catalog import Catalog, Counts
from app.catalog.view import Endpoint, View, rules_in
from app.core.access import APIS
from app.core.errors import not_found
from app.core.principal import Need, Principal
from app.core.rules import ANY, Rules
from app.storage.specs import Collection, Spec
from ingest.rows import TagRow

NOTHING = Rules(allow=())
COLLECTIONS_PER_TURN = 500

Result = TypeVar("Result")


class VisibleCatalog:
    """Its lookups raise the same `not_found` for what is absent and what is hidden."""

    def __init__(self, catalog: Catalog, principal: Principal) -> None:
        self._catalog = catalog
        self._principal = principal

    async def specs(self) -> list[Spec]:
        return await self.survey(VisibleCatalog._all_specs)

    async def survey(self, work: Callable[["VisibleCatalog"], Awaitable[Result]]) -> Result:
        """Runs work that goes through every spec. Principals that read the same share its result, until one changes."""
        return await self._catalog.survey((work, self._principal.tool_rules("read")), lambda: work(self))

    async def each_spec(self) -> AsyncIterator[Spec]:
        """Yields the same as `specs`, for a caller that may stop early."""
        async for spec in self._in_reach("read"):
            if await self.shows(spec):
                yield spec

    async def each_callable_spec(self) -> AsyncIterator[Spec]:
        async for spec in self._in_reach("call"):
            if await self._can_call_any(spec):
                yield spec

    async def is_empty(self) -> bool:
        return await self.survey(VisibleCatalog._has_no_spec)

    async def spec_by_id(self, spec_id: str) -> Spec:
        return await self.spec(self._catalog.specs_by_id.get(spec_id))

    async def collection_by_id(self, collection_id: str) -> View:
        return await self.view(self._catalog.collections.get(collection_id))

    async def tag_by_id(self, tag_id: str) -> tuple[View, TagRow]:
        view = await self.view(await self._catalog.collection_of("tag", tag_id))
        if tag_id not in view.tags:
            raise not_found()
        return view, view.tags[tag_id]

    async def spec(self, spec: Spec | None) -> Spec:
        if spec is None or not await self.shows(spec):
            raise not_found()
        return spec

    async def shows(self, spec: Spec) -> bool:
        for collection in spec.collections.values():
            if await self._counts(collection):
                return True
        return False

    async def collections(self, spec: Spec) -> list[tuple[Collection, Counts]]:
        return [(c, counts) for c in spec.collections.values() if (counts := await self._counts(c))]

    async def view(self, collection: Collection | None) -> View:
        if collection is None or not await self._counts(collection):
            raise not_found()
        return (await self._catalog.view(collection)).restricted(self._reading(collection))

    async def views(self, spec: Spec) -> AsyncIterator[View]:
        for collection, _ in await self.collections(spec):
            yield await self.view(collection)

    async def endpoint(self, endpoint_id: str) -> Endpoint:
        endpoint = await self._catalog.endpoint(endpoint_id)
        if endpoint is None or not self.sees(endpoint):
            raise not_found()
        return endpoint

    def sees(self, endpoint: Endpoint) -> bool:
        return endpoint.passes(self._reading(endpoint.collection))

    async def _in_reach(self, action: Need) -> AsyncIterator[Spec]:
        """Yields the specs that some allow may reach, in name order, and lets other requests run meanwhile."""
        specs: Iterable[Spec] = self._catalog.specs.values()
        domains = {rule.pattern[0] for rule in self._principal.tool_rules(action).below((APIS,), 4).allow}
        if ANY not in domains:
            specs = [spec for domain in sorted(domains) if (spec := self._catalog.specs.get(domain))]
        done = 0
        for spec in specs:
            yield spec
            done += len(spec.collections)
            if done > COLLECTIONS_PER_TURN:
                done = 0
                await asyncio.sleep(0)

    async def _can_call_any(self, spec: Spec) -> bool:
        """Reads a collection only where the rules cut through it."""
        for collection in spec.collections.values():
            calling = rules_in(collection, self._principal.tool_rules("call"))
            counts = None if calling.pass_none else await self._counts(collection)
            if not counts or not counts.methods:
                continue
            if calling.pass_all or any(each.passes(calling) for each in (await self.view(collection)).endpoints):
                return True
        return False

    async def _all_specs(self) -> list[Spec]:
        return [spec async for spec in self.each_spec()]

    async def _has_no_spec(self) -> bool:
        return await anext(self.each_spec(), None) is None

    def _reading(self, collection: Collection) -> Rules:
        return NOTHING if collection.settings.disabled else rules_in(collection, self._principal.tool_rules("read"))

    async def _counts(self, collection: Collection) -> Counts | None:
        """None if the collection is hidden. An empty one shows to keys that could see whatever it held."""
        rules = self._reading(collection)
        if rules.pass_none:
            return None
        counts = await self._catalog.counts(collection, rules)
        return counts if counts.methods or rules.pass_all else None
