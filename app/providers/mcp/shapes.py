"""An MCP server's tools and results in our terms. A child process may run it, so it does not import the SDK."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from app.runtime.registry.reading import Declared
from app.upstream.messages import Blocks
from ingest.common.values import json_size, mapping

MEDIA_BYTES = 4 * 1024 * 1024
MOST_BLOCKS = 200
QUOTED_LENGTH = 2000
HEADER_MARK = b'"x-mcp-header"'


class _Block(Struct):
    type: str
    text: str = ""
    data: Raw = Raw()


class Outcome(Struct):
    json: bytes
    """What callers of the tree get."""
    blocks: Blocks
    opening: str
    """How its text begins."""


def as_declared(tool: dict[str, Any]) -> Declared:
    hints, schema, output = mapping(tool.get("annotations")), tool.get("inputSchema"), tool.get("outputSchema")
    effect = "read" if hints.get("readOnlyHint") is True else "destructive" if hints.get("destructiveHint") else "write"
    text = tool.get("description") or tool.get("title") or hints.get("title")
    declared = Declared(tool.get("name"), text, effect, schema, output)
    # Python's SDKs wrap a function's text like this, since a structured result once had to be an object.
    fields = mapping(mapping(output).get("properties"))
    if fields.keys() == {"result"} and mapping(fields["result"]).get("type") == "string":
        declared.output, declared.facts["wrapsText"] = {"type": "string"}, True
    if HEADER_MARK in msgspec.json.encode(schema):
        declared.facts["mirrored"] = schema
    return declared


def read_outcome(content: bytes, structured: bytes | None, wraps_text: bool, inline_bytes: int) -> Outcome:
    """Gives the tree the structured result, else the text, else the blocks. Beside an image, it gives both."""
    whole = msgspec.json.decode(content, type=list[Raw])
    blocks = [msgspec.json.decode(each, type=_Block) for each in whole]
    text = "".join(block.text for block in blocks if block.type == "text")
    if any(block.type != "text" for block in blocks):
        json = b'{"content":%b,"structuredContent":%b}' % (content, structured) if structured else content
    elif structured and not (wraps_text and msgspec.json.decode(structured) == {"result": text}):
        json = structured
    else:
        json = msgspec.json.encode(text) if blocks else content
    media = [each for each, block in zip(whole, blocks, strict=True) if block.type in ("image", "audio")]
    media_bytes = sum(len(block.data) for block in blocks if block.type in ("image", "audio"))
    has_room = media_bytes <= MEDIA_BYTES and len(blocks) <= MOST_BLOCKS
    if has_room and max(len(content) - media_bytes, len(structured or b"")) <= inline_bytes:
        kept = Blocks(msgspec.json.encode(media), content, structured)
    else:
        kept = Blocks(msgspec.json.encode(media if has_room and json_size(media) <= 2 * MEDIA_BYTES else []))
    return Outcome(json, kept, text[:QUOTED_LENGTH])
