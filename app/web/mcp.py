"""`~mcp`: stateless Streamable HTTP."""

import re
import secrets
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from typing import Any, Literal
from urllib.parse import parse_qsl

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from app.core.errors import BridgeError, invalid
from app.core.packing import LIGHT_VALUES, is_light, is_packed
from app.core.wire import Input, convert
from app.mcp import messages
from app.mcp.messages import INVALID_REQUEST, METHOD_NOT_FOUND, WITH_BATCHES, Json, Message, ProtocolError
from app.mcp.methods import Methods
from app.mcp.offer import Client, Mode
from app.runtime import trail
from app.runtime.arguments import INLINE_BYTES
from app.runtime.authentication import header
from app.runtime.context import RequestContext
from app.runtime.service import Service
from app.upstream.events import SSE
from app.web import mcp_headers
from app.web.asgi import ASGIApp, Receive, Scope, Send, Whole
from app.web.events import with_progress
from app.web.http import JSON_HEADERS, context_of, json_reply, read_arguments, split_path
from app.web.origins import Origins

SESSION_HEADER = "mcp-session-id"
OPENS_LINKS = "-links"
ARRAY = re.compile(rb"\s*+\[")
BATCH_MESSAGES = 100


class McpQuery(Input):
    tools: Mode = "auto"
    schemas: Literal["plain", "strict"] = "plain"
    set: str | None = None


class Request(Struct):
    scope: Any
    receive: Receive


class McpEntrance:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._settings = service.settings
        self._origins = Origins(self._settings.allow_origins)
        self._methods = Methods(service)
        self._in_progress = InProgress()

    async def entrance(self, scope: Scope, receive: Receive) -> ASGIApp:
        """Reads a request whose path ends in `~mcp`, and gives what answers it."""
        context, path = context_of(scope), split_path(scope["raw_path"])[:-1]
        trail.follow(header(scope, trail.VIA_HEADER.encode()), context.address)
        try:
            client = await self._client(scope, context, path)
            body = await read_arguments(Request(scope, receive), self._settings)
            if refusal := mcp_headers.refusal_of(scope):
                status, reason = refusal
                return json_reply(ProtocolError(INVALID_REQUEST, reason).answer(), status, {"allow": "POST"})
            sent = await self._decode(context, body)
            if sent and isinstance(sent, list) and client.version == WITH_BATCHES:
                return partial(self._answer_batch, client, sent)
            return partial(self._answer, client, messages.message_of(sent))
        except ProtocolError as error:
            return json_reply(error.answer(), 400)
        except BridgeError:
            # It never reaches the pipeline, which records every other call.
            route = "/".join(["", *path, "~mcp"])
            with self._service.audit.recording(context.principal, context.request_id, "mcp", route):
                raise

    async def _client(self, scope: Scope, context: RequestContext, path: list[str]) -> Client:
        place = await self._service.mounts.find(context.principal, path)
        self._origins.check(scope)
        query = _query(scope["query_string"])
        version = header(scope, mcp_headers.VERSION) or WITH_BATCHES
        client = Client(context, place, query.tools, query.schemas == "strict", version)
        if query.set is not None:
            if query.tools != "auto":
                raise invalid("Give either `set` or `tools`. A set can name the catalog's tools, as `catalog/search`.")
            client.tool_set = self._service.tool_sets.named(query.set)
        client.opens_links = header(scope, SESSION_HEADER.encode()).endswith(OPENS_LINKS)
        return client

    async def _decode(self, context: RequestContext, body: bytes) -> Any:
        """Decodes a message or a batch. A large call's arguments are decoded off the event loop, and stay packed."""
        is_large = len(body) > INLINE_BYTES or not is_light(body)
        if is_large and not ARRAY.match(body):
            message = await self._service.decoder.decode(context, body, levels_around=2)
            _check_only_arguments_packed(message)
            return message
        if is_large or (isinstance(sent := messages.decode(body), list) and len(sent) > BATCH_MESSAGES):
            limits = f"at most {BATCH_MESSAGES} messages, {INLINE_BYTES} bytes and {LIGHT_VALUES} values"
            raise invalid(f"A batch holds {limits}. Nothing was done. Send its messages one by one.", "batch_too_large")
        return sent

    async def _answer(self, client: Client, message: Message, scope: Scope, receive: Receive, send: Send) -> None:
        if reply := await self._reply(client, message, scope, send):
            await reply(scope, receive, send)

    async def _reply(self, client: Client, message: Message, scope: Scope, send: Send) -> ASGIApp | None:
        """None if the answer has been sent, as an event after its progress."""
        if is_modern := mcp_headers.is_modern(scope):
            try:
                mcp_headers.check_modern(scope, message)
            except ProtocolError as error:
                return json_reply(error.answer(message.request_id), 400)
        with self._in_progress.handling(scope, client.context, message):
            if message.request_id is None:
                return Whole(202)
            answering, token = partial(self._methods.answer, client, message), message.progress_token
            if token is None or SSE not in header(scope, b"accept"):
                answer: Json | None = await answering()
            else:
                answer = await with_progress(client.context, token, answering, send)
        if answer is None:
            return None
        if "error" in answer:
            return json_reply(answer, 404 if is_modern and answer["error"]["code"] == METHOD_NOT_FOUND else 200)
        if message.method == "initialize":
            # Nothing is kept of a session. Its id tells apart clients that share a key, and says if one opens links.
            session = secrets.token_hex(16) + OPENS_LINKS * client.opens_links
            return json_reply(answer, headers={SESSION_HEADER: session})
        return json_reply(answer)

    async def _answer_batch(self, client: Client, batch: list[Any], scope: Scope, receive: Receive, send: Send) -> None:
        """Handles the messages in order. Each answer is sent as it comes, so that only one is in memory."""
        requests: list[tuple[Client, Message] | ProtocolError] = []
        with ExitStack() as in_progress:
            for sent in batch:
                try:
                    message = messages.message_of(sent)
                except ProtocolError as error:
                    requests.append(error)
                    continue
                part = replace(client, context=client.context.part())
                in_progress.enter_context(self._in_progress.handling(scope, part.context, message))
                if message.request_id is not None:
                    requests.append((part, message))
            if not requests:
                await Whole(202)(scope, receive, send)
                return
            out: Any = send
            await out({"type": "http.response.start", "status": 200, "headers": JSON_HEADERS})
            for number, each in enumerate(requests):
                answer = each.answer() if isinstance(each, ProtocolError) else await self._methods.answer(*each)
                text = (b"," if number else b"[") + msgspec.json.encode(answer)
                await out({"type": "http.response.body", "body": text, "more_body": True})
            await out({"type": "http.response.body", "body": b"]"})


