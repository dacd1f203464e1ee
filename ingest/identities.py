"""What makes an operation the same one in the next upload."""

from collections import Counter
from hashlib import sha256

from ingest.arguments import PLACEHOLDER
from ingest.ids import endpoint_id
from ingest.model import Operation

_MAX_LENGTH = 400


def label(operation: Operation) -> str:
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
