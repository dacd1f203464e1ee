"""MCP's methods, the same over HTTP and standard input."""

import logging
from functools import partial

from app.core import tracing
from app.core.errors import BridgeError
from app.mcp import results
from app.mcp.asking import Asker
from app.mcp.messages import (
    HANDSHAKE_VERSIONS,
    INTERNAL_ERROR,
    INVALID_PARAMS,
    META,
    METHOD_NOT_FOUND,
    MODERN,
    Hello,
    Json,
    Listing,
    Message,
    Meta,
    ProtocolError,
    ToolCall,
)
from app.mcp.offer import Client, Offers
from app.mcp.tools import Tools
from app.runtime.service import Service
from app.runtime.shaping import Result
from app.tools.info import VERSION

SERVER = {"name": "specbridge", "version": VERSION}
CAPABILITIES = {"tools": {"listChanged": False}}
# What a client is offered depends on its key, and may change at any moment.
NOT_CACHED = {"cacheScope": "private", "ttlMs": 0}

log = logging.getLogger(__name__)


class Methods:
    def __init__(self, service: Service) -> None:
        self._offers = Offers(service.mounts, service.tool_sets, service.settings.mcp_endpoint_tools)
        self._tools, self._asker = Tools(service, self._offers), Asker(service.database)

    async def answer(self, client: Client, request: Message) -> Json:
        """Gives a request's result or its error, as a message. An `initialize` notes what was agreed on the client."""
        try:
            return _answer_with(await self._result(client, request), request, client.version)
        except (BridgeError, ProtocolError) as error:
            return refusal(error, request, client.version)
        except Exception:
            return unexpected(request, client.context.request_id)

    async def _result(self, client: Client, request: Message) -> Json:
        is_modern = client.version == MODERN
        match request.method:
            case "tools/call":
                return await self._call(client, request.params_as(ToolCall))
            case "tools/list":
                page = await self._tools.list(client, request.params_as(Listing).cursor)
                return page | NOT_CACHED if is_modern else page
            case "server/discover" if is_modern:
                return {"supportedVersions": [MODERN], **await self._introduction(client), **NOT_CACHED}
            case "initialize" if not is_modern:
                hello = request.params_as(Hello)
                is_known = hello.protocol_version in HANDSHAKE_VERSIONS
                client.version = hello.protocol_version if is_known else HANDSHAKE_VERSIONS[-1]
                client.opens_links = hello.capabilities.opens_links
                return {"protocolVersion": client.version, "serverInfo": SERVER, **await self._introduction(client)}
            case "ping" if not is_modern:
                return {}
        raise ProtocolError(METHOD_NOT_FOUND, "Method not found", request.method)

    async def _introduction(self, client: Client) -> Json:
        return {"capabilities": CAPABILITIES, "instructions": await self._offers.instructions(client)}

    async def _call(self, client: Client, params: ToolCall) -> Json:
        meta = params.meta or Meta()
        call = partial(self._tools.call, client, params.name, params.arguments or {})
        with tracing.continuing(meta.traceparent, meta.tracestate):
            if client.opens_links or (meta.capabilities and meta.capabilities.opens_links):
                result = await self._asker.call(client, params, call)
            else:
                result = await call()
        if not isinstance(result, Result):
            return result
        return results.success(result, partial(self._offers.builtins, client), client.version)


def refusal(error: BridgeError | ProtocolError, request: Message, version: str) -> Json:
    """A tool's failure is a result, which a model gets to read."""
    if isinstance(error, ProtocolError):
        return error.answer(request.request_id)
    if request.method == "tools/call":
        return _answer_with(results.failure(error, version), request, version)
    code = INVALID_PARAMS if error.body.code == "invalid_argument" else INTERNAL_ERROR
    return ProtocolError(code, error.body.message).answer(request.request_id)


def unexpected(request: Message, logged_as: str) -> Json:
    """Logs the exception that is being handled, and gives an answer that says only where to find it."""
    log.exception("An MCP request failed unexpectedly.", extra={"fields": {"request_id": logged_as}})
    told = f"Something went wrong here. The service's log has it under request {logged_as}."
    return ProtocolError(INTERNAL_ERROR, told).answer(request.request_id)


def _answer_with(result: Json, request: Message, version: str) -> Json:
    if version == MODERN:
        result = {"resultType": "complete", **result, "_meta": {f"{META}serverInfo": SERVER}}
    return {"jsonrpc": "2.0", "id": request.id, "result": result}
