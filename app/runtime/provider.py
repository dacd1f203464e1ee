"""What a kind of tool must do to be mounted in the tree.

A provider finds, lists, describes and calls. It never decides access, counts limits or writes the audit: the mount
table and the pipeline do those for every kind alike.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from typing import Any, Generic, TypeVar

from msgspec import Struct

from app.core.errors import BridgeError
from app.core.principal import Principal
from app.core.rules import Segments
from app.core.skills import WrittenSkill
from app.runtime.call import Call
from app.runtime.controls import Destination
from app.runtime.descriptions import Description
from app.runtime.jobs.job import Step
from app.runtime.places import Node, Place, Target
from app.schemas.check.plain import check_plain
from app.search.tree_search import Asked, Found

Tool = TypeVar("Tool", bound=Target)


class RateLimit(Struct, frozen=True):
    text: str
    kind: str
    subject: str


class Provider(ABC, Generic[Tool]):
    path: str
    """Where it is mounted."""
    is_external = True
    """Whether its calls leave the service. Such tools take control fields, count against rate limits, are offered
    over MCP, and have their arguments audited on request."""
    feeds_search = True
    """Whether the mount table is to list its tools for the search index."""
    is_another_tree = False
    """Whether its nodes are read from another gateway, which `~search` asks and `~tree` does not wait long for."""

    @property
    def capabilities(self) -> Sequence[str] | None:
        """What `~describe` says of it. None if there is nothing to say."""
        return None

    @property
    def generation(self) -> int:
        """Rises whenever its tools change without its being mounted again."""
        return 0

    def capabilities_at(self, place: Place) -> Sequence[str] | None:
        return self.capabilities if place.path == self.path else None

    def queues_for(self, principal: Principal) -> bool:
        """Whether a call by the principal may give an operation to follow, in place of a result."""
        return False

    def is_listed_for(self, principal: Principal) -> bool:
        """Whether the directory above it names it. One that is left out can still be reached by its path."""
        return True

    @abstractmethod
    async def find(self, principal: Principal, segments: Segments) -> Node | Tool | None:
        """Returns what is at a path below the mount. No segments stand for the mount itself."""

    async def children(self, principal: Principal, node: Node) -> Sequence[Node]:
        return []

    async def tools(self, principal: Principal, node: Node) -> Sequence[Tool]:
        return []

    @abstractmethod
    async def describe(self, tool: Tool) -> Description: ...

    async def validate(self, call: Call, tool: Tool, arguments: dict[str, Any]) -> Any:
        """Checks the arguments, and returns whatever `call` and `preview` are to be given."""
        schema = (await self.describe(tool)).input_schema()
        return await call.work.in_process(call.context, check_plain, schema, arguments)

    async def preview(self, call: Call, tool: Tool, validated: Any) -> Any:
        """Shows what a call would do, for a dry run."""
        return {"tool": f"/{tool.path}", "arguments": validated}

    def destination(self, tool: Tool, validated: Any) -> Destination:
        """Says where a call would go, for a caller that set a precondition on it."""
        return Destination(mock=False)

    async def follow(self, call: Call, tool: Tool, validated: Any, step: Step) -> Any:
        """Returns what `call` is to be given to read a URL that an earlier reply named. It must change nothing."""
        raise BridgeError("permission_denied", "This tool cannot follow a URL.", reason="not_followed")

    def rate_limits(self, tool: Tool) -> Sequence[RateLimit]:
        """Lists the limits that a call counts against, besides its caller's own."""
        return ()

    @abstractmethod
    async def call(self, call: Call, tool: Tool, validated: Any) -> Any:
        """Returns a `Reply` if the answer has a status, and else any value that encodes as JSON."""

    async def refresh(self, principal: Principal) -> None:
        """Reads its tools from their source again, for `~help?refresh=1`."""
        return

    async def skill(self, principal: Principal, node: Node) -> WrittenSkill | None:
        """Writes an Agent Skill for what is at a node, for `~skill`."""
        return None

    async def search(self, principal: Principal, asked: Asked) -> Found:
        """Gives its best hits for `~search`, in order, if it `is_another_tree`."""
        return Found([])

    # The rest works from the above. A provider with many tools overrides it to be quicker.

    async def by_id(self, tool_id: str) -> Tool | None:
        """Finds a tool that the mount table was not told of, since it does not feed search."""
        return None

    async def listed_tool(self, principal: Principal, segments: Segments) -> Node | Tool | None:
        """Finds a tool that `tools_below` gave, for a list. Unlike a call, that can do with what was last known."""
        return await self.find(principal, segments)

    async def read_ahead(self, tools: Sequence[Tool]) -> None:
        """Gets ready to describe tools for a list, which other mounts share. So it neither fails nor waits long."""

    async def listed_description(self, tool: Tool) -> Description:
        """Describes a tool for a list, after `read_ahead`."""
        return await self.describe(tool)

    async def shows(self, principal: Principal, node: Node) -> bool:
        """Whether the principal can see anything at or below a node."""
        async for tool in self.tools_below(principal, node):
            if tool.is_visible_to(principal):
                return True
        return False

    async def has_children(self, principal: Principal, node: Node) -> bool:
        return node.holds_nodes and bool(await self.children(principal, node))

    async def families(self, principal: Principal) -> AsyncIterator[str]:
        """Yields, once each, the APIs in which the principal may call a tool."""
        top, seen = await self.find(principal, ()), set()
        if isinstance(top, Node):
            async for tool in self.tools_below(principal, top):
                if tool.family not in seen and tool.is_callable_by(principal):
                    seen.add(tool.family)
                    yield tool.family

    async def tools_below(self, principal: Principal, node: Node) -> AsyncIterator[Tool]:
        for tool in await self.tools(principal, node):
            yield tool
        for child in await self.children(principal, node):
            async for tool in self.tools_below(principal, child):
                yield tool
