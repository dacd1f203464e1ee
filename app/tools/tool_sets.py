"""`system/toolset`: named choices of tools for MCP clients."""

from typing import Annotated, Any

from msgspec import Meta
from sqlalchemy import Connection

from app.core.errors import not_found
from app.core.expectations import check_whole
from app.core.principal import Principal
from app.core.tool_sets import SetName, ToolSet
from app.core.wire import Done, Input, Output
from app.runtime.tool_sets import ToolSets
from app.state.change_feed import ChangeFeed
from app.storage import changes, tool_sets
from app.storage.audit import Record
from app.tools.builtin import Module
from app.tools.paging import Options, page

SHOWN = 200

toolset = Module("system/toolset", "Named choices of tools, which `/~mcp?set=<name>` lists.")


class OneSet(Input):
    name: SetName


class NewSet(ToolSet, kw_only=True):
    expect: Annotated[dict[str, Any], Meta(description="Refuse unless `list` has this. {} is absent.")] | None = None


class ShownSet(Output, kw_only=True):
    name: str
    tools: list[str]
    instructions: str | None = None
    count: int
    """How many tools it gives to this caller."""
    paths: list[str]
    """The first of those."""
    unmatched: list[str] = []


class SetPage(Output):
    items: list[ToolSet]
    cursor: str | None = None


@toolset.tool("write", action="admin", effect="write")
async def write_set(
    arguments: NewSet, sets: ToolSets, feed: ChangeFeed, principal: Principal, record: Record
) -> ShownSet:
    """Create or replace a tool set. It grants nothing: each client gets those of its tools that its key may call."""
    record.subject = arguments.name
    written = ToolSet(name=arguments.name, tools=arguments.tools, instructions=arguments.instructions)

    def store(connection: Connection) -> None:
        changes.begin(connection)
        check_whole(f"The tool set `{written.name}`", tool_sets.every(connection).get(written.name), arguments.expect)
        tool_sets.put(connection, written)

    # Read first, since nothing may fail once the change has taken effect.
    shown = await _shown(written, sets, principal)
    await feed.write(store)
    return shown


@toolset.tool("list", action="admin")
async def list_sets(arguments: Options, sets: ToolSets) -> SetPage:
    """List the tool sets."""
    return SetPage(*page(list(sets.by_name.values()), arguments.limit, arguments.cursor))


@toolset.tool("get", action="admin")
async def get_set(arguments: OneSet, sets: ToolSets, principal: Principal) -> ShownSet:
    """Show a tool set, with the tools that it gives to this key and the patterns that match none."""
    if (found := sets.by_name.get(arguments.name)) is None:
        raise not_found()
    return await _shown(found, sets, principal)


@toolset.tool("delete", action="admin", effect="destructive")
async def delete_set(arguments: OneSet, feed: ChangeFeed, record: Record) -> Done:
    """Delete a tool set. Clients that ask for it get 404."""
    record.subject = arguments.name
    if not await feed.write(tool_sets.remove, arguments.name):
        raise not_found()
    return Done(True)


async def _shown(tool_set: ToolSet, sets: ToolSets, principal: Principal) -> ShownSet:
    members = await sets.members(principal, tool_set)
    return ShownSet(
        name=tool_set.name,
        tools=tool_set.tools,
        instructions=tool_set.instructions,
        count=len(members.tools),
        paths=[f"/{tool.path}" for tool in members.tools[:SHOWN]],
        unmatched=members.unmatched,
    )
