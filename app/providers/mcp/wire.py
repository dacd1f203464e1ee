"""Streamable HTTP for the SDK's client, over the service's own way out.

The SDK's transport has a connection pool of its own, which no address guard, mask or limit would reach.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from itertools import count
from typing import Any

import msgspec
from mcp import MCPError, types
from mcp.shared.dispatcher import CallOptions
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from msgspec import Raw, Struct

from app.core.errors import BridgeError
from app.core.wire import decoded
from app.providers.declared.link import Link
from app.providers.mcp.answers import Answer, Message
from app.runtime.registry.kind import Asker, bad_reply
from app.settings import Settings
from app.upstream.error_replies import failure
from app.upstream.events import SSE
from app.upstream.messages import Reply, Request
from app.upstream.net.connection_errors import MAY_HAVE_ACTED

SESSION_HEADER = "mcp-session-id"
HEADERS = {"Accept": f"application/json, {SSE}", "Content-Type": "application/json"}
SMALL_BYTES = 1024 * 1024
RESUME_SECONDS = 0.5


class Bulk(Struct, rename="camel"):
    """What a list or a call gives. The parts that can be large stay as bytes."""

    tools: Raw = Raw()
    content: Raw = Raw()
    structured_content: Raw = Raw()
    is_error: bool | None = None
    next_cursor: str | None = None
    result_type: str = "complete"


class Errand(Struct):
    """What goes with one request besides what the SDK makes of it, which it would do on the event loop."""

    asker: Asker
    only_reads: bool = True
    arguments: bytes | None = None
    headers: Mapping[str, str] = {}
    bulk: Bulk | None = None


errand: ContextVar[Errand] = ContextVar("errand")


class SessionLost(Exception):
    """The server refused a request unread, since it no longer has what was negotiated."""

    def __init__(self, refusal: BridgeError) -> None:
        self.refusal = refusal


class Wire:
    """The SDK's `Dispatcher` for one session. A request runs in its caller's task, so nothing is held between them."""

    def __init__(
        self,
        path: str,
        link: Callable[[], Link],
        settings: Settings,
        on_change: Callable[[Asker], object],
        later: Callable[[Awaitable[Any]], None],
    ) -> None:
        """`on_change` is told that the tools have changed. `later` runs what no caller waits for."""
        self.headers: dict[str, str] = {}
        """Those that name the session and its version."""
        self._path = path
        self._current_link = link
        self._settings = settings
        self._on_change = on_change
        self._later = later
        self._ids = count(1)

    @property
    def _link(self) -> Link:
        return self._current_link()

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> dict[str, Any]:
        own, number, params = errand.get(), next(self._ids), dict(params or {})
        if own.arguments is not None:
            params["arguments"] = Raw(own.arguments)
        if own.asker.call and own.asker.call.context.on_progress:
            params["_meta"] = params.get("_meta", {}) | {"progressToken": number}
        headers = self.headers | (opts or {}).get("headers", {}) | dict(own.headers)
        try:
            result = await self._ask(number, {"id": number, "method": method, "params": params}, headers, own)
        except (asyncio.CancelledError, BridgeError) as error:
            is_given_up = not isinstance(error, BridgeError) or error.body.reason == "upstream_timeout"
            # In the newer protocol, hanging up says it.
            is_older = headers.get(MCP_PROTOCOL_VERSION_HEADER) not in MODERN_PROTOCOL_VERSIONS
            if is_given_up and is_older and method == "tools/call":
                cancellation = {"method": "notifications/cancelled", "params": {"requestId": number}}
                self._later(self._post(cancellation, headers, Asker(own.asker.principal)))
            raise
        try:
            return self._for_the_sdk(method, result, own)
        except (msgspec.MsgspecError, RecursionError):
            raise bad_reply(self._path, f"answered `{method}` with what is not its result") from None

    async def notify(self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None) -> None:
        self.headers |= (opts or {}).get("headers", {})
        await self._post({"method": method} | ({"params": params} if params else {}), self.headers, errand.get().asker)

    async def run(self, *_: Any, **__: Any) -> None:
        """Does nothing, since there is nothing to receive between requests."""

    async def end(self, asker: Asker) -> None:
        if SESSION_HEADER in self.headers:
            with suppress(BridgeError):
                await self._link.send(Request("DELETE", self._link.url, self.headers), asker, only_reads=True)

    async def _ask(self, number: int, message: dict[str, Any], headers: dict[str, str], own: Errand) -> Raw:
        async def hear(other: Message) -> None:
            await self._hear(other, headers, own.asker)

        call = own.asker.call
        seconds = (call and call.seconds) or self._link.route.timeout or self._settings.upstream_timeout
        answer = Answer(self._path, number, seconds, self._settings.max_reply_bytes, hear, call, own.only_reads)
        request = Request("POST", self._link.url, HEADERS | headers, _encoded(message))
        reply = await self._link.send(request, own.asker, only_reads=own.only_reads, reader=answer)
        if message["method"] == "initialize" and (session := reply.headers.get(SESSION_HEADER)):
            self.headers[SESSION_HEADER] = session
        # A server may end a stream early, and have its client come back for the rest.
        while reply.was_read and not answer.message and answer.last_id and SESSION_HEADER in self.headers:
            await answer.pause(RESUME_SECONDS)
            resuming = Request("GET", self._link.url, self.headers | {"Accept": SSE, "Last-Event-ID": answer.last_id})
            reply = await self._link.send(resuming, own.asker, only_reads=own.only_reads, reader=answer)
            if not reply.was_read:
                raise self._unanswered(own)
        return self._result(reply, answer.message if reply.was_read else decoded(reply.json, Message), number, own)

    def _result(self, reply: Reply, said: Message | None, number: int, own: Errand) -> Raw:
        error = said.error if said else None
        is_read = (
            said is not None and said.id == number and not (error and error.code == types.UNSUPPORTED_PROTOCOL_VERSION)
        )
        # The protocol says 404 for a session that has gone, and many servers say 400.
        may_be_lost = own.arguments is None or error or b"session" in reply.json[:1000].lower()
        if not is_read and (reply.status == 404 or (reply.status == 400 and may_be_lost)):
            raise SessionLost(failure(reply, "POST"))
        if error and reply.status not in (401, 403, 429) and reply.status < 500:
            raise MCPError(error.code, error.message)
        if reply.status >= 300:
            raise failure(reply, "POST")
        if said is None or not is_read or not said.result:
            raise self._unanswered(own)
        return said.result

    def _unanswered(self, own: Errand) -> BridgeError:
        if own.arguments is None:
            return bad_reply(self._path, "gave no JSON-RPC answer. Check that `url` is its Streamable HTTP endpoint")
        caution = "" if own.only_reads else f". {MAY_HAVE_ACTED.removesuffix('.')}"
        return bad_reply(self._path, f"gave no answer to the call{caution}")

    def _for_the_sdk(self, method: str, result: Raw, own: Errand) -> dict[str, Any]:
        """Sets a list's or a call's bulk aside. The SDK would also refuse a whole list for one bad tool."""
        if method not in ("tools/list", "tools/call"):
            return msgspec.json.decode(result if len(result) <= SMALL_BYTES else b"", type=dict[str, Any])
        bulk = own.bulk = msgspec.json.decode(result, type=Bulk)
        if method == "tools/call":
            return {"resultType": "complete", "content": [], "isError": bool(bulk.is_error)}
        more = {"nextCursor": bulk.next_cursor} if bulk.next_cursor else {}
        return {"resultType": "complete", "tools": [], "ttlMs": 0, "cacheScope": "private"} | more

    async def _hear(self, message: Message, headers: dict[str, str], asker: Asker) -> None:
        """Takes what a server says before its answer."""
        if message.id is not None:
            # It was told of no capability, so all that it may ask is whether we are there.
            refusal = {"error": {"code": types.METHOD_NOT_FOUND, "message": "Specbridge cannot do that for a server."}}
            await self._post(
                {"id": message.id} | ({"result": {}} if message.method == "ping" else refusal), headers, asker
            )
        elif message.method == "notifications/tools/list_changed":
            self._on_change(asker)
        elif message.method == "notifications/progress" and asker.call:
            asker.call.progress(message.progress)

    async def _post(self, message: dict[str, Any], headers: dict[str, str], asker: Asker) -> None:
        request = Request("POST", self._link.url, HEADERS | headers, _encoded(message))
        await self._link.send(request, asker, only_reads=True)


def _encoded(message: dict[str, Any]) -> bytes:
    return msgspec.json.encode({"jsonrpc": "2.0"} | message)
