"""Passes MCP from standard input to a service's `~mcp`, and the answers back.

That endpoint is stateless, so each request is one POST. The MCP SDK's transports would do the same, but importing them
makes a client wait several times as long for its first answer.
"""

import socket
import sys
from base64 import b64encode
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPResponse
from threading import Lock

import msgspec
from msgspec import Raw, Struct

from app.cli.client import JSON, Client, ForeignReply, Query
from app.cli.failures import if_not_found
from app.core.errors import BridgeError
from app.mcp.messages import INTERNAL_ERROR, INVALID_REQUEST, PARSE_ERROR, WITH_BATCHES, Id, Json, ProtocolError

CALLS_AT_ONCE = 32


class Meta(Struct):
    version: str | None = msgspec.field(default=None, name="io.modelcontextprotocol/protocolVersion")


class Params(Struct, rename="camel"):
    name: str | None = None
    uri: str | None = None
    request_id: Id | None = None
    meta: Meta | None = msgspec.field(default=None, name="_meta")


class Message(Struct):
    """The parts of a client's message that the relay reads."""

    id: Id | None = None
    method: str | None = None
    params: Params | None = None


class Answer(Struct):
    jsonrpc: str
    result: Raw = Raw()
    error: Raw = Raw()


def relay(client: Client, path: str, query: Query) -> None:
    """Returns when standard input has closed and every request is answered or cancelled."""
    # A wrong address, key or path is reported at the start, where a client shows it.
    with if_not_found(f"There is nothing at --path {path} for this key. See what there is with `specbridge ls`."):
        client.get(f"{path}/~help")
    with ThreadPoolExecutor(CALLS_AT_ONCE) as pool:
        link = Link(client, f"{path}/~mcp", query, pool)
        for line in sys.stdin.buffer:
            if line.strip():
                link.receive(line)


class Call:
    """A request that awaits its answer. A stateless service learns of a cancellation by the connection closing."""

    def __init__(self) -> None:
        self.is_cancelled = False
        self._connection: socket.socket | None = None

    def connected(self, connection: socket.socket) -> None:
        self._connection = connection
        if self.is_cancelled:
            self.cancel()

    def cancel(self) -> None:
        self.is_cancelled = True
        if self._connection:
            # Unlike `close`, this wakes the thread that waits on the connection.
            with suppress(OSError):
                self._connection.shutdown(socket.SHUT_RDWR)


