"""Reads what a device's `hello` exposes. It runs in a child process, so it imports no more than that takes."""

from collections.abc import Container, Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from app.core.devices import DEVICE, Channels, ExposedNode
from app.core.errors import invalid, limit_error
from app.core.mount_records import DIRECTORY, Listing, Summary, ToolDetail, checked_path, parents
from app.core.wire import NOT_BLANK
from app.providers.context import commands
from app.runtime.registry.reading import Declarations, Declared, read_listing

MOST_NODES = 1000
EXEC = {
    "name": "exec",
    "description": "Run a command on the device, which decides what is allowed.",
    "effect": "destructive",
    "inputSchema": {
        "type": "object",
        "properties": {"command": {"type": "string"}, "cwd": {"type": "string"}, "timeoutMs": {"type": "integer"}},
        "required": ["command"],
        "additionalProperties": False,
    },
    "outputSchema": {
        "type": "object",
        "properties": {"stdout": {"type": "string"}, "stderr": {"type": "string"}, "exitCode": {"type": "integer"}},
    },
}


class _Command(Struct, rename="camel"):
    name: Annotated[str, Meta(pattern=NOT_BLANK, max_length=500)]
    description: Any = None
    input_schema: Any = None
    output_schema: Any = None
    effect: Any = None
    confirm: bool = False
    delivery: Channels = "realtime"


class _Node(Struct):
    path: Annotated[str, Meta(max_length=500)]
    kind: str
    description: Summary
    cmds: list[_Command] | None = None


class _Shell(Struct):
    description: Summary = "The device's shell."


class _Files(Struct, rename="camel"):
    roots: Annotated[list[str], Meta(min_length=1)]
    read_only: bool = False


class _Expose(Struct):
    shell: _Shell | None = None
    fs: _Files | None = None
    nodes: Annotated[list[_Node], Meta(max_length=MOST_NODES)] = []


def read_exposed(mount: str, content: bytes, most: int) -> tuple[list[ExposedNode], Listing]:
    """Gives the nodes below the mount, with the directories that they imply, and their tools."""
    try:
        expose = msgspec.json.decode(content, type=_Expose)
    except msgspec.ValidationError as error:
        raise invalid(f"In `expose`: {str(error).replace('`$.', '`')[:500]}.", "bad_frame") from None
    nodes: dict[str, ExposedNode] = {}
    tools: list[dict[str, Any]] = []
    for node, declared in _each_node(mount, expose):
        spelling, node.path = node.path.strip("/"), checked_path(f"{mount}/{node.path.strip('/')}")[len(mount) + 1 :]
        if not node.path or node.path in nodes:
            raise invalid(f"In `expose`: each node needs a path of its own, unlike `{spelling}`.", "bad_path")
        nodes[node.path] = node
        tools += [each | {"node": f"{mount}/{node.path}", "path": f"{spelling}/{each['name']}"} for each in declared]
    if len(tools) > most:
        raise limit_error("The number of the device's tools", "max_mount_tools", most)
    for above in {each for path in nodes for each in parents(path)}:
        if nodes.setdefault(above, ExposedNode(above, DIRECTORY, f"What is below {above}.")).kind != DIRECTORY:
            raise invalid(f"In `expose`: `{above}` has tools, so no node can be below it.", "bad_path")
    listing = read_listing(mount, Declarations([msgspec.json.encode(tools)], _declared), most)
    for tool in listing.tools:
        if (channels := msgspec.json.decode(tool.detail, type=ToolDetail).facts["delivery"]) != "realtime":
            node = nodes[tool.node[len(mount) + 1 :]]
            node.queues[tool.name], node.capabilities = channels, ["mailbox"]
    return [nodes[path] for path in sorted(nodes)], listing


def _each_node(mount: str, expose: _Expose) -> Iterator[tuple[ExposedNode, list[dict[str, Any]]]]:
    if expose.shell:
        yield ExposedNode("shell", DEVICE, expose.shell.description), [EXEC]
    if expose.fs:
        files = ExposedNode("fs", "context", "The device's files.", read_only=expose.fs.read_only)
        yield _context(mount, files, commands.COMMANDS)
    for given in expose.nodes:
        node = ExposedNode(given.path, given.kind, given.description.strip())
        if given.kind == "tool":
            yield node, [msgspec.to_builtins(each) for each in given.cmds or ()]
        elif given.kind != "context":
            raise invalid(f"In `expose`: a node's kind is `tool` or `context`, not `{given.kind[:100]}`.", "bad_frame")
        elif any(each.delivery != "realtime" for each in given.cmds or ()):
            raise invalid("In `expose`: only the commands of a `tool` node have a Mailbox.", "bad_frame")
        else:
            yield _context(mount, node, [each.name.lower() for each in given.cmds] if given.cmds else commands.BASIC)


def _context(mount: str, node: ExposedNode, names: Container[str]) -> tuple[ExposedNode, list[dict[str, Any]]]:
    node.capabilities, path = commands.capabilities_of(names), f"/{mount}/{node.path}"
    return node, [each.declaration(name, path) for name, each in commands.COMMANDS.items() if name in names]


def _declared(tool: dict[str, Any]) -> Declared:
    # A destructive tool is the one kind that clients confirm.
    effect = "destructive" if tool.get("confirm") else tool.get("effect")
    facts = {"path": tool["path"], "delivery": tool.get("delivery", "realtime")}
    schemas = tool.get("inputSchema"), tool.get("outputSchema")
    return Declared(tool["name"], tool.get("description"), effect, *schemas, facts=facts, node=tool["node"])
