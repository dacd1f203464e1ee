"""Which tools an MCP client is offered, and under which names."""

import asyncio
import re
from collections import Counter
from collections.abc import Container, Hashable, Sequence
from typing import Literal

from cachetools import LRUCache
from msgspec import Struct

from app.core.mount_records import is_within
from app.core.principal import Need
from app.core.tool_sets import CATALOG, ToolSet
from app.mcp.messages import WITH_BATCHES
from app.runtime.context import RequestContext
from app.runtime.mounts import Mounts
from app.runtime.places import Place, Target
from app.runtime.tool_sets import ToolSets
from app.tools.modules import CATALOG_TOOLS

Mode = Literal["auto", "lean", "code", "all"]

LEAN = ("search", "inspect", "invoke", "invoke_read", "response_outline", "response_slice", "response_filter")
CODE = ("search", "inspect", "run")
SETS = {"lean": LEAN, "code": CODE}
EVERY = tuple(sorted(CATALOG_TOOLS))
FOR_REPLIES = tuple(name for name in EVERY if name.startswith("response_"))
# Many APIs have an endpoint of such a name. It keeps that name, and the catalog's tool then takes the second.
SECOND_NAMES = {name: f"catalog_{name}" for name in ("run", "file_list", "file_delete")}
OPERATION_TOOLS = {f"device_operation_{name}": f"system/operation/{name}" for name in ("get", "cancel")}
# Clients put their own prefix before a name, and some then allow only 60 characters.
NAME_LENGTH = 48
UNSAFE = re.compile("[^A-Za-z0-9_-]+")
CACHED_NAMES = 300_000
CACHED_CLIENTS = 10_000
# Listing a large catalog lets other requests run after this many tools.
TOOLS_PER_TURN = 200

# A client puts the instructions into every conversation.
API_NAMES_LENGTH = 600
# All that calling an external tool can take. Callers with the same rules for these share a list.
NEEDS: tuple[Need, ...] = ("read", "call", "write", "unbarred")

CATALOG_INSTRUCTIONS = "A catalog of HTTP APIs. For a task: search for the endpoint, inspect it, then invoke it."
CODE_INSTRUCTIONS = "A catalog of HTTP APIs. For a task: search for the endpoints, inspect them, then run one script."
ENDPOINT_INSTRUCTIONS = "Each tool calls one endpoint of an HTTP API, and credentials are added for you."
READING_INSTRUCTIONS = (
    " A large reply comes as an outline and a fileRef: read it with response_filter or response_slice."
)


class Client(Struct):
    """Who is asking, at which place of the tree, and for which set of tools."""

    context: RequestContext
    place: Place
    mode: Mode = "auto"
    strict: bool = False
    """Whether schemas keep to what the strictest model APIs accept."""
    version: str = WITH_BATCHES
    """Of the protocol. A client that names none has the last one in which it need not."""
    opens_links: bool = False
    """Whether it said at `initialize` that it takes URL elicitations."""
    tool_set: ToolSet | None = None
    """It takes the place of `mode`."""


