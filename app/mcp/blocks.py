"""Checks the content blocks of a mounted MCP server, since one bad block makes a client refuse the whole result."""

import msgspec
from mcp import types
from pydantic import TypeAdapter

from app.mcp.messages import Json

FIRST_VERSIONS = {"audio": "2025-03-26", "resource_link": "2025-06-18"}
QUOTED_BYTES = 4000

_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)


def checked(content: bytes, version: str) -> list[Json]:
    """A block that is malformed, or newer than the client's protocol, becomes its JSON as text."""
    return [_block(bytes(raw), version) for raw in msgspec.json.decode(content, type=list[msgspec.Raw])]


def _block(raw: bytes, version: str) -> Json:
    try:
        block = _BLOCK.validate_json(raw, by_name=False)
    except ValueError:
        block = None
    if block and version >= FIRST_VERSIONS.get(block.type, ""):
        return block.model_dump(mode="json", by_alias=True, exclude_none=True)
    return {"type": "text", "text": raw[:QUOTED_BYTES].decode(errors="ignore")}
