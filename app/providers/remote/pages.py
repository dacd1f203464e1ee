"""Reads another gateway's help. Nothing that it says of paths is taken on trust."""

import re
from typing import Any

from msgspec import Raw, Struct

from app.core.errors import BridgeError
from app.core.wire import decoded
from app.runtime.registry.kind import bad_reply
from ingest.common.excerpts import clip

KINDS = ("directory", "http", "builtin", "mcp", "tool", "context", "device", "remote", "skillhub")
NOTE_LENGTH = 6000
PAGE_BYTES = 8 * 1024 * 1024
NAME = re.compile(r"(?!\.\.?$)[^~/%?#\\*\s\x00-\x1f\x7f-\x9f][^/%?#\\*\x00-\x1f\x7f-\x9f\u2028\u2029]{0,199}")


class NodeInfo(Struct):
    path: str
    kind: str
    description: str = ""


class Command(Struct, rename="camel"):
    name: str
    path: str
    h: str = ""
    effect: str | None = None
    input_schema: Raw = Raw()
    output_schema: Raw = Raw()
    pagination: Raw = Raw()


class Page(Struct):
    """A page of help, whose paths start at the mount."""

    node: NodeInfo
    cmds: list[Command] = []
    children: list[NodeInfo] = []
    note: str | None = None
    size: int = 0
    asked_at: float = 0
    tools: Any = None
    """What its provider has made of `cmds`."""

    @property
    def is_of_tool(self) -> bool:
        return [each.path for each in self.cmds] == [self.node.path]


def is_path(text: str) -> bool:
    return text == text.lower() and all(map(NAME.fullmatch, text.split("/")))


def read_page(content: bytes, mount: str, base_path: str, rest: str, most: int) -> Page:
    """Checks the help that was asked for at `rest`, and rewrites its paths. `base_path` is that of the mount's URL."""
    if len(content) > PAGE_BYTES:
        raise bad_reply(mount, f"gave help of over {PAGE_BYTES} bytes")
    if (page := decoded(content, Page)) is None:
        raise bad_reply(mount, "gave no help in JSON. Check that `baseUrl` is a tool-bridge gateway")
    own = page.node.path
    above = own.removesuffix(rest).removesuffix("/")
    if own != _joined(above, rest) or (above and not base_path.lower().endswith(f"/{above}")):
        raise _foreign(mount, own)
    if len(page.cmds) + len(page.children) > most:
        raise bad_reply(mount, f"lists over {most} things in one node: SPECBRIDGE_MAX_MOUNT_TOOLS is {most}")
    for each in (page.node, *page.children):
        each.kind = each.kind if each.kind in KINDS else "directory"
    for child in page.children:
        child.path = _joined(rest, _name_below(own, child.path, mount))
    page.cmds = [each for each in page.cmds if not _is_of_sibling(own, each)]
    for command in page.cmds:
        path = command.path.removeprefix("/")
        command.name = rest.rpartition("/")[2] if path == own and rest else _name_below(own, path, mount)
        command.path = rest if path == own else _joined(rest, command.name)
    page.note = page.note and clip(page.note, NOTE_LENGTH)
    page.node.path, page.size, page.tools = rest, len(content), None
    return page


def as_tool(command: Command) -> dict[str, Any]:
    """Gives a command as a tool is declared, with its schemas still unread."""
    parts = {
        "inputSchema": command.input_schema,
        "outputSchema": command.output_schema,
        "pagination": command.pagination,
    }
    return {"name": command.name, "description": command.h} | {name: part for name, part in parts.items() if part}


def _is_of_sibling(node: str, command: Command) -> bool:
    """Whether a command's path is under a sibling, as an older Specbridge lists an endpoint that has several tags."""
    home = command.path.removeprefix("/").rpartition("/")[0]
    return home != node and node.count("/") >= 3 and home.rpartition("/")[0] == node.rpartition("/")[0]


def _name_below(node: str, path: str, mount: str) -> str:
    name = path.rpartition("/")[2]
    if path != _joined(node, name) or not is_path(name):
        raise _foreign(mount, path)
    return name


def _joined(above: str, below: str) -> str:
    return f"{above}/{below}" if above and below else above or below


def _foreign(mount: str, path: str) -> BridgeError:
    return bad_reply(mount, f"named the path {clip(ascii(path))}, which cannot be at the place that was asked for")
