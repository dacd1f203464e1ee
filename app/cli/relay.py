"""MCP from standard input to a service's `~mcp`.

That endpoint is stateless, so each message is one POST. Passing them on as bytes keeps the SDK, and the second that it
takes to import, out of every client's start.
"""

import sys
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Lock
from typing import Any

import msgspec
from msgspec import Raw, Struct

from app.cli.client import JSON, Client, ForeignReply
from app.cli.failures import if_not_found
from app.core.errors import BridgeError

CALLS_AT_ONCE = 32
PARSE_ERROR, INVALID_REQUEST, INTERNAL_ERROR = -32700, -32600, -32603


class Meta(Struct):
    version: str | None = msgspec.field(default=None, name="io.modelcontextprotocol/protocolVersion")


class Params(Struct):
    name: str | None = None
    uri: str | None = None
    meta: Meta | None = msgspec.field(default=None, name="_meta")


class Message(Struct):
    """What of a client's message goes into headers."""

    id: int | str | None = None
    method: str | None = None
    params: Params | None = None


class Answer(Struct):
    jsonrpc: str
    result: Raw = Raw()
    error: Raw = Raw()


def relay(client: Client, path: str, tools: str) -> None:
    """Returns when standard input has closed and every request is answered."""
    # A wrong address, key or path is reported at the start, where a client shows it.
    with if_not_found(f"There is nothing at --path {path} for this key. See what there is with `specbridge ls`."):
        client.get(f"{path}/~help")
    link = Link(client, f"{path}/~mcp", tools)
    with ThreadPoolExecutor(CALLS_AT_ONCE) as pool:
        for line in sys.stdin.buffer:
            if line.strip():
                pool.submit(link.answer, line)


class Link:
    def __init__(self, client: Client, route: str, tools: str) -> None:
        self._client = client
        self._route = route
        self._query = {"tools": tools}
        self._agreed_version: str | None = None
        self._writing = Lock()

    def answer(self, line: bytes) -> None:
        try:
            message = msgspec.json.decode(line, type=Message)
        except msgspec.ValidationError as error:
            return self._write(_error(None, INVALID_REQUEST, f"Not a JSON-RPC request: {error}."))
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            return self._write(_error(None, PARSE_ERROR, f"Not JSON: {error}."))
        # A stateless server has nothing to apply a notification to.
        if message.id is None or message.method is None:
            return None
        try:
            answer = self._ask(message, line)
        except BridgeError as error:
            return self._write(_error(message.id, INTERNAL_ERROR, str(error)))
        if message.method == "initialize" and answer.result:
            self._agreed_version = msgspec.json.decode(answer.result).get("protocolVersion")
        return self._write(
            {"id": message.id, **({"error": answer.error} if answer.error else {"result": answer.result})}
        )

    def _ask(self, message: Message, line: bytes) -> Answer:
        failure = None
        try:
            with self._client.open("POST", self._route, line, self._query, self._headers(message)) as response:
                content = b"".join(self._client.chunks(response))
        except ForeignReply as reply:
            # Some JSON-RPC errors come with an HTTP status of their own.
            failure, content = reply, reply.content
        try:
            return msgspec.json.decode(content, type=Answer)
        except (msgspec.DecodeError, UnicodeError):
            raise failure or BridgeError("unavailable", f"{self._client.url} does not answer in MCP.") from None

    def _headers(self, message: Message) -> dict[str, str]:
        params = message.params or Params()
        mirrored = {
            "MCP-Protocol-Version": (params.meta and params.meta.version) or self._agreed_version,
            "Mcp-Method": message.method,
            "Mcp-Name": params.name or params.uri,
        }
        return {"Accept": f"{JSON}, text/event-stream"} | {name: _safe(text) for name, text in mirrored.items() if text}

    def _write(self, answer: dict[str, Any]) -> None:
        line = msgspec.json.format(msgspec.json.encode({"jsonrpc": "2.0", **answer}), indent=-1)
        with self._writing, suppress(BrokenPipeError):
            sys.stdout.buffer.write(line + b"\n")
            sys.stdout.buffer.flush()


def _error(request_id: int | str | None, code: int, message: str) -> dict[str, Any]:
    return {"id": request_id, "error": {"code": code, "message": message}}


def _safe(text: str) -> str:
    """MCP's spelling for what a header cannot carry as it is."""
    is_plain = text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?")
    return text if is_plain else f"=?base64?{b64encode(text.encode()).decode()}?="
