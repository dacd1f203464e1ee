"""The tool sets, and the tools that each gives to a principal."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from itertools import count

from msgspec import Struct

from app.core.errors import BridgeError
from app.core.mount_records import is_within
from app.core.principal import Principal
from app.core.rules import Segments
from app.core.tool_sets import CATALOG, ToolSet, covers, fixed_start, segments_of
from app.runtime.mounts import Mounts
from app.runtime.places import Node, Target
from app.state.change_feed import ChangeFeed
from app.state.mirror import Mirror
from app.storage import tool_sets
from app.storage.database import Database

# Going through a large catalog lets other requests run after this many comparisons.
PER_TURN = 200


class Members(Struct):
    tools: list[Target]
    unmatched: list[str]


class ToolSets:
    def __init__(self, database: Database, feed: ChangeFeed, mounts: Mounts) -> None:
        self._stored = Mirror(database, feed, "tool_sets", tool_sets.every)
        self._mounts = mounts

    @property
    def by_name(self) -> dict[str, ToolSet]:
        return self._stored.rows

    def named(self, name: str) -> ToolSet:
        if name not in self.by_name:
            message = f"There is no tool set `{name[:100]}`. An admin makes one with system/toolset/write."
            raise BridgeError("not_found", message, reason="no_such_tool_set")
        return self.by_name[name]

    async def members(self, principal: Principal, tool_set: ToolSet, left_out: Sequence[str] = ()) -> Members:
        """Gives those that the principal may call, but for those at or below the paths in `left_out`."""
        # Only what is below each pattern's fixed start is looked at.
        by_start: dict[Segments, list[str]] = defaultdict(list)
        for pattern in tool_set.tools:
            by_start[fixed_start(segments_of(pattern))].append(pattern)
        found: dict[str, Target] = {}
        matched, turns = set[str](), count(1)
        for start, patterns in by_start.items():
            compiled = [(pattern, segments_of(pattern)) for pattern in patterns]
            async for tool in self._callable_below(principal, start):
                if any(is_within(tool.path, path) for path in left_out):
                    continue
                *above, node, name = tool.path.split("/")
                for pattern, segments in compiled:
                    if any(covers(segments, (*above, each, name)) for each in (node, *tool.other_nodes)):
                        found[tool.path] = tool
                        matched.add(pattern)
                    if not next(turns) % PER_TURN:
                        await asyncio.sleep(0)
        return Members(list(found.values()), [pattern for pattern in tool_set.tools if pattern not in matched])

    async def _callable_below(self, principal: Principal, start: Segments) -> AsyncIterator[Target]:
        try:
            place = await self._mounts.find(principal, start, for_list=True)
            if start[:1] == (CATALOG,):
                for tool in await self._mounts.tools(principal, place) if isinstance(place, Node) else [place]:
                    yield tool
            else:
                async for tool in self._mounts.external_tools(principal, place):
                    yield tool
        except BridgeError as error:
            if error.body.code != "not_found":
                raise
