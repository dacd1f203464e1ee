"""`tools/list` and `tools/call`, on the same call path as the tree."""

import math
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from itertools import islice
from typing import Any

import msgspec
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from app.core.errors import BridgeError, invalid, not_found, suggestion
from app.core.wire import nests_deeper, too_deep
from app.mcp.offer import Client, Offers
from app.runtime.descriptions import Description
from app.runtime.heavy_work import HeavyWork
from app.runtime.mounts import Mounts
from app.runtime.pipeline import Pipeline
from app.runtime.places import Target
from app.runtime.service import Service
from app.runtime.shaping import Result
from app.settings import Settings
from app.state.audit import AuditLog, note_failure
from app.tools.info import VERSION
from app.tools.paging import cursor_at, position
from ingest.common.excerpts import clip

Incoming = ServerRequestContext[Any, Any]

PAGE = 100
DESCRIPTION_LENGTH = 1000
SUGGESTED_AMONG = 2000
# The SDK's client reads no message that is nested more than 200 deep.
STRUCTURED_NESTING = 190
IDEMPOTENT = ("GET", "HEAD", "OPTIONS", "QUERY", "PUT", "DELETE")
INSTRUCTIONS = "A catalog of HTTP APIs. For a task: search for the endpoint, inspect it, then invoke it."


def create_server(
    service: Service, client_of: Callable[[Incoming], AbstractAsyncContextManager[Client]]
) -> Server[Any]:
    tools = Tools(service.settings, service.mounts, service.pipeline, service.work, service.audit)

    async def list_tools(message: Incoming, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        try:
            async with client_of(message) as client:
                return await tools.list(client, params.cursor if params else None)
        except BridgeError as error:
            code = types.INVALID_PARAMS if error.body.code == "invalid_argument" else types.INTERNAL_ERROR
            raise MCPError(code, error.body.message) from error

    async def call_tool(message: Incoming, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            async with client_of(message) as client:
                result = await tools.call(client, params.name, dict(client.arguments or params.arguments or {}))
        except BridgeError as error:
            return _result(error.body, is_error=True)
        return _result(result.value, is_error=False)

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


class Tools:
    def __init__(
        self, settings: Settings, mounts: Mounts, pipeline: Pipeline, work: HeavyWork, audit: AuditLog
    ) -> None:
        self._max_nesting = settings.max_nesting
        self._mounts = mounts
        self._pipeline = pipeline
        self._work = work
        self._audit = audit
        self._offers = Offers(mounts, settings.mcp_endpoint_tools)

    async def list(self, client: Client, cursor: str | None) -> types.ListToolsResult:
        start = position(cursor)
        external = await self._offers.external(client)
        shown = [
            *([] if start else self._offers.builtins(client).items()),
            *islice(external.items(), start, start + PAGE),
        ]
        entries = [entry for name, path in shown if (entry := await self._entry(client, name, path))]
        more = cursor_at(start + PAGE) if start + PAGE < len(external) else None
        return types.ListToolsResult(tools=entries, next_cursor=more, cache_scope="private")

    async def call(self, client: Client, name: str, given: dict[str, Any]) -> Result:
        async def read(target: Target) -> dict[str, Any]:
            if nests_deeper(given, self._max_nesting):
                raise too_deep(self._max_nesting)
            if not _is_finite(given):
                raise invalid("A number in the arguments is out of range, or is not a number.")
            return _without_aliases(given, (await self._mounts.describe(target)).aliases)

        path = self._offers.builtins(client).get(name) or (await self._offers.external(client)).get(name)
        if path is None:
            raise await self._unknown(client, name)
        return await self._pipeline.call(client.context, "mcp", path, read, "wrapped")

    async def _unknown(self, client: Client, name: str) -> MCPError:
        """Records the refusal of a name that is absent, or that the client may not call."""
        context, route = client.context, "/" + "/".join(filter(None, [client.place.path, "~mcp", name]))
        with self._audit.recording(context.principal, context.request_id, "mcp", route) as record:
            note_failure(record, not_found())
        known = [*self._offers.builtins(client), *islice(await self._offers.external(client), SUGGESTED_AMONG)]
        nearest = await self._work.in_thread(context, suggestion, name, known)
        return MCPError(types.INVALID_PARAMS, f"Unknown tool {name[:100]!r}.{nearest}")

    async def _entry(self, client: Client, name: str, path: str) -> types.Tool | None:
        """Describes a tool, unless it has gone since its name was listed."""
        try:
            tool = await self._mounts.find(client.context.principal, path.split("/"))
            if not isinstance(tool, Target):
                return None
            description = await self._mounts.describe(tool)
        except BridgeError as error:
            if error.body.code != "not_found":
                raise
            return None
        if not self._mounts.provider_of(tool).is_external:
            return _entry(name, tool, description, client.strict)
        return await self._work.in_thread(client.context, _entry, name, tool, description, client.strict)


def _without_aliases(given: dict[str, Any], aliases: dict[str, str]) -> dict[str, Any]:
    for alias, name in aliases.items():
        if alias in given and name in given:
            raise invalid(f"Invalid arguments: `{alias}` is given twice, once as `{name}`.")
    return {aliases.get(name, name): value for name, value in given.items()}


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


def _entry(name: str, tool: Target, description: Description, strict: bool) -> types.Tool:
    lines = [clip(description.text, DESCRIPTION_LENGTH - 1), description.source, description.note]
    return types.Tool(
        name=name,
        description="\n\n".join(filter(None, lines)),
        input_schema=description.portable(strict=strict).schema,
        annotations=types.ToolAnnotations(
            read_only_hint=tool.effect == "read",
            destructive_hint=tool.effect == "destructive",
            idempotent_hint=tool.effect == "read" or tool.method in IDEMPOTENT,
        ),
    )
