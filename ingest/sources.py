"""How an upload is kept: its `Source` as MessagePack, compressed with zlib."""

import hashlib
import zlib

import msgspec
from msgspec import Struct

from ingest.rows import Source


class PackedSource(Struct):
    content: bytes
    digest: str

    @classmethod
    def of(cls, source: Source) -> "PackedSource":
        encoded = msgspec.msgpack.encode(source, order="deterministic")
        return cls(zlib.compress(encoded, level=1), hashlib.sha256(encoded).hexdigest())

    def unpack(self) -> Source:
        return msgspec.msgpack.decode(zlib.decompress(self.content), type=Source)
