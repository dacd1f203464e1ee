"""Shows another gateway's tree below a path. Help and calls go to it as they come, and search has a stored list."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from hashlib import blake2b
from time import monotonic
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from app.catalog.mounted import folded, shown
from app.core.access import Action
from app.core.errors import BridgeError, invalid, not_found
from app.core.mount_records import ToolDetail, ToolHead, is_within, tool_id, tree_path
from app.core.principal import Principal
from app.core.prose import headline
from app.core.rules import MAX_DEPTH, Segments
from app.core.secret_values import SecretName
from app.core.upstream_settings import Binding
from app.core.wire import Text
from app.providers.declared.config import Config
from app.providers.declared.link import Link
from app.providers.declared.provider import DeclaredProvider, tool_in
from app.providers.declared.tool import DeclaredTool
from app.providers.remote import searching
from app.providers.remote.crawling import crawl
from app.providers.remote.gateway import Gateway
from app.providers.remote.pages import NodeInfo, Page, as_tool, is_path
from app.providers.remote.shapes import read_tool
from app.runtime.call import Call
from app.runtime.descriptions import Description
from app.runtime.places import Node, Target
from app.runtime.registry.kind import Asker
from app.runtime.registry.reading import ANY_OBJECT, Declarations, effect_of
from app.runtime.shaping import STATUS_HEADER
from app.search.tree_search import Asked, Found, TreeItem
from app.upstream.messages import NOTICE_HEADER, Preview, Reply, Request
from app.upstream.net.addresses import web_url

Answered = TypeVar("Answered")

# A call trusts help that is up to this old, so that it takes one request and not three.
KNOWN_SECONDS = 30
# A list of tools waits this long for one page of help, and this long for all. Then it does not ask for a while.
PAGE_SECONDS = 5
LIST_SECONDS = 10
AT_ONCE = 8
# How far below a path a scope is looked for.
DEPTHS = range(1, 11)


class RemoteConfig(Config, kw_only=True):
    base_url: Text
    sk_ref: SecretName | None = None

    @property
    def binding(self) -> Binding | None:
        return Binding(type="bearer", secret=self.sk_ref) if self.sk_ref else None


class RemoteProvider(DeclaredProvider[RemoteConfig]):
    shape = RemoteConfig
    url_field = "baseUrl"
    is_another_tree = True
    _down_until = 0.0
    _federated_until = 0.0

    @property
    def url(self) -> str:
        return self.config.base_url

    @cached_property
    def _gateway(self) -> Gateway:
        route = replace(self.link.route, may_redirect_to=self._service.federation.allows)
        return Gateway(self._service, self.path, Link(self._service, self.mount, self.url, route))

    def check(self) -> None:
        super().check()
        url = web_url(self.url)
        if not self._service.federation.allows(host := (url and url.raw_host) or ""):
            message = f"{host} is not among the hosts whose trees may be mounted. Add it with system/federation/add."
            raise invalid(message, "host_not_listed", host=host)

    async def declarations(self, asker: Asker) -> Declarations:
        return await crawl(self._gateway, self.path, self._service.settings.max_mount_tools)

    async def find(self, principal: Principal, segments: Segments) -> Node | Target | None:
        if not segments:
            return self._node()
        rest, above = "/".join(segments), "/".join(segments[:-1])
        if not is_path(rest) or not self._may_see(principal, f"{self.path}/{rest}", (0, *DEPTHS)):
            return None
        # Its parent's page says what it is. That page is read again only if it lacks the name.
        for seconds in (KNOWN_SECONDS, 0):
            parent = await self._gateway.page(above, seconds)
            if parent and not parent.is_of_tool:
                if child := next((each for each in parent.children if each.path == rest), None):
                    return self._child(child, self._gateway.known(rest))
                if tool := next((each for each in self._tools_of(parent) if each.name == segments[-1]), None):
                    return tool
        # A gateway may leave out of a list what its key can reach all the same.
        page = await self._gateway.page(rest)
        return self._child(page.node, page) if page and not page.is_of_tool else None

    async def listed_tool(self, principal: Principal, segments: Segments) -> Node | Target | None:
        path, listed = "/".join([self.path, *segments]), await self._listed()
        if not segments or path in listed:
            return listed.get(path) or self._node()
        if any(each.startswith(f"{path}/") for each in listed):
            return Node(path=path, description="")
        return await self._for_a_list(partial(self.find, principal, segments))

    async def read_ahead(self, tools: Sequence[Target]) -> None:
        # Those that were never read come first, so that each list knows more than the last.
        waiting = sorted(map(self._original, tools), key=lambda rest: self._known_help(rest) is None)

        async def read_some() -> None:
            while waiting:
                await self._for_a_list(partial(self._help_of, waiting.pop()))

        with suppress(TimeoutError):
            async with asyncio.timeout(LIST_SECONDS):
                await asyncio.gather(*(read_some() for _ in range(AT_ONCE)))

    async def shows(self, principal: Principal, node: Node) -> bool:
        return self._may_see(principal, node.path, DEPTHS if node.holds_nodes else (1,))

    async def has_children(self, principal: Principal, node: Node) -> bool:
        return node.holds_nodes

    async def children(self, principal: Principal, node: Node) -> Sequence[Node]:
        if not node.holds_nodes or node.path.count("/") + 3 > MAX_DEPTH:
            return []
        return [self._child(child, None) for child in (await self._page_of(node)).children]

    async def tools(self, principal: Principal, node: Node) -> Sequence[Target]:
        page = await self._page_of(node)
        node.note = page.note
        return self._tools_of(page)

    async def describe(self, tool: Target) -> Description:
        return await self._described(tool, await self._help_of(self._original(tool)))

    async def listed_description(self, tool: Target) -> Description:
        """Goes by what was last known."""
        if page := self._known_help(self._original(tool)):
            try:
                return await self._described(tool, page)
            except BridgeError as error:
                if error.body.code == "not_found":
                    raise
        text = f"{tool.summary}\n\nIts arguments are not known now, since /{self.path} does not give them."
        return self._description(DeclaredTool(ToolDetail(tool.original_name, text, ANY_OBJECT), 0), tool)

    async def validate(self, call: Call, tool: Target, arguments: dict[str, Any]) -> Request:
        body = await self._checked(call, await self._tool(tool), arguments)
        return self._gateway.request(self._original(tool), body)

    async def preview(self, call: Call, tool: Target, validated: Request) -> Preview:
        return await self.link.preview(validated, call)

    async def call(self, call: Call, tool: Target, validated: Request) -> Reply:
        reply = await self._gateway.send(validated, Asker.of(call), only_reads=tool.effect == "read")
        self._down_until, said = 0, reply.headers.get(STATUS_HEADER, "")
        # The rest name things that only the other gateway has, such as its stored files.
        kept = ("content-type", "etag", "location", "retry-after", "x-specbridge-mock", NOTICE_HEADER)
        headers = {name: reply.headers[name] for name in kept if name in reply.headers}
        status = int(said) if re.fullmatch("2[0-9][0-9]", said) else reply.status
        return Reply(status, headers, reply.json, reply.binary_type, headers.get(NOTICE_HEADER))

    async def search(self, principal: Principal, asked: Asked) -> Found:
        self._gateway.check_open()
        if monotonic() >= self._federated_until:
            if not self.config.sk_ref or not await searching.is_federated(self._gateway):
                raise BridgeError("unavailable", f"/{self.path} takes no part in search.", reason="unsupported")
            self._federated_until = monotonic() + KNOWN_SECONDS
        wanted = tree_path(asked.query.opts.path_prefix or "")
        prefix, found, cursor = self._rest(wanted) if is_within(wanted, self.path) else "", Found([]), None
        while True:
            items, cursor, is_partial = await searching.next_page(self._gateway, self.path, asked, prefix, cursor)
            found.items += [item for item in items if self._is_open(principal, item) and asked.is_met_by(item)]
            found.is_partial |= is_partial
            if not (items and cursor) or len(found.items) >= asked.count:
                return found

    def _is_open(self, principal: Principal, item: TreeItem) -> bool:
        """Whether the principal may call a hit, which also gets the name and the text that `virtualize` gives it."""
        tool, virtualize = item.tool, folded(self.mount.virtualize)
        for name, head in shown([self._head(item.path, tool.name, tool.description, tool.effect)], virtualize):
            tool.name, tool.description = name, virtualize.describe.get(head.name, tool.description)
            return self._target(name, head).is_callable_by(principal)
        return False

    async def _for_a_list(self, ask: Callable[[], Awaitable[Answered]]) -> Answered | None:
        """Asks within a list's time. None if the gateway fails or is slow, or lately was."""
        if monotonic() < self._down_until:
            return None
        try:
            async with asyncio.timeout(PAGE_SECONDS):
                return await ask()
        except (BridgeError, TimeoutError) as error:
            if isinstance(error, TimeoutError) or error.body.retryable:
                self._down_until = monotonic() + KNOWN_SECONDS
            return None

    async def _described(self, tool: Target, page: Page) -> Description:
        description = self._description(await self._read(tool, page), tool)
        description.note = page.note if page.is_of_tool else None
        return description

    def _known_help(self, rest: str) -> Page | None:
        """Gives what `_help_of` last did. A node's page stands in only if it has the schema, or lacks the tool."""
        if page := self._gateway.known(rest):
            return page
        above = self._gateway.known(rest.rpartition("/")[0])
        return above if above and all(each.input_schema for each in above.cmds if each.path == rest) else None

    async def _tool(self, target: Target) -> DeclaredTool:
        return await self._read(target, await self._help_of(self._original(target)))

    async def _help_of(self, rest: str) -> Page:
        """Gives a tool's page or, from a gateway that has none for it, its node's."""
        for path in (rest, rest.rpartition("/")[0]):
            if page := await self._gateway.page(path, KNOWN_SECONDS):
                return page
        raise not_found()

    async def _read(self, target: Target, page: Page) -> DeclaredTool:
        command = next((each for each in page.cmds if each.path == self._original(target)), None)
        if command is None:
            raise not_found()
        content = msgspec.json.encode(as_tool(command))
        key = target.id, blake2b(content, digest_size=16).hexdigest()
        if (tool := self._toolbox.get(key)) is None:
            stored = await self._service.listings.read(self.path, read_tool, content)
            tool = self._toolbox[key] = await asyncio.to_thread(tool_in, stored)
        return tool

    async def _page_of(self, node: Node) -> Page:
        if (page := await self._gateway.page(self._rest(node.path))) is None:
            if node.path == self.path:
                message = f"There is no help at the `baseUrl` of /{self.path}. Check that it is a tool-bridge gateway."
                raise BridgeError("unavailable", message, reason="bad_reply", details={"mount": self.path})
            raise not_found()
        return page

    def _child(self, info: NodeInfo, page: Page | None) -> Node:
        return Node(
            path=f"{self.path}/{info.path}",
            kind=info.kind,
            description=headline(info.description),
            note=page.note if page else None,
        )

    def _tools_of(self, page: Page) -> list[Target]:
        """Gives a page's tools. They are made once, since each call looks through them."""
        if page.tools is None or page.tools[0] != self.mount.virtualize:
            node = f"{self.path}/{page.node.path}".rstrip("/")
            heads = [self._head(node, each.name, each.h, each.effect) for each in page.cmds]
            targets = [self._target(name, head) for name, head in shown(heads, folded(self.mount.virtualize))]
            page.tools = self.mount.virtualize, targets
        return list(page.tools[1])

    def _head(self, node: str, name: str, text: str, effect: str | None) -> ToolHead:
        return ToolHead(tool_id(node, name), node, name, headline(text) or name, effect_of(effect))

    def _rest(self, path: str) -> str:
        return path[len(self.path) + 1 :]

    def _original(self, tool: Target) -> str:
        return self._rest(tool.lasting_path)

    def _rules_pass(self, principal: Principal, action: Action = "read") -> bool | None:
        return None if self._may_see(principal, self.path, DEPTHS) else False

    def _may_see(self, principal: Principal, path: str, depths: Iterable[int]) -> bool:
        """Whether a tool so far below a path could be visible.

        It goes by the rules alone, so that the other gateway is never asked for a caller who could be shown nothing.
        """
        at, rules = tuple(path.split("/")), principal.tool_rules("read")
        if _is_catalog(self._rest(path)) and self._is_restricted(principal):
            return False
        return any(not rules.below(at, depth).pass_none for depth in depths if len(at) + depth <= MAX_DEPTH)

    def _is_restricted(self, principal: Principal) -> bool:
        """Whether any of its tools may be hidden, denied or held. Its `invoke` and `run` would be a way round that."""
        if self.mount.virtualize and self.mount.virtualize.hide:
            return True
        at, rules = tuple(self.path.split("/")), (principal.tool_rules("read"), principal.unheld_rules("call"))
        return any(each.below(at, depth).deny for each in rules for depth in DEPTHS)


def _is_catalog(rest: str) -> bool:
    """Whether a path is in the catalog of that gateway or of one that it mounts, and not in an API of that name."""
    segments = rest.split("/")
    return "catalog" in segments and "apis" not in segments[: segments.index("catalog")]
