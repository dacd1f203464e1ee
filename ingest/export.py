"""An upload as one JSON document, for download."""

from typing import Any

import msgspec
from prance.util.resolver import RESOLVE_INTERNAL, RefResolver, keep_ref_on_recursion

from ingest.common.findings import Findings
from ingest.common.limits import over_limit
from ingest.common.values import Path, local_reference, sequence
from ingest.load.document import bounded_depth, load
from ingest.load.references import Dangling, Place, Resolver
from ingest.load.roles import Role, role_of_item, role_of_member
from ingest.load.upload import Upload
from ingest.rows import Limits, Source
from ingest.schemas.repairs import ANNOTATIONS

# No parsed document holds a NUL, so these keys are free.
_TARGET = "\0"
_INERT_REFERENCE = "\0ref"
_TARGETS = "#/targets/"


def bundled(source: Source, limits: Limits) -> bytes:
    """With the files that it refers to joined in."""
    with bounded_depth(limits):
        return msgspec.json.encode(load(Upload.of(source, limits), Findings())[0])


def resolved(source: Source, limits: Limits) -> bytes:
    """With each reference replaced by its target. One that closes a cycle or leads nowhere stays."""
    with bounded_depth(limits):
        document, _ = load(Upload.of(source, limits), Findings())
        table = _ReferenceTable(document)
        resolver = RefResolver(
            table.confined(),
            "file:///bundle.json",
            reference_cache={},
            resolve_types=RESOLVE_INTERNAL,
            recursion_limit_handler=keep_ref_on_recursion,
        )
        resolver.resolve_references()
        expanded = resolver.specs["document"]
        if _written_size(expanded) > limits.max_unpacked_bytes:
            what = "With its references resolved the document is too large (the bundled form is not)"
            raise over_limit(what, limits, "max_unpacked_bytes")
        return msgspec.json.encode(table.restored(expanded))


class _ReferenceTable:
    """prance follows any `$ref` anywhere and drops what stands beside it. So it sees only numbers in this table."""

    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._resolver = Resolver(Place("", (), document))
        self._numbers: dict[Path, int] = {}
        self._targets: list[tuple[Place, Role]] = []
        self._restored: dict[int, Any] = {}

    def confined(self) -> dict[str, Any]:
        document = self._confine(self._document, "object", ())
        # The list grows while it is walked, as targets refer to further targets.
        targets = [self._confine(place.value, role, place.path) for place, role in self._targets]
        return {"document": document, "targets": targets}

    def restored(self, node: Any) -> Any:
        if type(node) not in (dict, list):
            return node
        if id(node) not in self._restored:
            self._restored[id(node)] = list(map(self.restored, node)) if type(node) is list else self._restore(node)
        return self._restored[id(node)]

    def _restore(self, node: dict[str, Any]) -> Any:
        if "$ref" in node:
            return {"$ref": local_reference(self._targets[int(node["$ref"].removeprefix(_TARGETS))][0].path)}
        copy = {"$ref" if key == _INERT_REFERENCE else key: self.restored(item) for key, item in node.items()}
        if _TARGET not in copy:
            return copy
        target = copy.pop(_TARGET)
        return target | copy if copy and type(target) is dict else target

    def _confine(self, node: Any, role: Role, at: Path) -> Any:
        if type(node) is list:
            return [self._confine(item, role_of_item(role), (*at, str(index))) for index, item in enumerate(node)]
        if type(node) is not dict:
            return node
        copy = {
            _INERT_REFERENCE if key == "$ref" else key: self._confine(item, role_of_member(role, key, item), (*at, key))
            for key, item in node.items()
        }
        number = self._number(node["$ref"], role, at) if type(node.get("$ref")) is str and role != "data" else None
        if number is None:
            return copy
        del copy[_INERT_REFERENCE]
        target = {_TARGET: {"$ref": f"{_TARGETS}{number}"}}
        if role == "schema" and copy.keys() - ANNOTATIONS - {"example"}:
            return copy | {"allOf": [target, *sequence(copy.get("allOf"))]}
        return target | copy

    def _number(self, reference: str, role: Role, at: Path) -> int | None:
        try:
            place = self._resolver.resolve(reference, "", at)
        except Dangling:
            return None
        if place.path not in self._numbers:
            self._numbers[place.path] = len(self._targets)
            self._targets.append((place, role))
        return self._numbers[place.path]


def _written_size(root: Any) -> int:
    """Its length as JSON, in time that depends on the distinct parts and not on how often each is shared."""
    sizes: dict[int, int] = {}
    pending = [(root, False)]
    while pending:
        node, is_ready = pending.pop()
        if id(node) in sizes:
            continue
        members = node.values() if type(node) is dict else node
        nested = [member for member in members if type(member) in (dict, list)]
        if nested and not is_ready:
            pending += [(node, True), *((member, False) for member in nested)]
            continue
        plain = [member for member in members if type(member) not in (dict, list)]
        own = len(msgspec.json.encode([*node, *plain] if type(node) is dict else plain))
        sizes[id(node)] = own + sum(sizes[id(member)] + 1 for member in nested)
    return sizes[id(root)]
