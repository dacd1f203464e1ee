"""MCP's messages, as far as a server of tools reads and writes them.

The SDK's models would do, but importing them takes as long as the rest of a start. Tests compare the two.
"""

import json
from contextlib import suppress
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import UNSET, Struct, UnsetType, field

from app.core.wire import in_words

MODERN = "2026-07-28"
WITH_BATCHES = "2025-03-26"
# A client of one of these begins with `initialize`. A modern one names its version in every request.
HANDSHAKE_VERSIONS = ("2024-11-05", WITH_BATCHES, "2025-06-18", "2025-11-25")
META = "io.modelcontextprotocol/"

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603
HEADER_MISMATCH, UNSUPPORTED_VERSION, URL_ELICITATION_REQUIRED = -32020, -32022, -32042

Id = int | str
Json = dict[str, Any]

# A number out of range becomes infinity, so that the call that holds it can be refused like any other mistake.
_decoder = msgspec.json.Decoder(float_hook=float)


class ProtocolError(Exception):
    """A JSON-RPC error. `request_id` is for one that keeps a message from being read."""

    def __init__(self, code: int, message: str, data: Any = None, request_id: Id | None = None) -> None:
        super().__init__(message)
        self.code, self.data, self.request_id = code, data, request_id

    def answer(self, request_id: Id | None = None) -> Json:
        error = {"code": self.code, "message": str(self)} | ({} if self.data is None else {"data": self.data})
        return {"jsonrpc": "2.0", "id": self.request_id if request_id is None else request_id, "error": error}


class Elicitation(Struct):
    url: Json | None = None


class Capabilities(Struct):
    elicitation: Elicitation | None = None

    @property
    def opens_links(self) -> bool:
        return self.elicitation is not None and self.elicitation.url is not None


class ClientInfo(Struct):
    name: str
    version: str


class Meta(Struct):
    traceparent: Any = None
    tracestate: Any = None
    version: str | None = field(default=None, name=f"{META}protocolVersion")
    capabilities: Capabilities | None = field(default=None, name=f"{META}clientCapabilities")


class Params(Struct, rename="camel", kw_only=True):
    meta: Meta | None = field(default=None, name="_meta")


Shape = TypeVar("Shape", bound=Params)


class Hello(Params):
    protocol_version: str
    capabilities: Capabilities
    client_info: ClientInfo


class Listing(Params):
    cursor: str | None = None


class ToolCall(Params):
    name: str
    arguments: Json | None = None
    request_state: str | None = None
    input_responses: dict[str, Json] | None = None


class Message(Struct):
    """A request, a notification, or a client's answer to a request, which this server never makes."""

    jsonrpc: Literal["2.0"]
    method: str | None = None
    id: Id | UnsetType | None = UNSET
    params: Json | None = None
    result: Json | None = None
    error: Json | None = None

    @property
    def request_id(self) -> Id | None:
        """None for a message that gets no answer."""
        return None if self.method is None or self.id is UNSET else self.id

    @property
    def cancelled_id(self) -> Id | None:
        named = (self.params or {}).get("requestId") if self.method == "notifications/cancelled" else None
        return named if isinstance(named, int | str) else None

    @property
    def progress_token(self) -> Id | None:
        meta = (self.params or {}).get("_meta")
        token = meta.get("progressToken") if isinstance(meta, dict) else None
        return token if isinstance(token, int | str) else None

    def params_as(self, shape: type[Shape]) -> Shape:
        try:
            return msgspec.convert(self.params or {}, shape)
        except msgspec.ValidationError as error:
            raise ProtocolError(INVALID_PARAMS, f"Invalid params: {in_words(error)}") from None


def decode(content: bytes) -> Any:
    try:
        return _decoder.decode(content)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        # A client would wait for ever on an answer without its id, and Python's own parser also takes NaN.
        lenient = None
        with suppress(ValueError, RecursionError):
            lenient = json.loads(content.decode("utf-8-sig", "replace"))
        raise ProtocolError(PARSE_ERROR, f"Not JSON: {error}.", request_id=_id_in(lenient)) from None


def message_of(value: Any) -> Message:
    try:
        message = msgspec.convert(value, Message)
    except msgspec.ValidationError as error:
        problem = in_words(error)
    else:
        if message.method is None and (message.id is UNSET or message.result is message.error is None):
            problem = "It has no `method`."
        elif message.id is None and message.method and not message.method.startswith("notifications/"):
            problem = "Its `id` is null."
        else:
            return message
    raise ProtocolError(INVALID_REQUEST, f"Not a JSON-RPC message. {problem}", request_id=_id_in(value))


def check_version(version: str) -> None:
    """Refuses a modern client's version, unless it is ours."""
    if version != MODERN:
        supported = {"supported": [MODERN], "requested": version}
        raise ProtocolError(UNSUPPORTED_VERSION, "Unsupported protocol version", supported)


def progress(token: Id, seconds: float, news: str) -> Json:
    params = {"progressToken": token, "progress": seconds, "message": news}
    return {"jsonrpc": "2.0", "method": "notifications/progress", "params": params}


def _id_in(value: Any) -> Id | None:
    found = value.get("id") if isinstance(value, dict) and "method" in value else None
    return found if type(found) is int or (isinstance(found, str) and found.isprintable()) else None