class Link:
    """One client's session with the service."""

    def __init__(self, client: Client, route: str, query: Query, pool: ThreadPoolExecutor) -> None:
        self._client = client
        self._route = route
        self._query = query
        self._pool = pool
        self._calls: dict[Id, Call] = {}
        self._agreed_version: str | None = None
        self._session: str | None = None
        """The service keeps nothing, so this id is how it knows that the client can open links."""
        self._writing = Lock()

    def receive(self, line: bytes) -> None:
        """Takes a line from the client. It never waits, so a cancellation is read even while every thread is busy."""
        try:
            content = msgspec.json.decode(line, type=Raw)
            members = msgspec.json.decode(content, type=list[Raw]) if line.lstrip().startswith(b"[") else None
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            self._write(ProtocolError(PARSE_ERROR, f"Not JSON: {error}.").answer())
            return
        if members is None:
            self._start(content).add_done_callback(lambda answer: self._write(answer.result()))
        elif members and self._agreed_version in (None, WITH_BATCHES):
            # Each member has a connection of its own, so that one can be cancelled without the others.
            self._write_together([self._start(member) for member in members])
        else:
            rule = f"A batch needs at least one message, and protocol version {WITH_BATCHES}."
            self._write(ProtocolError(INVALID_REQUEST, rule).answer())

    def _start(self, content: Raw) -> Future[Json | None]:
        """Acts on one message. The result is its answer, or None if it gets none."""
        try:
            message = msgspec.json.decode(content, type=Message)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            return _ready(ProtocolError(INVALID_REQUEST, f"Not a JSON-RPC request: {error}.").answer())
        if message.id is not None and message.method is not None:
            call = self._calls[message.id] = Call()
            return self._pool.submit(self._answer, message.id, message, bytes(content), call)
        # Other notifications are dropped: a stateless service has nothing to apply them to.
        named = message.params.request_id if message.params and message.method == "notifications/cancelled" else None
        if named is not None and (cancelled := self._calls.get(named)):
            cancelled.cancel()
        return _ready(None)

    def _answer(self, request_id: Id, message: Message, content: bytes, call: Call) -> Json | None:
        try:
            answer = self._ask(message, content, call)
        except BridgeError as error:
            return None if call.is_cancelled else ProtocolError(INTERNAL_ERROR, str(error)).answer(request_id)
        finally:
            self._calls.pop(request_id, None)
        if message.method == "initialize" and answer.result:
            self._agreed_version = msgspec.json.decode(answer.result).get("protocolVersion")
        outcome = {"error": answer.error} if answer.error else {"result": answer.result}
        return None if call.is_cancelled else {"jsonrpc": "2.0", "id": request_id, **outcome}

    def _ask(self, message: Message, content: bytes, call: Call) -> Answer:
        failure, headers = None, self._headers(message)
        try:
            with self._client.open("POST", self._route, content, self._query, headers, call.connected) as response:
                self._session = response.getheader("Mcp-Session-Id", self._session)
                is_stream = "event-stream" in response.getheader("Content-Type", "")
                answer = self._after_progress(response) if is_stream else b"".join(self._client.chunks(response))
        except ForeignReply as reply:
            # Some JSON-RPC errors come with an HTTP status of their own.
            failure, answer = reply, reply.content
        try:
            return msgspec.json.decode(answer, type=Answer)
        except (msgspec.DecodeError, UnicodeError):
            raise failure or BridgeError("unavailable", f"{self._client.url} does not answer in MCP.") from None

    def _after_progress(self, response: HTTPResponse) -> bytes:
        """Passes notifications on as they come, and returns the answer that follows them."""
        for _, data in self._client.events(response):
            if not msgspec.json.decode(data, type=Message).method:
                return data
            self._write(msgspec.json.decode(data))
        return b""

    def _headers(self, message: Message) -> dict[str, str]:
        params = message.params or Params()
        mirrored = {
            "MCP-Protocol-Version": (params.meta and params.meta.version) or self._agreed_version,
            "Mcp-Session-Id": self._session,
            "Mcp-Method": message.method,
            "Mcp-Name": params.name or params.uri,
        }
        encoded = {name: _header_value(text) for name, text in mirrored.items() if text}
        return {"Accept": f"{JSON}, text/event-stream"} | encoded

    def _write_together(self, answers: list[Future[Json | None]]) -> None:
        """Writes a batch's answers as one array, once the last has come."""
        waiting, counting = set(answers), Lock()

        def arrived(answer: Future[Json | None]) -> None:
            with counting:
                waiting.remove(answer)
                if not waiting:
                    self._write([result for each in answers if (result := each.result())])

        for answer in answers:
            answer.add_done_callback(arrived)

    def _write(self, answer: Json | list[Json] | None) -> None:
        if answer:
            line = msgspec.json.format(msgspec.json.encode(answer), indent=-1)
            with self._writing, suppress(BrokenPipeError):
                sys.stdout.buffer.write(line + b"\n")
                sys.stdout.buffer.flush()


def _ready(answer: Json | None) -> Future[Json | None]:
    future: Future[Json | None] = Future()
    future.set_result(answer)
    return future


def _header_value(text: str) -> str:
    """Encodes text that a header cannot carry as it is, in the way that MCP prescribes."""
    is_plain = text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?")
    return text if is_plain else f"=?base64?{b64encode(text.encode()).decode()}?="
