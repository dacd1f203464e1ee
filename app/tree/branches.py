"""`~tree`: the nodes below a node, within a depth and a size."""

from collections import deque
from collections.abc import Iterator

from app.core.principal import Principal
from app.core.wire import Output
from app.runtime.mounts import Mounts
from app.runtime.places import Node
from app.tree.text import one_line

DEFAULT_DEPTH = 2
MAX_DEPTH = 8
MAX_NODES = 500


class Branch(Output):
    path: str
    kind: str
    description: str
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
    root = Branch(top.path, top.kind, top.description)
    room = MAX_NODES - 1
    waiting = deque([(top, root, depth)])
    while waiting:
        node, branch, levels = waiting.popleft()
        if levels and room:
            below = await mounts.children(principal, node)
            branch.truncated = len(below) > room
            for child in below[:room]:
                branch.children.append(Branch(child.path, child.kind, child.description))
                waiting.append((child, branch.children[-1], levels - 1))
            room -= len(branch.children)
        else:
            branch.truncated = await mounts.has_children(principal, node)
    return root


def as_lines(branch: Branch, level: int = 0) -> Iterator[str]:
    more = " …" if branch.truncated else ""
    yield f"{'  ' * level}{branch.path or '/'} [{branch.kind}] {one_line(branch.description)}{more}"
    for child in branch.children:
        yield from as_lines(child, level + 1)
