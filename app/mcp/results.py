"""A call's result or failure, as MCP content."""

from collections.abc import Collection
from typing import Any

import msgspec
from mcp import types
from pydantic import TypeAdapter

from app.core.errors import BridgeError
from app.core.wire import nests_deeper
from app.replies.outline import OutlineResult
from app.runtime.shaping import Invocation, Result, ToolFailure
from app.scripts.running import Ran
from app.upstream.messages import Blocks, Reply

# The SDK's client reads no message that is nested more than 200 deep.
STRUCTURED_NESTING = 190
MEDIA_BYTES = 3 * 1024 * 1024
# Model APIs refuse a whole conversation that holds an image of any other type.
IMAGE_TYPES = {"image/jpg": "image/jpeg"} | {
    f"image/{name}": f"image/{name}" for name in ("png", "jpeg", "gif", "webp")
}
FIRST_VERSION_WITH_AUDIO = "2025-03-26"
FIRST_VERSIONS = {"audio": FIRST_VERSION_WITH_AUDIO, "resource_link": "2025-06-18"}
QUOTED_BYTES = 4000

_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)


def success(result: Result, offered: Collection[str], version: str) -> types.CallToolResult:
    """`offered` holds the names of the catalog tools that the client was given."""
    value = result.value
    if isinstance(value, Blocks):
        return _as_given(value, version, is_error=False)
    if isinstance(value, Invocation | OutlineResult | Ran) and value.outline:
        value.outline.keep_hints_for(offered)
    answer = _as_json(value, is_error=False)
    if result.reply and (media := _media(result.reply, version)):
        answer.content.append(media)
    if result.reply and result.reply.blocks:
        answer.content += _blocks(result.reply.blocks.media, version)
    return answer


def failure(error: BridgeError, version: str) -> types.CallToolResult:
    answer = _as_json(error.without_headers(), is_error=True)
    if isinstance(error, ToolFailure) and error.blocks and error.blocks.content not in (None, b"[]"):
        given = _as_given(error.blocks, version, is_error=True)
        given.structured_content = given.structured_content or answer.structured_content
        return given
    return answer


def _as_given(blocks: Blocks, version: str, *, is_error: bool) -> types.CallToolResult:
    """Passes on the result of a mounted MCP server's tool."""
    structured = _structured(blocks.structured) if blocks.structured and blocks.structured.startswith(b"{") else None
    content = _blocks(blocks.content or b"[]", version)
    if blocks.structured and not content:
        content = [types.TextContent(text=blocks.structured.decode())]
    return types.CallToolResult(content=content, structured_content=structured, is_error=is_error)


def _blocks(content: bytes, version: str) -> list[types.ContentBlock]:
    """A block that is malformed, or newer than the client's protocol, becomes its JSON as text."""
    found: list[types.ContentBlock] = []
    for raw in msgspec.json.decode(content, type=list[msgspec.Raw]):
        try:
            block = _BLOCK.validate_json(bytes(raw), by_name=False)
        except ValueError:
            block = None
        is_known = block is not None and version >= FIRST_VERSIONS.get(block.type, "")
        found.append(
            block if block and is_known else types.TextContent(text=bytes(raw)[:QUOTED_BYTES].decode(errors="ignore"))
        )
    return found


def _media(reply: Reply, version: str) -> types.ImageContent | types.AudioContent | None:
    kind = reply.binary_type or ""
    is_audio = kind.startswith("audio/") and version >= FIRST_VERSION_WITH_AUDIO
    if not (200 <= reply.status < 300 and (is_audio or kind in IMAGE_TYPES)) or len(reply.json) > 2 * MEDIA_BYTES:
        return None
    if not 0 < len(data := reply.base64) <= MEDIA_BYTES // 3 * 4:
        return None
    if is_audio:
        return types.AudioContent(data=data, mime_type=kind)
    return types.ImageContent(data=data, mime_type=IMAGE_TYPES[kind])


def _as_json(value: Any, *, is_error: bool) -> types.CallToolResult:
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
