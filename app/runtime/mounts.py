"""The tree: a table of providers by path. Every entrance reads through it, so none can show more than another."""

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from app.catalog.indexer import Indexer
from app.core.access import Scope
from app.core.errors import BridgeError, not_found
from app.core.principal import Principal
from app.core.rules import ANY, MAX_DEPTH, Segments
from app.runtime.descriptions import Description
from app.runtime.places import Node, Place, Target
from app.runtime.provider import Provider
from app.search.entries import Entry, Hit
from ingest.rows import Keywords

ROOT = Node(path="", description="Specbridge: every endpoint of the uploaded APIs, as a tool.")
DIRECTORIES = {"system": "Keys, secrets, audit and status."}
"""The descriptions of directories that exist only because something is mounted below them."""
SEES_ALL = Principal("", "", [Scope(pattern="**", actions=["read"])])


class Mounts:
    def __init__(self, indexer: Indexer) -> None:
        self._indexer = indexer
        self._providers: dict[Segments, Provider[Any]] = {}
        self._paths_by_id: dict[Segments, dict[str, str]] = {}
        self._mountings = 0

    @property
    def generation(self) -> int:
        """Rises whenever any tool may have changed."""
        return self._mountings + sum(provider.generation for provider in self._providers.values())

    async def mount(self, provider: Provider[Any]) -> None:
        """Adds a provider, and makes its tools searchable. Mounting it again reads its tools again."""
        at = tuple(provider.path.split("/"))
        self._check_free(at, provider)
        root = await provider.find(SEES_ALL, ()) if provider.feeds_search else None
        if isinstance(root, Node):
            tools = [tool async for tool in provider.tools_below(SEES_ALL, root)]
            self._indexer.feed(provider.path, [_entry(root, tool, await provider.describe(tool)) for tool in tools])
            self._paths_by_id[at] = {tool.id: tool.path for tool in tools}
        self._providers = dict(sorted((self._providers | {at: provider}).items()))
        self._mountings += 1

    def provider_of(self, place: Place) -> Provider[Any]:
        provider, _ = self._mounted_over(tuple(place.path.split("/")))
        if provider is None:
            raise not_found()
        return provider

    async def find(self, principal: Principal, segments: Sequence[str]) -> Place:
        """Returns what is at a path. What the principal may not see gets the same `not_found` as what is absent."""
        if not segments:
            return ROOT
        provider, rest = self._mounted_over(tuple(segments))
        if provider is None:
            directory = _directory("/".join(segments))
            if await self.children(principal, directory):
                return directory
        else:
            place: Place | None = await provider.find(principal, rest)
            if isinstance(place, Target) and place.is_visible_to(principal):
                return place
            if isinstance(place, Node) and await provider.shows(principal, place):
                return place
        raise not_found()

    async def by_id(self, tool_id: str) -> Target:
        """Finds a tool whoever asks, so that the audit can name it. The caller must then check access."""
        for at, provider in self._providers.items():
            if path := self._paths_by_id.get(at, {}).get(tool_id):
                tool = await provider.find(SEES_ALL, tuple(path.split("/"))[len(at) :])
            else:
                tool = await provider.by_id(tool_id)
            if isinstance(tool, Target):
                return tool
        raise not_found()

    async def describe(self, target: Target) -> Description:
        return await self.provider_of(target).describe(target)

    async def children(self, principal: Principal, node: Node) -> list[Node]:
        at = _segments(node)
        if provider := self._mounted_over(at)[0]:
            return [
                child for child in await provider.children(principal, node) if await provider.shows(principal, child)
            ]
        found = []
        for name in dict.fromkeys(path[len(at)] for path, _ in self._mounted_below(at)):
            mounted = self._providers.get((*at, name))
            if mounted and not mounted.is_listed_for(principal):
                continue
            try:
                child = await self.find(principal, (*at, name))
            except BridgeError as error:
                if error.body.code != "not_found":
                    raise
            else:
                found.append(child)
        return [child for child in found if isinstance(child, Node)]

    async def has_children(self, principal: Principal, node: Node) -> bool:
        provider, _ = self._mounted_over(_segments(node))
        return provider is None or await provider.has_children(principal, node)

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
        for provider in self._providers.values():
            if provider.is_external:
                async for family in provider.families(principal):
                    yield family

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
        is_taken = self._mounted_over(at)[0] not in (None, provider) or any(self._mounted_below(at))
        if is_taken or at[0] in ("admin", "ui", ".well-known", "healthz", "livez", "readyz", "metrics"):
            raise ValueError(f"Cannot mount at {provider.path!r}: something else is at, above or below that path.")


def _segments(place: Place) -> Segments:
    return tuple(place.path.split("/")) if place.path else ()


def _directory(path: str) -> Node:
    return Node(path=path, description=DIRECTORIES.get(path, f"What is mounted below {path}."))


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
