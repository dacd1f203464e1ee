"""`~tree`: the nodes below a node, within a depth and a size."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from app.core.devices import Presence
from app.core.errors import BridgeError
from app.core.principal import Principal
from app.core.wire import Output
from app.runtime.mounts import Mounts
from app.runtime.places import Node
from app.tree.text import one_line

DEFAULT_DEPTH = 2
MAX_DEPTH = 8
MAX_NODES = 500
# What mounted trees have not said by then is marked as truncated.
OTHERS_SECONDS = 3
AT_ONCE = 32


class Branch(Output):
    path: str
    kind: str
    description: str
    presence: Presence | None = None
    children: "list[Branch]" = []
    truncated: bool = False


def depth_from(text: str) -> int:
    try:
        depth = int(text)
    except ValueError:
        return DEFAULT_DEPTH
    return min(depth, MAX_DEPTH) if depth >= 1 else DEFAULT_DEPTH


async def branch_of(mounts: Mounts, principal: Principal, top: Node, depth: int) -> Branch:
    """Lists the nodes below one breadth first, so that when room runs out it is the deepest nodes that are left out."""
    root = Branch(top.path, top.kind, top.description, top.presence)
    room = MAX_NODES - 1
    level, deadline = [(top, root)], asyncio.get_running_loop().time() + OTHERS_SECONDS
    asking = asyncio.Semaphore(AT_ONCE)

    async def children(node: Node) -> list[Node] | None:
        """Lists a node's children. None for a mounted tree that fails or is slow, unless it was asked for."""
        if node is top or not _is_far(mounts, node):
            return await mounts.children(principal, node)
        with suppress(BridgeError, TimeoutError):
            async with asyncio.timeout_at(deadline), asking:
                return await mounts.children(principal, node)
        return None

    for _ in range(depth):
        # Those of other trees are asked for together, so that a slow one does not use up the time of the next.
        ahead = {
            node.path: asyncio.ensure_future(children(node)) for node, _ in level if _is_far(mounts, node) and room
        }
        following = []
        try:
            for node, branch in level:
                below = await (ahead.get(node.path) or children(node)) if room else None
                branch.truncated = await mounts.has_children(principal, node) if below is None else len(below) > room
                for child in (below or [])[:room]:
                    branch.children.append(Branch(child.path, child.kind, child.description, child.presence))
                    following.append((child, branch.children[-1]))
                room -= len(branch.children)
        finally:
            for each in ahead.values():
                each.cancel()
        level = following
    for node, branch in level:
        branch.truncated = await mounts.has_children(principal, node)
    return root


def _is_far(mounts: Mounts, node: Node) -> bool:
    provider = mounts.provider_over(node)
    return bool(provider and provider.is_another_tree)


def as_lines(branch: Branch, level: int = 0) -> Iterator[str]:
    more = " …" if branch.truncated else ""
    state = f" ({branch.presence.state})" if branch.presence else ""
    yield f"{'  ' * level}{branch.path or '/'} [{branch.kind}] {one_line(branch.description)}{state}{more}"
    for child in branch.children:
        yield from as_lines(child, level + 1)
