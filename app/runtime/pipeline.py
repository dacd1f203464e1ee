"""The one path by which an endpoint is called: authorize, validate, build, limit, send, select."""

import asyncio
from typing import Any

from msgspec import Raw, Struct
from msgspec.structs import replace

from app.catalog.tool import Tool
from app.catalog.view import Endpoint
from app.core.errors import BridgeError, UpstreamAnswer, invalid, not_found
from app.replies.selection import compile_selection, select
from app.runtime.context import RequestContext
from app.schemas.examples.mock import mock_reply
from app.upstream.messages import Preview, Reply
from app.upstream.request import build_request

MOCK_HEADER = "x-specbridge-mock"
STATUS_HEADER = "x-upstream-status"
# A mock needs no server, but its request is still built, so that it refuses what a real call would.
MOCK_SERVER = "https://mock.invalid"


class Controls(Struct, frozen=True):
    dry_run: bool = False
    select: str | None = None


def take_controls(arguments: dict[str, Any]) -> Controls:
    """Removes them from the arguments."""
    dry_run, selection = arguments.pop("~dry_run", None), arguments.pop("~select", None)
    if not isinstance(dry_run, bool | None):
        raise invalid("`~dry_run` must be true or false.")
    if not isinstance(selection, str | None):
        raise invalid("`~select` must be a JMESPath expression, such as `items[].id`.")
    return Controls(bool(dry_run), selection)


def succeeded(reply: Reply) -> bool:
    """A 304 is the answer that a conditional request hoped for."""
    return 200 <= reply.status < 300 or reply.status == 304


async def callable_tool(context: RequestContext, endpoint: Endpoint) -> Tool:
    context.record.tool = endpoint.tool_path
    if not context.visible.may_call(endpoint):
        raise not_found()
    return await context.service.catalog.tool(endpoint)


async def call(context: RequestContext, tool: Tool, arguments: dict[str, Any], controls: Controls) -> Reply | Preview:
    """Returns the reply whatever its status."""
    context.note_arguments(arguments)
    arguments = tool.checker.check(arguments, context.service.settings.max_nesting)
    selection = compile_selection(controls.select) if controls.select else None
    request = build_request(tool.operation, tool.schemas, _base_url(tool), arguments)
    if controls.dry_run:
        context.record.outcome = "dry_run"
        return context.service.upstreams.preview(request, tool.route, context.key.id)
    await _spend_rate_limits(context, tool)
    if tool.settings.mock:
        context.record.outcome = "mock"
        reply = mock_reply(tool.operation, tool.schemas)
        reply = replace(reply, headers=reply.headers | {MOCK_HEADER: "true"})
    else:
        reply = await context.service.upstreams.send(request, tool.route, context.key.id)
        context.record.upstream_status = reply.status
    if selection is None or not succeeded(reply):
        return reply
    try:
        return replace(reply, json=await asyncio.to_thread(select, reply.json, selection))
    except BridgeError as error:
        # The call may have changed something, so its caller must neither repeat it nor lose its reply.
        fits = len(reply.json) <= context.service.settings.inline_reply_bytes
        raise BridgeError(
            "invalid_argument",
            f"The call succeeded (HTTP {reply.status}), but its selection failed. {error}",
            headers={STATUS_HEADER: str(reply.status)},
            upstream=UpstreamAnswer(reply.status, Raw(reply.json)) if fits else None,
        ) from error


def _base_url(tool: Tool) -> str:
    if tool.route.base_url:
        return tool.route.base_url
    if tool.settings.mock:
        return MOCK_SERVER
    raise BridgeError(
        "unavailable",
        "The document names no server that can be called, so nothing was sent. "
        f"An admin must set `baseUrl` on /admin/specs/{tool.endpoint.collection.domain}.",
    )


async def _spend_rate_limits(context: RequestContext, tool: Tool) -> None:
    limiter, collection = context.service.rate_limiter, tool.endpoint.collection
    if limit := context.key.record.rate_limit:
        await limiter.spend(limit, "key", context.key.id)
    if limit := collection.own_settings.rate_limit:
        await limiter.spend(limit, "collection", collection.id)
    elif limit := collection.settings.rate_limit:
        await limiter.spend(limit, "spec", collection.spec_id)
