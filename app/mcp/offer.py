"""Which tools an MCP client is offered, and under which names."""

import re
from collections import Counter
from collections.abc import AsyncIterator, Hashable
from typing import Literal

from cachetools import LRUCache
from msgspec import Struct

from app.catalog.view import Endpoint
from app.core.access import APIS
from app.runtime.context import RequestContext
from app.storage.specs import Collection, Spec
from app.tools.builtin import Builtin
from app.tools.modules import CATALOG_TOOLS
from app.tree.places import ROOT, Directory, Place, TagNode, lasting_path

Mode = Literal["auto", "lean", "all"]

LEAN = ("search", "inspect", "invoke", "response_outline", "response_slice", "response_filter")
# Clients put their own prefix before a name, and some then allow only 60 characters.
NAME_LENGTH = 48
UNSAFE = re.compile("[^A-Za-z0-9_-]+")
CACHED_NAMES = 300_000


class ClientScope(Struct):
    context: RequestContext
    place: Place
    mode: Mode


class Offers:
    def __init__(self) -> None:
        self._known: LRUCache[Hashable, dict[str, Endpoint]] = LRUCache(
            CACHED_NAMES, lambda names: min(len(names) + 100, CACHED_NAMES)
        )
        self._generation = 0

    def builtins(self, audience: ClientScope) -> dict[str, Builtin]:
        if lasting_path(audience.place) not in ("", "catalog"):
            return {name: tool for name, tool in sorted(CATALOG_TOOLS.items()) if name.startswith("response_")}
        return {name: CATALOG_TOOLS[name] for name in (LEAN if audience.mode == "lean" else sorted(CATALOG_TOOLS))}

    async def endpoints(self, audience: ClientScope) -> dict[str, Endpoint]:
        context, place = audience.context, audience.place
        if place is ROOT and audience.mode == "lean":
            return {}
        if self._generation != context.service.catalog.generation:
            self._generation = context.service.catalog.generation
            self._known.clear()
        most = context.service.settings.mcp_endpoint_tools if place is ROOT and audience.mode == "auto" else None
        asked = self._generation, context.key.reading, context.key.calling, lasting_path(place), most
        names = self._known.get(asked)
        if names is None:
            names = self._known[asked] = named(await _callable(context, place, most))
        return names


def named(endpoints: list[Endpoint]) -> dict[str, Endpoint]:
    """A name that two would share goes to neither, so that a saved call never reaches the wrong endpoint."""
    names = [endpoint.name for endpoint in endpoints]
    for longer in (_with_domain, _with_id):
        uses = Counter([*names, *CATALOG_TOOLS])
        names = [
            name if uses[name] == 1 and len(name) <= NAME_LENGTH and not UNSAFE.search(name) else longer(endpoint)
            for name, endpoint in zip(names, endpoints, strict=True)
        ]
    return dict(zip(names, endpoints, strict=True))


def _with_domain(endpoint: Endpoint) -> str:
    return f"{endpoint.collection.domain}_{endpoint.name}"


def _with_id(endpoint: Endpoint) -> str:
    readable = UNSAFE.sub("_", endpoint.name).strip("_") or endpoint.method.lower()
    return f"{readable[: NAME_LENGTH - 13]}_{endpoint.id[:12]}"


async def _callable(context: RequestContext, place: Place, most: int | None) -> list[Endpoint]:
    """Nothing at all if there are more than `most`."""
    found = []
    async for endpoint in _below(context, place):
        if context.visible.may_call(endpoint):
            found.append(endpoint)
            if most is not None and len(found) > most:
                return []
    return found


async def _below(context: RequestContext, place: Place) -> AsyncIterator[Endpoint]:
    if isinstance(place, Endpoint):
        yield place
    elif isinstance(place, TagNode):
        for endpoint in place.endpoints:
            yield endpoint
    elif isinstance(place, Directory):
        for collection in await _collections(context, place):
            if not context.visible.calling(collection).pass_none:
                for endpoint in (await context.visible.view(collection)).endpoints:
                    yield endpoint


async def _collections(context: RequestContext, directory: Directory) -> list[Collection]:
    if isinstance(directory.subject, Collection):
        return [directory.subject]
    specs: list[Spec] = [directory.subject] if directory.subject else []
    if directory.path in ("", APIS):
        specs = await context.visible.specs()
    return [collection for spec in specs for collection, _ in await context.visible.collections(spec)]
