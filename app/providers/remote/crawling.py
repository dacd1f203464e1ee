"""Walks another gateway's tree, so that its tools can be searched by meaning and offered over MCP."""

import asyncio
from typing import Any

import msgspec

from app.core.errors import BridgeError
from app.core.mount_records import SEGMENT
from app.core.rules import MAX_DEPTH
from app.providers.remote.gateway import Gateway
from app.providers.remote.pages import Page
from app.providers.remote.shapes import as_declared
from app.runtime.registry.reading import SEARCHED_LENGTH, Declarations

AT_ONCE = 4
MOST_NODES = 2000
# Its own tools would only stand beside ours, and the trees that it mounts may hold this one.
SKIPPED_KINDS = ("builtin", "remote")


async def crawl(gateway: Gateway, mount: str, most: int) -> Declarations:
    """Lists the gateway's tools, breadth first. A node that cannot be read costs only itself."""
    tools: list[dict[str, Any]] = []
    warnings: list[str] = []

    async def read(rest: str) -> Page | None:
        try:
            return await gateway.fetch(rest)
        except BridgeError as error:
            # One of its own mounts may be down. If the gateway itself is, the last good list is better than a part.
            if "origin" in error.body.details and "mount" not in error.body.details:
                raise
            warnings.append(f"/{mount}/{rest} could not be read. {error}"[:300])
            return None

    pages, waiting, count = [await gateway.fetch("")], list[str](), 1
    while True:
        for page in pages:
            node = f"{mount}/{page.node.path}".rstrip("/")
            tools += [
                {"node": node, "name": each.name, "description": each.h[:SEARCHED_LENGTH], "effect": each.effect}
                for each in page.cmds
                # A stored name that had to be changed would not be the one that it answers to.
                if not page.is_of_tool and SEGMENT.fullmatch(each.name)
            ]
            if node.count("/") + 3 <= MAX_DEPTH:
                waiting += [child.path for child in page.children if child.kind not in SKIPPED_KINDS]
        if not waiting or len(tools) > most or count >= MOST_NODES:
            break
        some, waiting, count = waiting[:AT_ONCE], waiting[AT_ONCE:MOST_NODES], count + AT_ONCE
        results = await asyncio.gather(*map(read, some), return_exceptions=True)
        for failed in results:
            if isinstance(failed, BaseException):
                raise failed
        pages = [page for page in results if isinstance(page, Page)]
    if waiting and len(tools) <= most:
        warnings.append(f"Only its first {MOST_NODES} nodes are in the catalog's search.")
    return Declarations([msgspec.json.encode(tools[: most + 1])], as_declared, sorted(warnings))
