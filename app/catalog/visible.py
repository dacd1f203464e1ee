"""The catalog as one key sees it. Every entrance reads through this, so none can show more than another."""

from collections.abc import AsyncIterator, Iterable

from app.catalog.catalog import Catalog, Counts
from app.catalog.view import Endpoint, View
from app.core.access import Key
from app.core.errors import not_found
from app.core.rules import Rules
from app.storage.specs import Collection, Spec

NOTHING = Rules(allow=())


class VisibleCatalog:
    """Its lookups raise the same `not_found` for what is absent and what is hidden."""

    def __init__(self, catalog: Catalog, key: Key) -> None:
        self._catalog = catalog
        self._key = key

    async def specs(self) -> list[Spec]:
        return [spec for spec in self._catalog.specs.values() if await self.shows_any([spec])]

    async def spec(self, spec: Spec | None) -> Spec:
        if spec is None or not await self.shows_any([spec]):
            raise not_found()
        return spec

    async def shows_any(self, specs: Iterable[Spec]) -> bool:
        for spec in specs:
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
        view = await self._whole_view(await self._catalog.collection_of("endpoint", endpoint_id))
        return self._seen(view.by_id.get(endpoint_id))

    async def endpoint_at(self, domain: str, slug: str, node: str, name: str) -> Endpoint:
        spec = self._catalog.specs.get(domain)
        view = await self._whole_view(spec.collections.get(slug) if spec else None)
        return self._seen(view.by_place.get((node, name)))

    def sees(self, endpoint: Endpoint) -> bool:
        return endpoint.passes(self._reading(endpoint.collection))

    def may_call(self, endpoint: Endpoint) -> bool:
        """For an endpoint that it sees."""
        return endpoint.passes(self.calling(endpoint.collection))

    def calling(self, collection: Collection) -> Rules:
        return self._key.calling.within(collection.domain, collection.slug)

    def _reading(self, collection: Collection) -> Rules:
        if collection.settings.disabled:
            return NOTHING
        return self._key.reading.within(collection.domain, collection.slug)

    def _seen(self, endpoint: Endpoint | None) -> Endpoint:
        if endpoint is None or not self.sees(endpoint):
            raise not_found()
        return endpoint

    async def _whole_view(self, collection: Collection | None) -> View:
        if collection is None:
            raise not_found()
        return await self._catalog.view(collection)

    async def _counts(self, collection: Collection) -> Counts | None:
        """None if the collection is hidden. An empty one shows to keys that could see whatever it held."""
        rules = self._reading(collection)
        if rules.pass_none:
            return None
        counts = await self._catalog.counts(collection, rules)
        return counts if counts.methods or rules.pass_all else None
