"""Feeds the search index from the database, and keeps it level with the catalog."""

import asyncio
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace
from sqlalchemy import Connection

from app.catalog.mounted import entries_of
from app.catalog.view import Endpoint, View
from app.core.children import ChildPool
from app.core.errors import BridgeError
from app.search.entries import Entry, Group, Hit
from app.search.index import SearchIndex
from app.state.change_feed import ChangeFeed
from app.storage import changes, contents, mounts, specs
from app.storage.database import Database

LOOKS_PER_BATCH = 5
INDEXED: tuple[changes.Kind, ...] = ("collection", "mount")


def hit_of(endpoint: Endpoint) -> Hit:
    collection, tag = endpoint.collection, endpoint.tags[0]
    return Hit(
        id=endpoint.id,
        method=endpoint.method,
        path=endpoint.path,
        summary=endpoint.summary,
        tool_path=endpoint.tool_path,
        tag_id=tag.id,
        tag_name=tag.title,
        collection_id=collection.id,
        collection_title=collection.title,
        spec_id=collection.spec_id,
        spec_domain=collection.domain,
    )


class StoredEntries:
    def __init__(self, database: Database) -> None:
        self._database = database

    def changed_since(self, sequence: int) -> tuple[int, list[str]]:
        """To the index, a mount is a collection whose id is its path after a slash."""
        with self._database.transaction(writing=False) as connection:
            changed = changes.since(connection, sequence)[1]
            return _latest(connection), [*changed["collection"], *(f"/{path}" for path in changed["mount"])]

    def entries(self, collection_id: str) -> list[Entry]:
        return (
            self._of_mount(collection_id[1:]) if collection_id.startswith("/") else self._of_collection(collection_id)
        )

    def _of_mount(self, path: str) -> list[Entry]:
        with self._database.transaction(writing=False) as connection:
            stored, tools = mounts.load(connection, [path]).get(path), mounts.for_search(connection, path)
        return entries_of(stored.mount, tools) if stored else []

    def _of_collection(self, collection_id: str) -> list[Entry]:
        with self._database.transaction(writing=False) as connection:
            collection = specs.load_collection(connection, collection_id)
            if collection is None or collection.settings.disabled:
                return []
            view = View.of(collection, contents.listing(connection, collection_id))
            terms = contents.search_terms(connection, collection_id)
        described = collection.settings.virtualize.describe if collection.settings.virtualize else {}
        entries = []
        for endpoint in view.endpoints:
            keywords, suppliers = terms[endpoint.id]
            if endpoint.original_name in described:
                keywords = replace(keywords, description=described[endpoint.original_name])
            if endpoint.name != endpoint.original_name:
                keywords = replace(keywords, operation_id=endpoint.name)
            entries.append(
                Entry(
                    hit=hit_of(endpoint),
                    effect=endpoint.effect,
                    tag_titles=[tag.title for tag in endpoint.tags],
                    tag_slugs=endpoint.nodes,
                    original_name=endpoint.original_name,
                    keywords=keywords,
                    suppliers=suppliers,
                    tag_ids=[tag.id for tag in endpoint.tags],
                )
            )
        return entries


class Indexer:
    def __init__(self, directory: Path, database: Database, feed: ChangeFeed, children: ChildPool) -> None:
        with database.transaction(writing=False) as connection:
            self._index = SearchIndex(directory, changes.installation_id(connection), StoredEntries(database), children)
        self._database = database
        self._groups: dict[str, Group] = {}
        self._needed = 0
        self._needed_at_last_look = -1
        self._looks = 0
        self._turn = asyncio.Lock()
        for kind in INDEXED:
            feed.listen(kind, self._note_change)

    async def open(self) -> None:
        """Checks the index before any change, which would hide that it is ahead of a restored database."""
        if self._index.may_be_ahead_of(self._needed):
            with suppress(BridgeError):  # Calls can be served without it.
                await self.index()

    async def index(self) -> SearchIndex:
        """Returns the index, once it reflects all that this process knows of the catalog."""
        needed, groups = self._needed, self._groups
        if not self._index.is_current(needed, groups):
            async with self._turn:
                await asyncio.to_thread(self._index.catch_up, needed, groups)
        return self._index

    @property
    def is_empty(self) -> bool:
        """Whether there has never been anything to index."""
        return not self._needed and not self._groups

    def current(self) -> SearchIndex | None:
        """Returns the index if it need not catch up."""
        return self._index if self._index.is_current(self._needed, self._groups) else None

    def feed(self, group_id: str, entries: list[Entry]) -> None:
        """Replaces a group of entries that the database does not hold. With none, it removes the group."""
        others = {name: group for name, group in self._groups.items() if name != group_id}
        self._groups = others | {group_id: Group.of(entries)} if entries else others

    async def index_in_good_time(self) -> None:
        """Spares the first search its wait. A run of uploads is indexed in batches, since each commit has a cost."""
        is_quiet, self._needed_at_last_look = self._needed == self._needed_at_last_look, self._needed
        self._looks += 1
        if not self.is_empty and (is_quiet or self._looks >= LOOKS_PER_BATCH):
            self._looks = 0
            await self.index()

    def close(self) -> None:
        self._index.close()

    async def _note_change(self, _: list[str] | None) -> None:
        self._needed = await self._database.read(_latest)


def _latest(connection: Connection) -> int:
    return max(changes.latest(connection, kind) for kind in INDEXED)
