"""A mount whose tools were listed and stored. A kind adds how they are listed, and how one is called."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from functools import cached_property
from typing import Any, Generic

import msgspec
from cachetools import LRUCache

from app.catalog.mounted import family_of, folded, shown
from app.core.access import Action
from app.core.errors import BridgeError, not_found
from app.core.mount_records import StoredMount, ToolDetail, ToolHead
from app.core.principal import Principal
from app.core.prose import headline
from app.core.rules import Segments
from app.core.upstream_settings import UpstreamSettings
from app.people.connecting import Terms
from app.providers.declared.config import Shape, config_of, in_own_words
from app.providers.declared.link import Link, route_of, settings_of
from app.providers.declared.tool import DeclaredDescription, DeclaredTool
from app.runtime.call import Call
from app.runtime.controls import Destination
from app.runtime.descriptions import Description
from app.runtime.places import Node, Target
from app.runtime.provider import RateLimit
from app.runtime.registry.kind import Asker, Registered
from app.runtime.service import Service
from app.schemas.check.declared import Made, check_and_make
from app.state import rate_limits
from app.storage import mounts
from app.upstream.net.addresses import origins_of
from app.upstream.routing import check_settings

# Counted in bytes of stored JSON, which take about six times as much once decoded.
TOOLBOX_BYTES = 16_000_000
TOOL_BYTES = 2_000

Toolbox = LRUCache[tuple[str, str], DeclaredTool]
"""The tools in use of all mounts, each by its id and a digest of what it was read from."""


def new_toolbox() -> Toolbox:
    return LRUCache(TOOLBOX_BYTES, lambda tool: min(tool.size + TOOL_BYTES, TOOLBOX_BYTES // 2))


class DeclaredProvider(Registered[Target], Generic[Shape]):
    shape: type[Shape]
    """Of its `config`."""
    url_field = "url"

    def __init__(self, service: Service, toolbox: Toolbox, stored: StoredMount) -> None:
        super().__init__(stored)
        self.config = config_of(stored, self.shape)
        self._service = service
        self._toolbox = toolbox
        self._targets: dict[str, Target] = {}
        self._by_id: dict[str, Target] = {}
        self._targets_of: object = None
        self._loading = asyncio.Lock()

    @property
    def url(self) -> str:
        """Its server's address, if it has one."""
        return ""

    @property
    def origin(self) -> str | None:
        return next(iter(origins_of(self.url)), None)

    @property
    def settings(self) -> UpstreamSettings:
        return settings_of(self.url, self.config, self.config.binding)

    @property
    def link(self) -> Link:
        return self._link

    @cached_property
    def _link(self) -> Link:
        return Link(self._service, self.mount, self.url, route_of(self.settings, is_trusted=self.mount.is_trusted))

    @property
    def secret_names(self) -> Sequence[str]:
        return self.settings.secret_names()

    @property
    def is_guarded(self) -> bool:
        return bool(self.secret_names or self.config.network)

    @property
    def takes_accounts(self) -> bool:
        return self.config.is_per_user

    async def takes_account_of(self, principal: Principal) -> bool:
        return self.config.is_per_user and await self.shows(principal, self._node())

    async def terms(self, redirect_uri: str | None = None) -> Terms:
        return Terms(self.link.route.per_user[0], self.link.route, origins_of(self.url))

    def check(self) -> None:
        try:
            check_settings(self.settings)
        except BridgeError as error:
            raise in_own_words(error, self.url_field) from None
        if self.config.rate_limit is not None:
            rate_limits.parse(self.config.rate_limit)

    async def find(self, principal: Principal, segments: Segments) -> Node | Target | None:
        if not segments:
            return self._node()
        if len(segments) > 1 or self._rules_pass(principal) is False:
            return None
        await self._have_listed(principal)
        return (await self._listed()).get(f"{self.path}/{segments[0]}")

    async def listed_tool(self, principal: Principal, segments: Segments) -> Node | Target | None:
        """Finds a tool in the stored list. It never asks the server, whose failure would be that of the whole list."""
        return await self.find(principal, segments) if self.stored.digest or not segments else None

    async def by_id(self, tool_id: str) -> Target | None:
        await self._listed()
        return self._by_id.get(tool_id)

    async def shows(self, principal: Principal, node: Node) -> bool:
        passes = self._rules_pass(principal)
        if passes is None and self.stored.digest:
            return any(tool.is_visible_to(principal) for tool in (await self._listed()).values())
        return passes is not False

    async def has_children(self, principal: Principal, node: Node) -> bool:
        return False

    async def tools(self, principal: Principal, node: Node) -> Sequence[Target]:
        await self._have_listed(principal)
        return list((await self._listed()).values())

    async def tools_below(self, principal: Principal, node: Node) -> AsyncIterator[Target]:
        """Yields the stored tools. It never asks the server, so a list of every mount's tools waits for none."""
        if self._rules_pass(principal) is not False:
            for tool in (await self._listed()).values():
                if tool.path.startswith(f"{node.path}/"):
                    yield tool

    async def families(self, principal: Principal) -> AsyncIterator[str]:
        if self._rules_pass(principal) and self._rules_pass(principal, "call") and not self.mount.virtualize:
            if self.stored.health.tools:
                yield family_of(self.mount)
        else:
            async for tool in self.tools_below(principal, self._node()):
                if tool.is_callable_by(principal):
                    yield tool.family
                    return

    async def refresh(self, principal: Principal) -> None:
        await self._service.listings.refresh(self, Asker.waiting(principal))

    async def describe(self, tool: Target) -> Description:
        return self._description(await self._tool(tool), tool)

    def destination(self, tool: Target, validated: Any) -> Destination:
        return Destination(mock=False, origin=self.origin)

    def rate_limits(self, tool: Target) -> Sequence[RateLimit]:
        return [RateLimit(self.config.rate_limit, "mount", self.path)] if self.config.rate_limit else ()

    async def _checked(self, call: Call, tool: DeclaredTool, arguments: dict[str, Any]) -> bytes:
        """Checks the arguments, and gives them as JSON."""
        return await self._checked_into(call, tool, arguments, msgspec.json.encode)

    async def _checked_into(
        self, call: Call, tool: DeclaredTool, arguments: dict[str, Any], make: Callable[[dict[str, Any]], Made]
    ) -> Made:
        """Checks the arguments, and gives what `make` does with them. A child process must be able to import that."""
        max_nesting = self._service.settings.max_nesting
        if tool.checker.is_quick(arguments):
            return make(tool.checker.check(arguments, max_nesting))
        return await call.work.in_process(call.context, check_and_make, tool.detail.input, arguments, max_nesting, make)

    def _description(self, whole: DeclaredTool, tool: Target) -> Description:
        text = folded(self.mount.virtualize).describe.get(tool.original_name) if self.mount.virtualize else None
        source = f"/{self.path}: {headline(self.mount.description)}"
        description = DeclaredDescription(whole, tool, text, source, self._service.tips)
        description.origin = self.origin
        return description

    def _node(self) -> Node:
        node, health = described_node(self.path, self.mount.kind, self.mount.description), self.stored.health
        if health.state == "stale" and health.error:
            node.warning = (
                f"These tools were listed at {health.listed_at:%Y-%m-%d %H:%M} UTC. Since then: {health.error.message}"
            )
        return node

    def _target(self, name: str, head: ToolHead) -> Target:
        return Target(
            path=f"{head.node}/{name}",
            kind=self.mount.kind,
            summary=head.summary,
            effect=head.effect,
            id=head.id,
            family=family_of(self.mount),
            original_name=head.name,
        )

    def _rules_pass(self, principal: Principal, action: Action = "read") -> bool | None:
        """Whether the principal's rules pass all of its tools or none. None if that depends on the tool."""
        rules = principal.tool_rules(action).below(tuple(self.path.split("/")), 1)
        return True if rules.pass_all else False if rules.pass_none else None

    async def _have_listed(self, principal: Principal) -> None:
        """Tries a mount that has never been listed, so that its caller is told why it has no tools."""
        if not self.stored.digest and (error := await self._service.listings.refresh(self, Asker.waiting(principal))):
            raise error.with_traceback(None)

    async def _listed(self) -> dict[str, Target]:
        """Gives its stored tools by path. They are read when first needed."""
        wanted = self.stored.digest, self.mount.virtualize
        if self._targets_of != wanted:
            async with self._loading:
                if self._targets_of != wanted:
                    heads = await self._service.database.read(mounts.heads, self.path) if self.stored.digest else []
                    targets = [self._target(name, head) for name, head in shown(heads, folded(wanted[1]))]
                    self._targets = {target.path: target for target in targets}
                    self._by_id, self._targets_of = {target.id: target for target in targets}, wanted
        return self._targets

    async def _tool(self, target: Target) -> DeclaredTool:
        key = target.id, self.stored.digest
        if (tool := self._toolbox.get(key)) is None:
            stored = await self._service.database.read(mounts.detail, target.id)
            if stored is None:
                raise not_found()
            tool = self._toolbox[key] = await asyncio.to_thread(tool_in, stored)
        return tool


def described_node(path: str, kind: str, text: str) -> Node:
    opening = headline(text)
    return Node(path=path, kind=kind, description=opening, details=None if opening == text else text)


def tool_in(stored: bytes) -> DeclaredTool:
    return DeclaredTool(msgspec.json.decode(stored, type=ToolDetail), len(stored))
