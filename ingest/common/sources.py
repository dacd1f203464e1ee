"""How an upload is kept: its `Source` as MessagePack, compressed with Zstandard."""

import hashlib
import sys

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ingest.rows import Overlay, Source

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


class PackedSource(Struct):
    content: bytes
    digest: str
    overlays: list[Overlay] = []
    """They are a setting and no part of a revision, so they stay out of the content and its digest."""

    @classmethod
    def of(cls, source: Source) -> "PackedSource":
        encoded = msgspec.msgpack.encode(replace(source, overlays=[]), order="deterministic")
        return cls(zstd.compress(encoded, level=1), hashlib.sha256(encoded).hexdigest(), source.overlays)

    def unpack(self) -> Source:
        return replace(msgspec.msgpack.decode(zstd.decompress(self.content), type=Source), overlays=self.overlays)