class Offers:
    """Lists tools as MCP names, each with its path in the tree."""

    def __init__(self, mounts: Mounts, sets: ToolSets, most_at_root: int) -> None:
        self._sets = sets
        self._mounts = mounts
        self._most_at_root = most_at_root
        self._known: LRUCache[Hashable, dict[str, str]] = LRUCache(
            CACHED_NAMES, lambda names: min(len(names) + 100, CACHED_NAMES)
        )
        self._queuing: LRUCache[Hashable, bool] = LRUCache(CACHED_CLIENTS)
        self._generation = 0

    def builtins(self, client: Client, beside: Container[str] = ()) -> dict[str, str]:
        """`beside` holds the names of the external tools in the same list."""
        names, chosen = _catalog_names(client), client.tool_set
        offered = {SECOND_NAMES[name] if name in beside else name: CATALOG_TOOLS[name].path for name in names}
        if chosen:
            return offered | {name: path for name, path in OPERATION_TOOLS.items() if chosen.has_builtin(path)}
        return offered | OPERATION_TOOLS if client.mode != "code" and self._may_queue(client) else offered

    async def path_of(self, client: Client, name: str) -> str | None:
        if name not in SECOND_NAMES and name in _catalog_names(client):
            return CATALOG_TOOLS[name].path
        if name in OPERATION_TOOLS and (path := self.builtins(client).get(name)):
            return path
        external = await self.external(client)
        return external.get(name) or self.builtins(client, external).get(name)

    async def instructions(self, client: Client) -> str:
        """Names only tools that the client is offered, and APIs that it may call."""
        builtins, own = self.builtins(client), client.tool_set and client.tool_set.instructions
        # A key that is given none of a set's tools learns nothing of it.
        if own and (builtins or await self.external(client)):
            return own
        if not {"search", "inspect"} <= builtins.keys():
            return ENDPOINT_INSTRUCTIONS + READING_INSTRUCTIONS * ("response_filter" in builtins)
        names: list[str] = []
        async for family in self._mounts.families(client.context.principal):
            if len(", ".join([*names, family])) > API_NAMES_LENGTH:
                names.append("and more that search finds")
                break
            names.append(family)
        apis = f"APIs, as search's `spec`: {', '.join(names)}." if names else "This key may call no API yet."
        return f"{CODE_INSTRUCTIONS if client.mode == 'code' else CATALOG_INSTRUCTIONS} {apis}"

    async def external(self, client: Client) -> dict[str, str]:
        principal, place = client.context.principal, client.place
        if not place.path and client.mode in SETS:
            return {}
        if self._generation != self._mounts.generation:
            self._generation = self._mounts.generation
            self._known.clear()
        most = self._most_at_root if not place.path and client.mode == "auto" else None
        patterns = client.tool_set and tuple(client.tool_set.tools)
        rights = tuple(map(principal.tool_rules, NEEDS))
        asked = self._generation, rights, place.path, most, patterns
        names = self._known.get(asked)
        if names is None:
            names = self._known[asked] = named(await self._callable(client, most))
        return names

    def _may_queue(self, client: Client) -> bool:
        """Every call asks, and there may be a thousand devices."""
        principal = client.context.principal
        asked = self._mounts.generation, principal.tool_rules("call"), client.place.path
        if asked not in self._queuing:
            self._queuing[asked] = self._mounts.queues_for(principal, client.place)
        return self._queuing[asked]

    async def _callable(self, client: Client, most: int | None) -> list[Target]:
        """Lists the tools that the client may call, or none at all if there are more than `most`."""
        if client.tool_set:
            members = (await self._sets.members(client.context.principal, client.tool_set)).tools
            return [
                each
                for each in members
                if is_within(each.path, client.place.path) and not is_within(each.path, CATALOG)
            ]
        found = []
        async for tool in self._mounts.external_tools(client.context.principal, client.place):
            found.append(tool)
            if most is not None and len(found) > most:
                return []
            if not len(found) % TOOLS_PER_TURN:
                await asyncio.sleep(0)
        return found


def _catalog_names(client: Client) -> Sequence[str]:
    if chosen := client.tool_set:
        return [name for name in EVERY if chosen.has_builtin(CATALOG_TOOLS[name].path)]
    return SETS.get(client.mode, EVERY) if client.place.path in ("", "catalog") else FOR_REPLIES


def named(tools: list[Target]) -> dict[str, str]:
    """Names tools. A name that two would share goes to neither, so that a saved call never reaches the wrong one."""
    names = [tool.name for tool in tools]
    for longer in (_with_family, _with_id):
        uses = Counter([*names, *OPERATION_TOOLS, *(SECOND_NAMES.get(name, name) for name in CATALOG_TOOLS)])
        names = [
            name if uses[name] == 1 and len(name) <= NAME_LENGTH and not UNSAFE.search(name) else longer(tool)
            for name, tool in zip(names, tools, strict=True)
        ]
    return {name: tool.path for name, tool in zip(names, tools, strict=True)}


def _with_family(tool: Target) -> str:
    return f"{tool.family}_{tool.name}"


def _with_id(tool: Target) -> str:
    readable = UNSAFE.sub("_", tool.name).strip("_") or tool.method.lower()
    return f"{readable[: NAME_LENGTH - 13]}_{tool.id[:12]}"
