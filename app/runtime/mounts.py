"""The tree: a table of providers by path. Every entrance reads through it, so none can show more than another."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from typing import Any

from cachetools import LRUCache

from app.catalog.indexer import Indexer
from app.core.access import Scope
from app.core.errors import BridgeError, not_found
from app.core.mount_records import ROUTES, is_within
from app.core.principal import Principal
from app.core.rules import ANY, MAX_DEPTH, Segments
from app.runtime.descriptions import Description
from app.runtime.places import Node, Place, Target
from app.runtime.provider import Provider
from app.search.entries import Entry, Hit
from app.state.notes import Notes
from app.storage import mounts
from app.storage.database import Database
from ingest.rows import Keywords

ROOT = Node(path="", description="Specbridge: every endpoint of the uploaded APIs, as a tool.")
DIRECTORIES = {"system": "Keys, secrets, audit and status."}
"""The descriptions of directories that exist only because something is mounted below them."""
CACHED_IDS = 20_000
SEES_ALL = Principal("", "", [Scope(pattern="**", actions=["read"])])


class Mounts:
    def __init__(self, indexer: Indexer, database: Database, notes: Notes) -> None:
        self._indexer = indexer
        self._database = database
        self._notes = notes
        self._fixed: dict[Segments, Provider[Any]] = {}
        """Those that the process mounts itself."""
        self._registered: list[Provider[Any]] = []
        self._providers: dict[Segments, Provider[Any]] = {}
        self._directories: Mapping[str, str] = {}
        """The descriptions of the directories that were registered."""
        self._names_below: dict[Segments, list[str]] = {}
        self._paths_by_id: dict[Segments, dict[str, str]] = {}
        self._mounts_by_id: LRUCache[str, str] = LRUCache(CACHED_IDS)
        self._mountings = 0

    @property
    def generation(self) -> int:
        """Rises whenever any tool may have changed."""
        return self._mountings + sum(provider.generation for provider in self._fixed.values())

    @property
    def other_trees(self) -> list[Provider[Any]]:
        return [provider for provider in self._providers.values() if provider.is_another_tree]

    async def mount(self, provider: Provider[Any]) -> None:
        """Adds a provider, and makes its tools searchable. Mounting it again reads its tools again."""
        at = tuple(provider.path.split("/"))
        self._check_free(at, provider)
        root = await provider.find(SEES_ALL, ()) if provider.feeds_search else None
        if isinstance(root, Node):
            tools = [tool async for tool in provider.tools_below(SEES_ALL, root)]
            self._indexer.feed(provider.path, [_entry(root, tool, await provider.describe(tool)) for tool in tools])
            self._paths_by_id[at] = {tool.id: tool.path for tool in tools}
        self._fixed[at] = provider
        self._arrange()

    def set_registered(self, providers: Iterable[Provider[Any]], directories: Mapping[str, str]) -> None:
        """Replaces what the registry has mounted."""
        self._registered, self._directories = list(providers), directories
        self._arrange()

    def is_fixed(self, path: str) -> bool:
        """Whether the process has mounted something of its own at, above or below a path."""
        return any(is_within(path, each.path) or is_within(each.path, path) for each in self._fixed.values())

    def provider_of(self, place: Place) -> Provider[Any]:
        # A call asks several times, and most tools are below a mount of one segment.
        provider = self._providers.get((place.path.partition("/")[0],)) or self.provider_over(place)
        if provider is None:
            raise not_found()
        return provider

    async def find(self, principal: Principal, segments: Sequence[str], *, for_list: bool = False) -> Place:
        """Returns what is at a path. What the principal may not see gets the same `not_found` as what is absent."""
        if not segments:
            return ROOT
        provider, rest = self._mounted_over(tuple(segments))
        if provider is None:
            path = "/".join(segments)
            described = self._directories.get(path) or DIRECTORIES.get(path) or f"What is mounted below {path}."
            directory = Node(path=path, description=described)
            if path in self._directories and principal.may("read", path):
                return directory
            async for _ in self._mounted_children(principal, tuple(segments)):
                return directory
        else:
            place: Place | None = await (provider.listed_tool if for_list else provider.find)(principal, rest)
            if isinstance(place, Target) and place.is_visible_to(principal):
                return place
            if isinstance(place, Node) and await provider.shows(principal, place):
                return place
        raise not_found()

    async def by_id(self, tool_id: str) -> Target:
        """Finds a tool whoever asks, so that the audit can name it. The caller must then check access."""
        if self._registered and (tool := await self._in_mount(self._mounts_by_id.get(tool_id), tool_id)):
            return tool
        for at, provider in self._fixed.items():
            if path := self._paths_by_id.get(at, {}).get(tool_id):
                found = await provider.find(SEES_ALL, tuple(path.split("/"))[len(at) :])
            else:
                found = await provider.by_id(tool_id)
            if isinstance(found, Target):
                return found
        mount = await self._database.read(mounts.mount_of, tool_id) if self._registered else None
        if mount and (tool := await self._in_mount(mount, tool_id)):
            self._mounts_by_id[tool_id] = mount
            return tool
        raise not_found()

    async def read_ahead(self, targets: Iterable[Target]) -> None:
        """Comes before describing tools `for_list`. Other trees are asked together, so their delays do not add up."""
        far: dict[Provider[Any], list[Target]] = defaultdict(list)
        for target in targets:
            if (provider := self.provider_over(target)) and provider.is_another_tree:
                far[provider].append(target)
        await asyncio.gather(*(provider.read_ahead(tools) for provider, tools in far.items()))

    async def describe(self, target: Target, *, for_list: bool = False) -> Description:
        provider = self.provider_of(target)
        description = await (provider.listed_description if for_list else provider.describe)(target)
        description.note = self._notes.added_to(description.note, target.path)
        return description

    def note_of(self, node: Node) -> str | None:
        return self._notes.added_to(node.note, node.path)

    def capabilities(self, place: Place) -> Sequence[str] | None:
        provider = self.provider_over(place)
        return provider.capabilities_at(place) if provider else None

    def queues_for(self, principal: Principal, place: Place) -> bool:
        """Whether a tool at or below a place may queue the principal's calls."""
        over = self.provider_over(place)
        below = (each for each in self._registered if is_within(each.path, place.path))
        return any(each.queues_for(principal) for each in ([over] if over else below))

    async def refresh(self, principal: Principal, segments: Sequence[str]) -> None:
        """Has the mount over a path read its tools again, if the principal can see that mount."""
        provider, _ = self._mounted_over(tuple(segments))
        if (
            provider
            and isinstance(top := await provider.find(principal, ()), Node)
            and await provider.shows(principal, top)
        ):
            await provider.refresh(principal)

    def provider_over(self, place: Place) -> Provider[Any] | None:
        """None for a directory above the mounts."""
        return self._mounted_over(_segments(place))[0]

    async def children(self, principal: Principal, node: Node) -> list[Node]:
        if provider := self.provider_over(node):
            return [
                child for child in await provider.children(principal, node) if await provider.shows(principal, child)
            ]
        return [child async for child in self._mounted_children(principal, _segments(node))]

    async def has_children(self, principal: Principal, node: Node) -> bool:
        provider, _ = self._mounted_over(_segments(node))
        if provider is None:
            return not node.path or _segments(node) in self._names_below
        return await provider.has_children(principal, node)

    async def tools(self, principal: Principal, node: Node) -> list[Target]:
        provider, _ = self._mounted_over(_segments(node))
        return (
            [tool for tool in await provider.tools(principal, node) if tool.is_visible_to(principal)]
            if provider
            else []
        )

    async def external_tools(self, principal: Principal, place: Place) -> AsyncIterator[Target]:
        """Yields the external tools at or below a place that the principal may call."""
        at = _segments(place)
        over, _ = self._mounted_over(at)
        for provider in [over] if over else [provider for _, provider in self._mounted_below(at)]:
            top = (place if over else await provider.find(principal, ())) if provider.is_external else None
            if isinstance(top, Node):
                async for tool in provider.tools_below(principal, top):
                    if tool.is_callable_by(principal):
                        yield tool
            elif top and top.is_callable_by(principal):
                yield top

    async def families(self, principal: Principal) -> AsyncIterator[str]:
        """Yields the APIs in which the principal may call an external tool."""
        seen = set()
        for provider in self._providers.values():
            if provider.is_external:
                async for family in provider.families(principal):
                    if family not in seen:
                        seen.add(family)
                        yield family

    def _arrange(self) -> None:
        registered = {tuple(each.path.split("/")): each for each in self._registered if not self.is_fixed(each.path)}
        self._providers = dict(sorted((self._fixed | registered).items()))
        names: dict[Segments, set[str]] = {}
        for at in [*self._providers, *(tuple(path.split("/")) for path in self._directories)]:
            for length, name in enumerate(at):
                names.setdefault(at[:length], set()).add(name)
        self._names_below = {at: sorted(each) for at, each in names.items()}
        self._mountings += 1

    async def _in_mount(self, path: str | None, tool_id: str) -> Target | None:
        provider = self._providers.get(tuple(path.split("/"))) if path else None
        return await provider.by_id(tool_id) if provider else None

    async def _mounted_children(self, principal: Principal, at: Segments) -> AsyncIterator[Node]:
        """Yields what the principal sees in a directory above the mounts."""
        for name in self._names_below.get(at, ()):
            mounted = self._providers.get((*at, name))
            if mounted and not mounted.is_listed_for(principal):
                continue
            try:
                child = await self.find(principal, (*at, name))
            except BridgeError as error:
                if error.body.code != "not_found":
                    raise
            else:
                if isinstance(child, Node):
                    yield child

    def _mounted_over(self, segments: Segments) -> tuple[Provider[Any] | None, Segments]:
        """The provider at or above a path, and the rest of the path."""
        for length in range(1, len(segments) + 1 if len(segments) <= MAX_DEPTH else 0):
            if provider := self._providers.get(segments[:length]):
                return provider, segments[length:]
        return None, ()

    def _mounted_below(self, at: Segments) -> Iterator[tuple[Segments, Provider[Any]]]:
        return ((path, each) for path, each in self._providers.items() if len(path) > len(at) and path[: len(at)] == at)

    def _check_free(self, at: Segments, provider: Provider[Any]) -> None:
        if any(not name or name != name.lower() or name.startswith("~") or ANY in name for name in at):
            raise ValueError(f"Cannot mount at {provider.path!r}: a path is lower-case names between slashes.")
        is_taken = self._fixed.get(at) is not provider and self.is_fixed(provider.path)
        if is_taken or at[0] in ROUTES:
            raise ValueError(f"Cannot mount at {provider.path!r}: something else is at, above or below that path.")


def _segments(place: Place) -> Segments:
    return tuple(place.path.split("/")) if place.path else ()


def _entry(root: Node, tool: Target, description: Description) -> Entry:
    """Makes a search entry, in which the mount stands for the collection and the tool's node for the tag."""
    node = tool.path.split("/")[-2]
    hit = Hit(
        id=tool.id,
        method=tool.method,
        path=f"/{tool.path}",
        summary=tool.summary,
        tool_path=f"/{tool.path}",
        tag_id="",
        tag_name=node,
        collection_id=root.path,
        collection_title=root.description,
        spec_id="",
        spec_domain=tool.family,
    )
    names = " ".join(description.input_schema().get("properties", ()))
    keywords = Keywords(operation_id=tool.name, description=description.text, parameters=names, fields="")
    return Entry(hit, tool.effect, [node], list(tool.other_nodes), tool.original_name, keywords, [])
