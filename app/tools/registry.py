"""`system/registry`: the mounts."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, UnsetType

from app.core.devices import DEVICE
from app.core.errors import invalid, not_found
from app.core.expectations import check_values
from app.core.mount_records import (
    DIRECTORY,
    Health,
    Mount,
    MountPath,
    NewMount,
    Registration,
    StoredMount,
    Summary,
    is_within,
    parents,
    tree_path,
)
from app.core.principal import Principal
from app.core.spec_settings import Virtualize
from app.core.wire import Done, Input, Output, Text, check_names
from app.runtime.devices.switchboard import Switchboard
from app.runtime.registry import rights
from app.runtime.registry.registry import Registry
from app.storage.audit import Record
from app.tools.builtin import Module
from app.tools.paging import Options, page
from app.upstream.auth.masking import MASK

IMPLIED = "system:auto"
# What a credential may have been written into.
URLS = ("url", "endpoint", "baseUrl")
MAPS = ("headers", "providerConfig")

registry_module = Module("system/registry", "What is mounted: HTTP tools, MCP servers, other trees and plugins.")


class MountedNode(Registration, kw_only=True):
    health: Health | None = None
    device_id: str | None = None
    online: bool | None = None
    last_seen_at: datetime | None = None


class NodePage(Output):
    items: list[MountedNode]
    cursor: str | None = None


class OneNode(Input):
    path: MountPath


class NodeQuery(Options):
    prefix: MountPath | None = None


class NodePatch(Input):
    path: MountPath | UnsetType = UNSET
    kind: Text | UnsetType = UNSET
    description: Summary | UnsetType = UNSET
    config: Annotated[dict[str, Any], Meta(description="Replaces the whole of it.")] | UnsetType | None = UNSET
    virtualize: Virtualize | UnsetType | None = UNSET


class NodeUpdate(OneNode):
    patch: NodePatch
    expect: Annotated[dict[str, Any], Meta(description="Refuse unless these fields are as `get` gave them.")] = {}


@registry_module.tool("list")
async def list_nodes(
    arguments: NodeQuery, registry: Registry, principal: Principal, switchboard: Switchboard
) -> NodePage:
    """List the mounts that this key can read, with their health."""
    prefix = tree_path(arguments.prefix or "")
    nodes = [
        _placed(each, switchboard) for path, each in _nodes(registry, principal).items() if is_within(path, prefix)
    ]
    return NodePage(*page(nodes, arguments.limit, arguments.cursor))


@registry_module.tool("get")
async def get_node(
    arguments: OneNode, registry: Registry, principal: Principal, switchboard: Switchboard
) -> MountedNode:
    """Show a mount and its health."""
    if (node := _nodes(registry, principal).get(tree_path(arguments.path))) is None:
        raise not_found()
    return _placed(node, switchboard)


@registry_module.tool("write", action="register", effect="write")
async def write_node(arguments: NewMount, registry: Registry, principal: Principal, record: Record) -> MountedNode:
    """Mount something at a path, or replace what is mounted there."""
    record.subject = arguments.path
    return node_of(await registry.write(principal, arguments), principal)


@registry_module.tool("update", action="register", effect="write")
async def update_node(
    arguments: NodeUpdate, registry: Registry, principal: Principal, record: Record, switchboard: Switchboard
) -> MountedNode:
    """Change some fields of a mount."""
    record.subject, path = arguments.path, registry.check_path(principal, arguments.path)
    if arguments.patch.path is not UNSET and tree_path(arguments.patch.path) != path:
        raise invalid("A mount cannot be moved. Register it at the new path, and delete this one.", "bad_path")
    if (stored := registry.stored.get(path)) is None:
        raise not_found()
    check_names(arguments.expect, MountedNode)
    check_values(_placed(node_of(stored, principal), switchboard), arguments.expect)
    present = {name: getattr(stored.mount, name) for name in NewMount.__struct_fields__}
    patch = {name: value for name, value in msgspec.structs.asdict(arguments.patch).items() if value is not UNSET}
    changed = await registry.write(principal, NewMount(**present | patch), stored.mount)
    return _placed(node_of(changed, principal), switchboard)


@registry_module.tool("delete", action="register", effect="destructive")
async def delete_node(arguments: OneNode, registry: Registry, principal: Principal, record: Record) -> Done:
    """Unmount what is at a path."""
    record.subject = arguments.path
    await registry.remove(principal, arguments.path)
    return Done(True)


def node_of(stored: StoredMount, principal: Principal) -> MountedNode:
    mount = stored.mount
    node = MountedNode(**{name: getattr(mount, name) for name in Registration.__struct_fields__})
    node.health = None if mount.kind == DIRECTORY else stored.health
    if mount.config and not rights.may_replace(principal, mount):
        node.config = {name: _masked(name, value) for name, value in mount.config.items()}
        if not _sees_every_tool(principal, mount):
            node.config.pop("tools", None)
    return node


def _sees_every_tool(principal: Principal, mount: Mount) -> bool:
    is_any_hidden = mount.virtualize and mount.virtualize.hide
    return not is_any_hidden and principal.tool_rules("read").below(tuple(mount.path.split("/")), 1).pass_all


def _placed(node: MountedNode, switchboard: Switchboard) -> MountedNode:
    """Adds a device's presence, and takes its nodes out of `config`, since the caller may not see them all."""
    if node.kind == DEVICE and node.config:
        presence = switchboard.presence(node.path)
        node.device_id = node.config.get("deviceId")
        node.config = {"kind": DEVICE, "deviceId": node.device_id}
        node.online, node.last_seen_at = presence.state == "online", presence.last_seen_at
    return node


def _masked(name: str, value: Any) -> Any:
    if name in URLS and isinstance(value, str) and "?" in value:
        return f"{value.partition('?')[0]}?{MASK}"
    return dict.fromkeys(value, MASK) if name in MAPS and isinstance(value, dict) else value


def _nodes(registry: Registry, principal: Principal) -> dict[str, MountedNode]:
    """Gives by path those that the principal may read, with the directories that they imply."""
    nodes = {path: node_of(each, principal) for path, each in registry.stored.items() if principal.may("read", path)}
    for node in sorted(nodes.values(), key=lambda node: node.created_at):
        for path in parents(node.path):
            if path not in nodes and path not in registry.stored and principal.may("read", path):
                times: dict[str, Any] = {"created_at": node.created_at, "updated_at": node.created_at}
                described = f"What is mounted below {path}."
                nodes[path] = MountedNode(
                    path=path, kind=DIRECTORY, description=described, registered_by=IMPLIED, **times
                )
    return dict(sorted(nodes.items()))
