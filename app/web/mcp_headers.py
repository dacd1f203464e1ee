"""What Streamable HTTP asks of a request's method and headers, and the status that each refusal has."""

import re
from base64 import b64decode
from contextlib import suppress

from app.mcp import messages
from app.mcp.messages import HANDSHAKE_VERSIONS, HEADER_MISMATCH, INVALID_PARAMS, Message, Params, ProtocolError
from app.runtime.authentication import AsgiScope, header

VERSION, METHOD, NAME = MIRRORS = (b"mcp-protocol-version", b"mcp-method", b"mcp-name")
ACCEPTS_JSON = re.compile(r"(^|,)\s*(application/json|application/\*|\*/\*)\s*(;|,|$)", re.IGNORECASE)
ENCODED = re.compile(r"=\?base64\?(.*)\?=")


def refusal_of(scope: AsgiScope) -> tuple[int, str] | None:
    """Gives the status and the reason, if a request cannot hold an MCP message whatever its body."""
    if scope["method"] != "POST":
        return 405, "This server keeps no session and opens no stream. POST each message."
    if not header(scope, b"content-type").lower().startswith("application/json"):
        return 400, "Content-Type must be application/json."
    if not ACCEPTS_JSON.search(header(scope, b"accept")):
        return 406, "Accept must include application/json."
    return None


def is_modern(scope: AsgiScope) -> bool:
    """A version that is unknown counts as modern, since only that protocol can say which ones there are."""
    return header(scope, VERSION) not in ("", *HANDSHAKE_VERSIONS)


def check_modern(scope: AsgiScope, message: Message) -> None:
    """A proxy may decide by the headers, so they must say what the message does."""
    version = header(scope, VERSION)
    if message.method is None or message.id is None:
        raise ProtocolError(messages.INVALID_REQUEST, "Send one request or one notification.")
    if message.request_id is not None:
        names = [name for name, _ in scope["headers"] if name in MIRRORS]
        if len(names) > len(set(names)):
            raise ProtocolError(HEADER_MISMATCH, "An MCP header is given twice.")
        meta = message.params_as(Params).meta
        if meta is None or meta.version is None or meta.capabilities is None:
            needed = f"`{messages.META}protocolVersion` and `{messages.META}clientCapabilities`"
            raise ProtocolError(INVALID_PARAMS, f"`params._meta` needs {needed}.")
        tool = (message.params or {}).get("name") if message.method == "tools/call" else None
        for name, said in ((VERSION, meta.version), (METHOD, message.method), (NAME, tool)):
            given = _decoded(header(scope, name)) if name == NAME else header(scope, name)
            if said is not None and given != said:
                raise ProtocolError(HEADER_MISMATCH, f"The header {name.decode()} does not match the message.")
    messages.check_version(version)


def _decoded(value: str) -> str | None:
    """Text that a header cannot carry comes as Base64."""
    if not (encoded := ENCODED.fullmatch(value)):
        return value
    with suppress(ValueError):
        return b64decode(encoded[1], validate=True).decode()
    return None
