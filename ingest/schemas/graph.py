"""Cycles among named schemas."""

from collections.abc import Iterable, Iterator, Mapping


def components(edges: Mapping[str, Iterable[str]]) -> Iterator[list[str]]:
    """Strongly connected components, each after all that it reaches (Tarjan's algorithm, without recursion)."""
    order: dict[str, int] = {}
    low: dict[str, int] = {}
    open_nodes: list[str] = []
    for start in edges:
        if start in order:
            continue
        order[start] = low[start] = len(order)
        trail = [(start, iter(edges[start]), len(open_nodes))]
        open_nodes.append(start)
        while trail:
            node, targets, position = trail[-1]
            for target in targets:
                if target not in order:
                    order[target] = low[target] = len(order)
                    trail.append((target, iter(edges[target]), len(open_nodes)))
                    open_nodes.append(target)
                    break
                if target in low:
                    low[node] = min(low[node], order[target])
            else:
                trail.pop()
                if low[node] < order[node]:
                    parent = trail[-1][0]
                    low[parent] = min(low[parent], low[node])
                    continue
                members = open_nodes[position:]
                del open_nodes[position:]
                for member in members:
                    del low[member]
                yield members
