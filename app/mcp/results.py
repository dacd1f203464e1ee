"""A call's result or failure, as MCP content."""

from collections.abc import Callable, Collection
from typing import Any

import msgspec

from app.core.errors import BridgeError
from app.core.wire import nests_deeper
from app.mcp.messages import Json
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


def success(result: Result, offered: Callable[[], Collection[str]], version: str) -> Json:
    """`offered` gives the names of the catalog tools that the client has."""
    value = result.value
    if isinstance(value, Blocks):
        return _as_given(value, version, is_error=False)
    if isinstance(value, Invocation | OutlineResult | Ran) and value.outline:
        value.outline.keep_hints_for(offered())
    answer = _as_json(value, is_error=False)
    if result.reply and (media := _media(result.reply, version)):
        answer["content"].append(media)
    if result.reply and result.reply.blocks:
        answer["content"] += _blocks(result.reply.blocks.media, version)
    return answer


def failure(error: BridgeError, version: str) -> Json:
    answer = _as_json(error.without_headers(), is_error=True)
    if isinstance(error, ToolFailure) and error.blocks and error.blocks.content not in (None, b"[]"):
        return answer | _as_given(error.blocks, version, is_error=True)
    return answer


def _as_given(blocks: Blocks, version: str, *, is_error: bool) -> Json:
    """Passes on the result of a mounted MCP server's tool."""
    content = _blocks(blocks.content or b"[]", version)
    if blocks.structured and not content:
        content = [{"type": "text", "text": blocks.structured.decode()}]
    return {"content": content, **_structured(blocks.structured or b""), "isError": is_error}


def _blocks(content: bytes, version: str) -> list[Json]:
    # It needs the SDK, which only a service with a mounted MCP server has loaded.
    from app.mcp.blocks import checked

    return checked(content, version)


def _media(reply: Reply, version: str) -> Json | None:
    kind = reply.binary_type or ""
    is_audio = kind.startswith("audio/") and version >= FIRST_VERSION_WITH_AUDIO
    if not (200 <= reply.status < 300 and (is_audio or kind in IMAGE_TYPES)) or len(reply.json) > 2 * MEDIA_BYTES:
        return None
    if not 0 < len(data := reply.base64) <= MEDIA_BYTES // 3 * 4:
        return None
    return {"type": "audio" if is_audio else "image", "data": data, "mimeType": IMAGE_TYPES.get(kind, kind)}


def _as_json(value: Any, *, is_error: bool) -> Json:
    # An upstream's JSON may be indented, which a model would pay for.
    text = msgspec.json.format(msgspec.json.encode(value), indent=-1)
    return {"content": [{"type": "text", "text": text.decode()}], **_structured(text), "isError": is_error}


def _structured(text: bytes) -> Json:
    """Leaves out JSON that clients cannot read. The call was made, and the text still holds its whole result."""
    try:
        value = msgspec.json.decode(text) if text.startswith(b"{") else None
    except msgspec.ValidationError:
        return {}
    is_deep = text.count(b"{") + text.count(b"[") > STRUCTURED_NESTING and nests_deeper(value or {}, STRUCTURED_NESTING)
    return {} if value is None or is_deep else {"structuredContent": value}
