"""A collection's tags and endpoints as agents see them, after `virtualize` and `overrides`."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import product

from cachetools import LRUCache
from msgspec import Struct

from app.catalog.overrides import override_of
from app.core.access import APIS
from app.core.mount_records import ToolHead
from app.core.prose import headline
from app.core.rules import ANY, Rules
from app.core.spec_settings import Virtualize
from app.storage.contents import Listing, StoredEndpoint
from app.storage.specs import Collection
from ingest.model import Effect
from ingest.rows import TagRow

CACHED_RESTRICTIONS = 16
CACHED_RULES = 10_000


class Endpoint(Struct, frozen=True, gc=False):
    id: str
    collection: Collection
    method: str
    path: str
    summary: str
    effect: Effect
    tags: tuple[TagRow, ...]
    node: str
    name: str
    original_name: str

    @property
    def tool_path(self) -> str:
        return f"/{self.collection.path}/{self.node}/{self.name}"

    @property
    def lasting_path(self) -> str:
        """Its tree path without `virtualize`, under which its feedback is kept."""
        return f"{self.collection.path}/{self.node}/{self.original_name}"

    @property
    def nodes(self) -> list[str]:
        """The nodes that list it. Its own comes first, and stays even if it was retagged."""
        return [self.node, *(tag.slug for tag in self.tags if tag.slug != self.node)]

    def passes(self, rules: Rules) -> bool:
        """Applies rules that were narrowed to its collection."""
        return rules.pass_all or rules.permit((self.node, self.name), self.effect, self.places)

    @property
    def places(self) -> Iterator[tuple[str, str]]:
        """Each node and name by which a deny can reach it."""
        return product(self.nodes, (self.name, self.original_name))


class View:
    def __init__(
        self, collection: Collection, endpoints: list[Endpoint], hidden: Sequence[StoredEndpoint] = ()
    ) -> None:
        self.collection = collection
        self.endpoints = endpoints
        self.hidden = hidden
        """Those that `virtualize` hides from everyone."""
        self._restrictions: LRUCache[Rules, View] = LRUCache(CACHED_RESTRICTIONS)

    @classmethod
    def of(cls, collection: Collection, listing: Listing) -> "View":
        virtualize = collection.settings.virtualize or Virtualize()
        hidden = set(virtualize.hide)
        rows = sorted((r for r in listing.endpoints if r.name not in hidden), key=lambda r: (r.path, r.method, r.id))
        tags = {tag.id: tag for tag in listing.tags}
        overrides = collection.settings.overrides
        endpoints = [
            Endpoint(
                id=row.id,
                collection=collection,
                method=row.method,
                path=row.path,
                summary=headline(virtualize.describe.get(row.name, "")) or row.summary,
                effect=(overrides and override_of(overrides, row.method, row.path, row.name).effect) or row.effect,
                tags=tuple(tags[tag_id] for tag_id in row.tag_ids),
                node=row.node,
                name=name,
                original_name=row.name,
            )
            for row, name in zip(rows, shown_names(rows, virtualize), strict=True)
        ]
        return cls(collection, endpoints, [row for row in listing.endpoints if row.name in hidden])

    def restricted(self, rules: Rules) -> "View":
        if rules.pass_all:
            return self
        if rules not in self._restrictions:
            self._restrictions[rules] = View(self.collection, [e for e in self.endpoints if e.passes(rules)])
        return self._restrictions[rules]

    @cached_property
    def by_id(self) -> dict[str, Endpoint]:
        return {endpoint.id: endpoint for endpoint in self.endpoints}

    @cached_property
    def by_place(self) -> dict[tuple[str, str], Endpoint]:
        return {(endpoint.node, endpoint.name): endpoint for endpoint in self.endpoints}

    @cached_property
    def by_tag(self) -> dict[str, list[Endpoint]]:
        grouped: dict[str, list[Endpoint]] = {}
        for endpoint in self.endpoints:
            for tag in endpoint.tags:
                grouped.setdefault(tag.id, []).append(endpoint)
        return grouped

    @cached_property
    def by_node(self) -> dict[str, list[Endpoint]]:
        grouped: dict[str, list[Endpoint]] = {}
        for endpoint in self.endpoints:
            for node in endpoint.nodes:
                grouped.setdefault(node, []).append(endpoint)
        return dict(sorted(grouped.items()))

    @cached_property
    def tags(self) -> dict[str, TagRow]:
        """Those that have an endpoint here, by id, in name order."""
        used = {tag.id: tag for endpoint in self.endpoints for tag in endpoint.tags}
        return {tag.id: tag for tag in sorted(used.values(), key=lambda tag: (tag.title.casefold(), tag.title))}


def rules_in(collection: Collection, rules: Rules) -> Rules:
    """Narrows rules for tools to a collection's `<tag>/<tool>`."""
    # Names that no rule spells are all alike, so thousands of collections share one cached answer.
    names, domain, slug = _names_in(rules), collection.domain, collection.slug
    return rules.below((APIS, domain if domain in names else ANY, slug if slug in names else ANY), 2)


@lru_cache(maxsize=CACHED_RULES)
def _names_in(rules: Rules) -> frozenset[str]:
    return frozenset(name for rule in (*rules.allow, *rules.deny) for name in rule.pattern)


def shown_names(rows: Sequence[StoredEndpoint | ToolHead], virtualize: Virtualize) -> Iterator[str]:
    """A rename never takes a path from another tool: it gets a suffix instead."""
    prefix = (virtualize.prefix or "").lower()
    taken = {(row.node, row.name) for row in rows if row.name not in virtualize.rename}
    for row in rows:
        name = row.name
        if name in virtualize.rename:
            name = virtualize.rename[name].lower()
            if (row.node, name) in taken:
                name = f"{name}_{row.id[:6]}"
            taken.add((row.node, name))
        yield prefix + name
