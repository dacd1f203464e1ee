"""A device's mount: a directory of the nodes that it exposed, whose calls go to its socket or its Mailbox."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from msgspec import Raw, Struct
from msgspec.structs import replace

from app.core.access import Action
from app.core.devices import Channels, Delivery, ExposedNode, Presence
from app.core.errors import BridgeError, invalid
from app.core.mount_records import DIRECTORY, ToolHead
from app.core.principal import Principal
from app.core.rules import Segments
from app.providers.context import commands
from app.providers.declared.config import Config
from app.providers.declared.provider import DeclaredProvider, described_node
from app.providers.declared.tool import DeclaredDescription, DeclaredTool
from app.providers.device.calling import Errand, deliver
from app.runtime.call import Call
from app.runtime.descriptions import Description
from app.runtime.devices.mailbox import check_size
from app.runtime.places import Node, Place, Target
from app.upstream.messages import Reply

LIVE = Delivery(mode="realtime")


class DeviceConfig(Config, kw_only=True):
    device_id: str = ""
    nodes: list[ExposedNode] = []


class Shown(Struct, rename="camel"):
    tool: str
    device_id: str
    arguments: Raw
    delivery: Delivery


class QueuedDescription(DeclaredDescription):
    @property
    def controls(self) -> list[str]:
        return [*super().controls, "~delivery"]


class DeviceProvider(DeclaredProvider[DeviceConfig]):
    shape = DeviceConfig
    tells_its_tools = True

    @property
    def secret_names(self) -> Sequence[str]:
        return ()

    @property
    def presence(self) -> Presence:
        return self._service.switchboard.presence(self.path)

    def check(self) -> None:
        raise invalid("A device mounts itself when it connects. See `specbridge connect`.", "bad_config")

    def capabilities_at(self, place: Place) -> Sequence[str] | None:
        if place.path == self.path:
            return ["mailbox"] if self._has_mailbox else []
        return self._nodes[place.path].capabilities if place.path in self._nodes else None

    def queues_for(self, principal: Principal) -> bool:
        return self._has_mailbox and self._rules_pass(principal, "call") is not False

    async def find(self, principal: Principal, segments: Segments) -> Node | Target | None:
        path = "/".join((self.path, *segments))
        if not segments:
            return self._node()
        if path in self._nodes:
            return self._below(path)
        return None if self._rules_pass(principal) is False else (await self._listed()).get(path)

    async def shows(self, principal: Principal, node: Node) -> bool:
        if self._rules_pass(principal):
            return True
        below = [tool async for tool in self.tools_below(principal, node)]
        return any(tool.is_visible_to(principal) for tool in below) or principal.may("read", node.path)

    async def children(self, principal: Principal, node: Node) -> list[Node]:
        return [self._below(path) for path in self._nodes if path.rpartition("/")[0] == node.path]

    async def has_children(self, principal: Principal, node: Node) -> bool:
        return node.holds_nodes and bool(self._nodes)

    async def tools(self, principal: Principal, node: Node) -> Sequence[Target]:
        listed = {} if node.holds_nodes else await self._listed()
        return [tool for path, tool in listed.items() if path.rpartition("/")[0] == node.path]

    async def validate(self, call: Call, tool: Target, arguments: dict[str, Any]) -> Errand:
        node, delivery = self._nodes[tool.path.rpartition("/")[0]], _chosen(call, tool.delivery or "realtime")
        if node.read_only and tool.effect != "read":
            raise BridgeError("permission_denied", "The device exposes this node read-only.", reason="read_only")
        if node.kind == "context":
            commands.check_entry_path(arguments)
        whole = await self._tool(tool)
        checked = await self._checked(call, whole, arguments)
        if delivery.mode == "mailbox":
            check_size(checked, "arguments")
        return Errand(self.mount, self.config.device_id, tool, whole.detail.facts["path"], checked, delivery)

    async def preview(self, call: Call, tool: Target, validated: Errand) -> Shown:
        return Shown(f"/{tool.path}", validated.device_id, Raw(validated.arguments), validated.delivery)

    async def call(self, call: Call, tool: Target, validated: Errand) -> Reply:
        reply = await deliver(self._service, call, validated)
        call.record.upstream_status = reply.status
        return reply

    @cached_property
    def _nodes(self) -> dict[str, ExposedNode]:
        return {f"{self.path}/{node.path}": node for node in self.config.nodes}

    @cached_property
    def _has_mailbox(self) -> bool:
        return any(node.queues for node in self.config.nodes)

    @cached_property
    def _depths(self) -> set[int]:
        """How far below the mount its tools are."""
        return {node.path.count("/") + 2 for node in self.config.nodes if node.kind != DIRECTORY}

    def _rules_pass(self, principal: Principal, action: Action = "read") -> bool | None:
        at = tuple(self.path.split("/"))
        each = [principal.tool_rules(action).below(at, depth) for depth in self._depths]
        return False if all(rules.pass_none for rules in each) else all(rules.pass_all for rules in each) or None

    def _node(self) -> Node:
        return replace(super()._node(), kind=DIRECTORY, presence=self.presence, warning=self._warning())

    def _below(self, path: str) -> Node:
        exposed = self._nodes[path]
        node = described_node(path, exposed.kind, exposed.description)
        node.warning, node.shows_schemas = self._warning(), exposed.kind not in ("tool", DIRECTORY)
        return node

    def _warning(self) -> str | None:
        if (state := self.presence.state) == "online":
            return None
        return f"The device is {state}." + (
            " A tool with a Mailbox can be queued with `~delivery`." * self._has_mailbox
        )

    def _target(self, name: str, head: ToolHead) -> Target:
        node = self._nodes[head.node]
        target = replace(super()._target(name, head), kind=node.kind)
        if node.kind == "tool":
            target.delivery = node.queues.get(head.name, "realtime")
        elif node.kind == "context":
            target.action = commands.COMMANDS[head.name].action
            target.needs = commands.needs_of(target.action)
        return target

    async def _listed(self) -> dict[str, Target]:
        try:
            return await super()._listed()
        except KeyError:
            # The device has exposed other nodes since this provider was made, and its successor will have them.
            message = f"/{self.path} has just changed. Nothing was sent."
            raise BridgeError("unavailable", message, reason="mount_changed", retryable=True) from None

    def _description(self, whole: DeclaredTool, tool: Target) -> Description:
        plain = super()._description(whole, tool)
        if tool.delivery in (None, "realtime"):
            return plain
        return QueuedDescription(whole, tool, plain.text, plain.source or "", self._service.tips)


def _chosen(call: Call, channels: Channels) -> Delivery:
    """Settles the way that a call takes. Only a command that has both ways keeps `fallback`."""
    delivery, field = call.delivery or LIVE, f"{call.mark}delivery"
    if channels == "realtime" and delivery.mode != "realtime":
        raise invalid(f"This tool has no Mailbox, so it cannot be queued. Leave `{field}` out.", "bad_delivery")
    if channels == "mailbox" and delivery.mode == "realtime":
        raise invalid(f'This tool can only be queued. Add "{field}": "mailbox".', "bad_delivery")
    return replace(delivery, mode="mailbox") if channels == "mailbox" else delivery