@lru_cache(maxsize=64)
def _query(text: bytes) -> McpQuery:
    # Of a name that is given twice, the first counts.
    given = dict(reversed(parse_qsl(text.decode("latin-1"), keep_blank_values=True)))
    return convert({name: given[name] for name in McpQuery.__struct_fields__ if name in given}, McpQuery)


def _check_only_arguments_packed(message: Json) -> None:
    params = message.get("params")
    if isinstance(params, dict) and isinstance(params.get("arguments"), dict):
        message = message | {"params": params | {"arguments": None}}
    if is_packed(message):
        raise invalid("This message is too large. Only the values of a tool's arguments may be.", "too_many_names")


class InProgress:
    """This process's requests, by what a `notifications/cancelled` knows them by."""

    def __init__(self) -> None:
        self._contexts: dict[Hashable, list[RequestContext]] = {}

    @contextmanager
    def handling(self, scope: Scope, context: RequestContext, message: Message) -> Iterator[None]:
        """Keeps a request open to cancellation during the block, or acts on a cancellation."""
        client = context.principal.id, scope["path"], header(scope, SESSION_HEADER.encode())
        if message.request_id is None:
            named = self._contexts.get((client, message.cancelled_id), [])
            # Clients that share a key and send no session may use the same ids.
            if len(named) == 1:
                named[0].leave()
            yield
            return
        contexts = self._contexts.setdefault((client, message.id), [])
        contexts.append(context)
        try:
            yield
        finally:
            contexts.remove(context)
            if not contexts:
                del self._contexts[client, message.id]
