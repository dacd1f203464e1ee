"""Finds, lists and calls the endpoints at `apis/<domain>/<collection>/<tag>/<tool>`."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from app.catalog.catalog import Catalog
from app.catalog.tool import Tool
from app.catalog.view import rules_in
from app.catalog.visible import VisibleCatalog
from app.core.access import APIS
from app.core.errors import BridgeError, not_found
from app.core.packing import is_packed
from app.core.principal import Principal
from app.core.rules import Rules, Segments
from app.core.skills import WrittenSkill
from app.people.connecting import Connector
from app.providers.openapi import nodes
from app.providers.openapi.description import EndpointDescription
from app.providers.openapi.following import following
from app.providers.openapi.nodes import CollectionNode, EndpointTarget, SpecNode, TagNode
from app.providers.openapi.preparing import check_and_build
from app.providers.openapi.shadows import Shadows
from app.providers.openapi.skill import SkillWriter
from app.runtime.call import Call
from app.runtime.controls import Destination
from app.runtime.files.opening import Opener
from app.runtime.jobs.job import Step
from app.runtime.places import Node
from app.runtime.provider import Provider, RateLimit
from app.schemas.examples.mock import mock_reply
from app.settings import Settings
from app.state.feedback import Tips
from app.storage.accounts import Slot
from app.storage.specs import Collection
from app.upstream.client import Accounts, Upstreams
from app.upstream.messages import MOCK_HEADER, NOTICE_HEADER, Preview, Reply, Request
from app.upstream.net.addresses import origins_of
from app.upstream.reading import Reading
from app.upstream.request import build_request
from app.upstream.request.refs import FilesNeeded
from app.upstream.routing import Route
from app.upstream.spliced import FileFacts, Spliced

# A mock needs no server, but its request is still built, so that it refuses what a real call would.
MOCK_SERVER = "https://mock.invalid"
OTHER_TYPE = "A file is sent with its own type. For another, write `ref:<path>;type=application/octet-stream`."

Used = TypeVar("Used")


class Prepared(Struct):
    tool: Tool
    request: Request
    route: Route


class OpenApiProvider(Provider[EndpointTarget]):
    path = APIS
    # The index follows its collections in the database instead, which scales to millions of tools.
    feeds_search = False

    def __init__(
        self,
        settings: Settings,
        catalog: Catalog,
        upstreams: Upstreams,
        tips: Tips,
        opener: Opener,
        connector: Connector,
    ) -> None:
        self._connector = connector
        self._settings = settings
        self._catalog = catalog
        self._upstreams = upstreams
        self._tips = tips
        self._opener = opener
        self._shadows = Shadows(catalog)

    @property
    def generation(self) -> int:
        return self._catalog.generation

    async def find(self, principal: Principal, segments: Segments) -> Node | EndpointTarget | None:
        if len(segments) >= 4:
            endpoint = await self._catalog.endpoint_at(*segments) if len(segments) == 4 else None
            return nodes.target_of(endpoint) if endpoint else None
        if not segments:
            return nodes.TOP
        visible = VisibleCatalog(self._catalog, principal)
        spec = await visible.spec(self._catalog.specs.get(segments[0]))
        if len(segments) == 1:
            return await nodes.spec_node(visible, spec)
        view = await visible.view(spec.collections.get(segments[1]))
        if len(segments) == 2:
            return nodes.collection_node(view.collection)
        return next(nodes.tag_nodes(view, segments[2:]), None)

    async def by_id(self, tool_id: str) -> EndpointTarget | None:
        endpoint = await self._catalog.endpoint(tool_id)
        return nodes.target_of(endpoint) if endpoint else None

    async def shows(self, principal: Principal, node: Node) -> bool:
        """Every node but the top one was made from what the principal sees."""
        return node is not nodes.TOP or principal.may("read", APIS) or await self.has_children(principal, node)

    async def children(self, principal: Principal, node: Node) -> list[Node]:
        visible = VisibleCatalog(self._catalog, principal)
        match node:
            case TagNode():
                return []
            case CollectionNode():
                view = await visible.view(node.collection)
                return list(nodes.tag_nodes(view, view.by_node))
            case SpecNode():
                return [nodes.collection_node(collection) for collection, _ in await visible.collections(node.spec)]
        return list(await visible.survey(nodes.spec_nodes))

    async def has_children(self, principal: Principal, node: Node) -> bool:
        """Answers without listing them, which for a collection would mean reading it."""
        if node is nodes.TOP:
            return not await VisibleCatalog(self._catalog, principal).is_empty()
        return node.collection.count_methods > 0 if isinstance(node, CollectionNode) else isinstance(node, SpecNode)

    async def tools(self, principal: Principal, node: Node) -> list[EndpointTarget]:
        return [nodes.target_of(endpoint) for endpoint in node.endpoints] if isinstance(node, TagNode) else []

    async def tools_below(self, principal: Principal, node: Node) -> AsyncIterator[EndpointTarget]:
        """Goes by collection and not by tag, since several tags may list one endpoint."""
        for tool in await self.tools(principal, node):
            yield tool
        visible = VisibleCatalog(self._catalog, principal)
        async for collection in self._collections_below(visible, node):
            # Reading a collection is costly, and one that the principal cannot call has nothing to offer it.
            if not rules_in(collection, principal.tool_rules("call")).pass_none:
                for endpoint in (await visible.view(collection)).endpoints:
                    yield nodes.target_of(endpoint)

    async def families(self, principal: Principal) -> AsyncIterator[str]:
        async for spec in VisibleCatalog(self._catalog, principal).each_callable_spec():
            yield spec.domain

    async def skill(self, principal: Principal, node: Node) -> WrittenSkill | None:
        if not isinstance(node, nodes.SpecNode | nodes.CollectionNode):
            return None
        visible = VisibleCatalog(self._catalog, principal)
        views = [await visible.view(collection) async for collection in self._collections_below(visible, node)]
        return await SkillWriter(self._catalog, self._tips, principal, node, views).write()

    async def describe(self, tool: EndpointTarget) -> EndpointDescription:
        return EndpointDescription(await self._catalog.tool(tool.endpoint), self._catalog, self._tips)

    async def validate(self, call: Call, tool: EndpointTarget, arguments: dict[str, Any]) -> Prepared:
        whole = await self._catalog.tool(tool.endpoint)
        base_url = whole.route.base_url or MOCK_SERVER
        try:
            request = await self._build(call, whole, base_url, arguments, {})
        except FilesNeeded as needed:
            files, read = await self._opener.for_sending(call, needed.paths)
            request = await self._build(call, whole, base_url, arguments, files)
            if isinstance(request.body, Spliced):
                request.body.read = read
        if not (whole.route.base_url or whole.settings.mock):
            raise _no_server(tool.endpoint.collection)
        if await self._shadows.reaches_forbidden(_open_to(call.principal, tool), tool.endpoint, base_url, request.url):
            call.record.subject = "Its arguments spell the path of an endpoint that the caller may not use."
            raise not_found()
        return Prepared(whole, request, whole.route)

    async def follow(self, call: Call, tool: EndpointTarget, validated: Prepared, step: Step) -> Prepared:
        route, first = validated.route, validated.request
        request = following(first, step, route.query_keys)
        path = request.url.partition("?")[0]
        if (request.method, path) != (first.method, first.url.partition("?")[0]):
            call.record.subject = f"{request.method} {path}"
            if await self._shadows.forbids(
                _open_to(call.principal, tool), tool.endpoint, route.base_url or MOCK_SERVER, request
            ):
                message = (
                    "The URL that the API gave is of an endpoint that is not open to this key. It was not followed."
                )
                raise BridgeError("permission_denied", message, reason="not_followed")
        return Prepared(validated.tool, request, replace(route, only_reads=True))

    async def preview(self, call: Call, tool: EndpointTarget, validated: Prepared) -> Preview:
        dry_run = partial(self._upstreams.dry_run, validated.request, validated.route, call.principal.holder)
        preview = await self._with_accounts(call, tool, validated, dry_run)
        return replace(preview, mock=bool(validated.tool.settings.mock))

    def destination(self, tool: EndpointTarget, validated: Prepared) -> Destination:
        origins = origins_of(validated.request.url)
        return Destination(mock=bool(validated.tool.settings.mock), origin=origins[0] if origins else None)

    def rate_limits(self, tool: EndpointTarget) -> list[RateLimit]:
        collection = tool.endpoint.collection
        if limit := collection.own_settings.rate_limit:
            return [RateLimit(limit, "collection", collection.id)]
        if limit := collection.settings.rate_limit:
            return [RateLimit(limit, "spec", collection.spec_id)]
        return []

    async def call(self, call: Call, tool: EndpointTarget, validated: Prepared) -> Reply:
        whole, call.url = validated.tool, call.url or validated.request.url
        if whole.settings.mock:
            call.record.outcome = "mock"
            reply = mock_reply(whole.operation, whole.schemas)
            return replace(reply, headers=reply.headers | {MOCK_HEADER: "true"})
        context, work = call.context, call.work
        in_thread, in_process = partial(work.in_thread, context), partial(work.in_process, context)
        reading = Reading(context.hold, in_thread, in_process, call.seconds, call.reader)
        send = partial(self._upstreams.send, validated.request, validated.route, call.principal.holder, reading)
        reply = await (self._with_accounts(call, tool, validated, send) if validated.route.per_user else send())
        call.record.upstream_status = reply.status
        if reply.status == 415 and isinstance(validated.request.body, Spliced):
            reply.notice = reply.headers[NOTICE_HEADER] = f"{reply.notice or ''} {OTHER_TYPE}".strip()
        if reply.refused_account:
            slot = Slot(call.principal.owner, tool.endpoint.collection.domain, reply.refused_account)
            url = await self._connector.url_for(slot, context.address())
            advice = f"The user can connect it again at {url}" if url else "Store it again with system/account/set."
            reply.notice = reply.headers[NOTICE_HEADER] = f"Your own account was sent, and refused. {advice}"
        return reply

    async def _with_accounts(
        self, call: Call, tool: EndpointTarget, prepared: Prepared, use: Callable[[Accounts], Awaitable[Used]]
    ) -> Used:
        owner, domain = call.principal.owner, tool.endpoint.collection.domain
        async with self._connector.offering_link(owner, domain, call.context.address()):
            return await use(await self._connector.accounts_for(owner, domain, prepared.route, prepared.request.url))

    async def _build(
        self, call: Call, tool: Tool, base_url: str, arguments: dict[str, Any], files: dict[str, FileFacts]
    ) -> Request:
        max_nesting = self._settings.max_nesting
        if is_packed(arguments) or not tool.checker.is_quick(arguments):
            job = tool.operation, tool.reached_schemas, base_url, arguments, max_nesting, files
            return await call.work.in_process(call.context, check_and_build, *job)
        return build_request(tool.operation, tool.schemas, base_url, tool.checker.check(arguments, max_nesting), files)

    async def _collections_below(self, visible: VisibleCatalog, node: Node) -> AsyncIterator[Collection]:
        if isinstance(node, CollectionNode):
            yield node.collection
        elif not isinstance(node, TagNode):
            for spec in [node.spec] if isinstance(node, SpecNode) else await visible.specs():
                for collection, _ in await visible.collections(spec):
                    yield collection


def _open_to(principal: Principal, tool: EndpointTarget) -> tuple[Rules, ...]:
    """The rules for what a call's URLs may reach. One that nobody approves must not reach what is held."""
    rules = principal.tool_rules if tool.is_held_for(principal) else principal.unheld_rules
    return rules("read"), rules("call")


def _no_server(collection: Collection) -> BridgeError:
    return BridgeError(
        "unavailable",
        "The document names no server that can be called, so nothing was sent. "
        f"An admin must set `baseUrl` on /admin/specs/{collection.domain}.",
        reason="no_server",
        details={"domain": collection.domain},
    )
