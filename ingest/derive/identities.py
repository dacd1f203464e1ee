"""What makes an operation the same one in the next upload."""

from collections import Counter
from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Protocol

from ingest.common.arguments import PLACEHOLDER
from ingest.derive.ids import endpoint_id
from ingest.model import Operation

_MAX_LENGTH = 400


class Described(Protocol):
    method: str
    path: str
    summary: str


def label(operation: Described) -> str:
    return f"{operation.method} {operation.path}"


def identities(operations: list[Operation]) -> list[str]:
    """Method and path, placeholder names aside. Where that is shared: with those names, then with the summary.

    All who share it get the longer form, so that a change of order never hands one operation another's identity.
    """
    found = [f"{operation.method} {PLACEHOLDER.sub('{}', operation.path)}" for operation in operations]
    for closer in (label, lambda operation: f"{label(operation)} {operation.summary}"):
        uses = Counter(found)
        found = [closer(each) if uses[name] > 1 else name for each, name in zip(operations, found, strict=True)]
    seen: Counter[str] = Counter()
    for index, name in enumerate(found):
        seen[name] += 1
        found[index] = _bounded(name if seen[name] == 1 else f"{name}\t{seen[name]}")
    return found


def carried_over(old: Mapping[str, Described], new: Mapping[str, Described]) -> dict[str, str]:
    """From new identity to old, for operations whose identity changed only because a twin came or went."""
    pairs: dict[str, str] = {}
    for key in (label, lambda operation: f"{label(operation)} {operation.summary}"):
        before, after = _sole(old, key), _sole(new, key)
        for text, identity in after.items():
            if identity not in old and text in before and before[text] not in new:
                pairs[identity] = before[text]
    return pairs


def _sole(operations: Mapping[str, Described], key: Callable[[Described], str]) -> dict[str, str]:
    """Identities by their key, for the keys that just one operation has."""
    uses = Counter(map(key, operations.values()))
    return {key(operation): identity for identity, operation in operations.items() if uses[key(operation)] == 1}


def endpoint_ids(spec: str, collection: str, operations: list[Operation], identities: list[str]) -> list[str]:
    """The first to get an id keeps it. Any other's comes from its identity, hashed because ids ignore case."""
    ids: dict[str, None] = {}
    for operation, identity in zip(operations, identities, strict=True):
        found = endpoint_id(spec, collection, operation.method, operation.path, operation.operation_id)
        if found in ids:
            found = endpoint_id(spec, collection, operation.method, operation.path, _checksum(identity))
        ids[found] = None
    return list(ids)


def _bounded(identity: str) -> str:
    """Short enough for a database index."""
    return identity if len(identity) <= _MAX_LENGTH else f"{identity[: _MAX_LENGTH - 65]} {_checksum(identity)}"


def _checksum(identity: str) -> str:
    return sha256(identity.encode()).hexdigest()
