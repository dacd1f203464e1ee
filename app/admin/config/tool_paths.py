"""What an `apply` does to the tree: the tools that settings take away, and the patterns that will match none."""

import asyncio
from collections.abc import Iterator
from itertools import takewhile

from sqlalchemy import Connection

from app.admin.config.remarks import Remarks
from app.admin.config.shapes import Change, Config, Remark
from app.catalog.view import View
from app.core.access import APIS, Scope
from app.core.mount_records import is_within
from app.core.principal import Principal
from app.core.rules import ANY_NUMBER, Segments
from app.core.tool_sets import ToolSet, covers, segments_of
from app.runtime.tool_sets import ToolSets
from app.storage import contents, specs
from app.storage.specs import Collection
from ingest.diff.differences import EVERY_ENDPOINT, Difference

# The key that applies a file need not be one that may call anything.
CALLS_ALL = Principal("", "", [Scope(pattern="**", actions=["read", "write", "call"])])


def lost_to_settings(connection: Connection, before: Collection, after: Collection) -> list[Difference]:
    if before.settings.disabled:
        return []
    if after.settings.disabled:
        return [Difference(EVERY_ENDPOINT, True, f"/{after.path} is disabled.")]
    if before.settings.virtualize == after.settings.virtualize:
        return []
    listing = contents.listing(connection, after.id)
    shown, lost = View.of(after, listing).by_id, []
    for each in View.of(before, listing).endpoints:
        if (now := shown.get(each.id)) is None or now.name != each.name:
            fate = f"becomes {now.name}" if now else "is hidden"
            lost.append(Difference(f"{each.method} {each.path}", True, f"{each.tool_path} {fate}."))
    return lost


class Coming:
    """The parts of the tree that a plan would change. It is read in the plan's transaction."""

    def __init__(self, connection: Connection, changes: list[Change]) -> None:
        apis = [f"{APIS}/{each.name}" for each in changes if each.kind in ("spec", "collection")]
        mounts = [each for each in changes if each.kind == "mount"]
        self.places = apis + [each.name for each in mounts]
        self._mounts = [segments_of(each.name) for each in mounts if each.action != "delete"]
        self._tools = list(_tools_within(connection, apis))

    def may_match(self, pattern: Segments) -> bool:
        """Whether a pattern may match a tool. A plan asks no mount's server, so any that leads into a mount may."""
        start = tuple(takewhile(ANY_NUMBER.__ne__, pattern))
        is_mounted = any(not start or covers(start[: len(path)], path) for path in self._mounts)
        return is_mounted or any(covers(pattern, path) for path in self._tools)


def _tools_within(connection: Connection, places: list[str]) -> Iterator[Segments]:
    for spec in specs.load(connection).values():
        for collection in spec.collections.values():
            if not collection.settings.disabled and any(is_within(collection.path, place) for place in places):
                for each in View.of(collection, contents.listing(connection, collection.id)).endpoints:
                    yield from ((APIS, spec.domain, collection.slug, node, each.name) for node in each.nodes)


async def unmatched_patterns(config: Config, sets: ToolSets, coming: Coming | None, remarks: Remarks) -> list[Remark]:
    found = []
    for name, entry in config.toolsets.items():
        members = await sets.members(CALLS_ALL, ToolSet(name=name, tools=entry.tools), coming.places if coming else ())
        for pattern in members.unmatched:
            if coming is None or not await asyncio.to_thread(coming.may_match, segments_of(pattern)):
                at = "toolsets", name, "tools", str(entry.tools.index(pattern))
                found.append(remarks.at(at, f"`{pattern}` matches no tool.", "pattern_unmatched"))
    return found
