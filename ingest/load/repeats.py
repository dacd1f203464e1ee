"""Keys that one JSON or YAML object has twice. Parsers keep the last value without a word."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from ingest.common.arguments import METHODS
from ingest.common.values import Path, objects, sequence

_INHERITED = ("parameters", "servers")


class Repeats:
    """Builds a file's objects, and remembers each value that a later one replaced."""

    def __init__(self) -> None:
        # Holding each object keeps its id from being used again.
        self._replaced: dict[int, tuple[dict[str, Any], dict[str, list[Any]]]] = {}

    def put(self, owner: dict[str, Any], key: str, value: Any) -> None:
        if key in owner:
            self._replaced.setdefault(id(owner), (owner, {}))[1].setdefault(key, []).append(owner[key])
        owner[key] = value

    def object_of(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        built = dict(pairs)
        if len(built) < len(pairs):
            built = {}
            for key, value in pairs:
                self.put(built, key, value)
        return built

    def settle(self, root: Any) -> Iterator[tuple[Path, str]]:
        """Merges repeated paths in place, so that they keep all their operations, and describes every repeat."""
        for at, node in objects(root) if self._replaced else ():
            for key, earlier in self._replaced.pop(id(node), (node, {}))[1].items():
                if at == ("paths",) and type(node[key]) is dict and any(type(each) is dict for each in earlier):
                    items = [_handed_down(each) for each in (*earlier, node[key]) if type(each) is dict]
                    uses = Counter(name for item in items for name in item if name in METHODS)
                    lost = [f", with only the last `{name}`" for name, count in uses.items() if count > 1]
                    node[key] = {name: value for item in items for name, value in item.items()}
                    outcome = "Their operations are merged" + "".join(lost)
                else:
                    outcome = "Only its last value is used"
                yield (*at, key), f"The key {key!r} is repeated. {outcome}."


def _handed_down(item: dict[str, Any]) -> dict[str, Any]:
    """The path item with its parameters and servers moved into its operations, so that they reach no others."""
    moved = {key: value for key, value in item.items() if key not in _INHERITED}
    for key, operation in moved.items():
        if key.lower() in METHODS and type(operation) is dict:
            parameters = sequence(item.get("parameters")) + sequence(operation.get("parameters"))
            inherited = {"parameters": parameters, "servers": operation.get("servers") or item.get("servers")}
            moved[key] = operation | {name: value for name, value in inherited.items() if value}
    return moved
