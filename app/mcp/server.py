"""`tools/list` and `tools/call`, on the same call path as the tree."""

import math
from collections.abc import Awaitable, Callable
from itertools import islice
from typing import Any

import msgspec
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from app.catalog.view import Endpoint
from app.core.errors import BridgeError, invalid, suggestion
from app.core.wire import nests_deeper, too_deep
from app.mcp.offer import ClientScope, Offers
from app.runtime.context import RequestContext
from app.runtime.pipeline import call, callable_tool, succeeded, take_controls
from app.schemas.views.portable import portable_schema
from app.tools.builtin import Builtin
from app.tools.calling import invocation
from app.tools.info import VERSION
from app.tools.paging import cursor_at, position
from app.upstream.error_replies import failure
from app.upstream.messages import Preview
from ingest.model import Effect

Incoming = ServerRequestContext[Any, Any]

PAGE = 100
DESCRIPTION_LENGTH = 1000
SUGGESTED_AMONG = 2000
# The SDK's client reads no message that is nested more than 200 deep.
STRUCTURED_NESTING = 190
IDEMPOTENT = ("GET", "HEAD", "OPTIONS", "QUERY", "PUT", "DELETE")
INSTRUCTIONS = "A catalog of HTTP APIs. For a task: search for the endpoint, inspect it, then invoke it."


def create_server(audience_of: Callable[[Incoming], Awaitable[ClientScope]]) -> Server[Any]:
    offers = Offers()

    async def list_tools(message: Incoming, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        try:
            return await _list_tools(offers, await audience_of(message), params.cursor if params else None)
        except BridgeError as error:
            code = types.INVALID_PARAMS if error.body.code == "invalid_argument" else types.INTERNAL_ERROR
            raise MCPError(code, error.body.message) from error

    async def call_tool(message: Incoming, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            value = await _call_tool(offers, await audience_of(message), params.name, dict(params.arguments or {}))
        except BridgeError as error:
            return _result(error.body, is_error=True)
        return _result(value, is_error=False)

    server = Server(
        "specbridge",
        version=VERSION,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        # No tool mirrors an argument into a header. Left to find that out, the SDK lists every tool for each call.
        get_tool_input_schema=lambda _: None,
    )
    # The SDK's only middleware makes a tracing span for each message, which costs time and which nothing exports.
    server.middleware.clear()
    return server


async def _list_tools(offers: Offers, audience: ClientScope, cursor: str | None) -> types.ListToolsResult:
    start = position(cursor)
    endpoints = await offers.endpoints(audience)
    tools = [] if start else [_builtin_entry(tool) for tool in offers.builtins(audience).values()]
    for name, endpoint in islice(endpoints.items(), start, start + PAGE):
        tools.append(await _endpoint_entry(audience.context, name, endpoint))
    more = cursor_at(start + PAGE) if start + PAGE < len(endpoints) else None
    return types.ListToolsResult(tools=tools, next_cursor=more, cache_scope="private")


async def _call_tool(offers: Offers, audience: ClientScope, name: str, arguments: dict[str, Any]) -> Any:
    context, builtins = audience.context, offers.builtins(audience)
    target = builtins.get(name) or (await offers.endpoints(audience)).get(name)
    if target is None:
        known = [*builtins, *islice(await offers.endpoints(audience), SUGGESTED_AMONG)]
        raise MCPError(types.INVALID_PARAMS, f"Unknown tool {name[:100]!r}.{suggestion(name, known)}")
    with context.audited("mcp", f"/{target.path}" if isinstance(target, Builtin) else target.tool_path):
        if nests_deeper(arguments, context.service.settings.max_nesting):
            raise too_deep(context.service.settings.max_nesting)
        if not _is_finite(arguments):
            raise invalid("A number in the arguments is out of range, or is not a number.")
        if isinstance(target, Builtin):
            return await target.run(context, arguments)
        return await _call_endpoint(context, target, arguments)


async def _call_endpoint(context: RequestContext, endpoint: Endpoint, aliased: dict[str, Any]) -> Any:
    tool = await callable_tool(context, endpoint)
    for alias, name in tool.aliases.items():
        if alias in aliased and name in aliased:
            raise invalid(f"Invalid arguments: `{alias}` is given twice, once as `{name}`.")
    arguments = {tool.aliases.get(name, name): value for name, value in aliased.items()}
    reply = await call(context, tool, arguments, take_controls(arguments))
    if isinstance(reply, Preview):
        return reply
    if not succeeded(reply):
        raise failure(reply, endpoint.method)
    return await invocation(context, reply)


def _is_finite(arguments: dict[str, Any]) -> bool:
    """The SDK reads 1e999 and NaN, which the tree refuses, and which would go out as null."""
    waiting: list[Any] = [arguments]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting.extend(value.values() if isinstance(value, dict) else value)
        elif isinstance(value, float) and not math.isfinite(value):
            return False
    return True


def _result(value: Any, *, is_error: bool) -> types.CallToolResult:
    # An upstream's JSON may be indented, which a model would pay for.
    text = msgspec.json.format(msgspec.json.encode(value), indent=-1)
    content = types.TextContent(text=text.decode())
    return types.CallToolResult(content=[content], structured_content=_structured(text), is_error=is_error)


def _structured(text: bytes) -> dict[str, Any] | None:
    """None for JSON that the SDK cannot carry. The call was made, and the text still holds its whole result."""
    try:
        value: dict[str, Any] = msgspec.json.decode(text)
    except msgspec.ValidationError:
        return None
    return None if nests_deeper(value, STRUCTURED_NESTING) else value


def _builtin_entry(tool: Builtin) -> types.Tool:
    hints = _hints(tool.effect, is_idempotent=False)
    return types.Tool(name=tool.name, description=tool.description, input_schema=tool.input_schema, annotations=hints)


async def _endpoint_entry(context: RequestContext, name: str, endpoint: Endpoint) -> types.Tool:
    tool = await context.service.catalog.tool(endpoint)
    text = tool.description
    lines = [
        text if len(text) <= DESCRIPTION_LENGTH else text[: DESCRIPTION_LENGTH - 1] + "…",
        f"{endpoint.collection.llm_title}: {endpoint.method} {endpoint.path}",
        tool.settings.instructions,
    ]
    hints = _hints(endpoint.effect, is_idempotent=endpoint.method in IDEMPOTENT)
    schema = portable_schema(tool.operation, tool.schemas).schema
    return types.Tool(name=name, description="\n\n".join(filter(None, lines)), input_schema=schema, annotations=hints)


def _hints(effect: Effect, *, is_idempotent: bool) -> types.ToolAnnotations:
    return types.ToolAnnotations(
        read_only_hint=effect == "read",
        destructive_hint=effect == "destructive",
        idempotent_hint=effect == "read" or is_idempotent,
    )
