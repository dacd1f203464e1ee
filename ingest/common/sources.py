"""How an upload is kept: its `Source` as MessagePack, compressed with Zstandard."""

import hashlib
import sys

import msgspec
from msgspec import Struct

from ingest.rows import Source

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


class PackedSource(Struct):
    content: bytes
    digest: str

    @classmethod
    def of(cls, source: Source) -> "PackedSource":
        encoded = msgspec.msgpack.encode(source, order="deterministic")
        return cls(zstd.compress(encoded, level=1), hashlib.sha256(encoded).hexdigest())

    def unpack(self) -> Source:
        return msgspec.msgpack.decode(zstd.decompress(self.content), type=Source)
