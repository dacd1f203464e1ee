"""Another gateway's tools in our terms. A child process runs it, so it imports no more than that takes."""

from contextlib import suppress
from typing import Any

import msgspec

from app.core.paging import Pagination
from app.runtime.registry.reading import Declared, as_htbp, read_detail


def as_declared(tool: dict[str, Any]) -> Declared:
    declared = as_htbp(tool)
    declared.node = tool["node"]
    return declared


def read_tool(content: bytes) -> bytes:
    """Turns a tool's help into its `ToolDetail`."""
    tool = msgspec.json.decode(content)
    detail = read_detail(as_htbp(tool), [])
    with suppress(msgspec.ValidationError):
        detail.pagination = msgspec.convert(tool.get("pagination"), Pagination | None)
    return msgspec.json.encode(detail)
