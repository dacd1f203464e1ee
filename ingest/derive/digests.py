"""Fingerprints that change when an operation does, or any schema that it reaches."""

import re
from collections.abc import Iterable
from hashlib import sha256

from msgspec.json import Encoder

from ingest.model import REF_PREFIX, Schemas
from ingest.schemas.graph import components

_REFERENCE = re.compile(rb'"\$ref":"' + re.escape(REF_PREFIX.encode()) + rb'([\w.-]+)"')
_canonical = Encoder(order="deterministic").encode


class Digests:
    """Each schema is hashed once, with the hashes of those it refers to. The schemas of a cycle share one hash."""

    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        self._hashes: dict[str, bytes] = {}
        encoded = {name: _canonical(schema) for name, schema in schemas.items()}
        edges = {name: self._references(content) for name, content in encoded.items()}
        for members in components(edges):
            outside = {target for name in members for target in edges[name]}.difference(members)
            content = b"".join(name.encode() + encoded[name] for name in sorted(members))
            self._hashes.update(dict.fromkeys(members, self._hash(content, outside)))

    def of(self, value: object) -> str:
        """The digest of an operation, or of any part of one."""
        content = _canonical(value)
        return self._hash(content, self._references(content)).hex()[:32]

    def same_schemas(self, other: "Digests") -> list[str]:
        return [name for name, digest in self._hashes.items() if other._hashes.get(name) == digest]

    def _references(self, content: bytes) -> set[str]:
        # An example may hold something that only looks like a reference.
        return {name for found in _REFERENCE.findall(content) if (name := found.decode()) in self._schemas}

    def _hash(self, content: bytes, reached: Iterable[str]) -> bytes:
        return sha256(content + b"".join(self._hashes[name] for name in sorted(reached))).digest()
