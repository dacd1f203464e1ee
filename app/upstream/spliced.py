"""A request body with stored files in it, which are read only while it is sent."""

import asyncio
import hashlib
from base64 import b64encode, encodebytes
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from typing import Literal
from urllib.parse import quote_from_bytes

from msgspec import Struct

from app.upstream.pieces import pieces_of

Coding = Literal["base64", "mime", "percent"]

_SLICE_BYTES = 32 * 1024
# Each coding, and how many bytes it takes as a unit.
_CODINGS: dict[Coding, tuple[Callable[[bytes], bytes], int]] = {
    "base64": (b64encode, 3),
    "mime": (lambda content: encodebytes(content).replace(b"\n", b"\r\n"), 57),
    "percent": (lambda content: quote_from_bytes(content, safe="").encode(), 1),
}


class FileFacts(Struct):
    name: str
    content_type: str
    size: int


class Insert(Struct):
    path: str
    size: int
    codings: tuple[Coding, ...] = ()


class Spliced(Struct):
    parts: list[bytes | Insert]
    read: Callable[[str], AsyncIterator[bytes]] | None = None
    """Gives a file's bytes by its path. It is set after the request is built, which a child process may do."""
    sha256: str = ""
    """Set before a signature that covers the body is made."""

    @property
    def shown(self) -> bytes:
        """The body with each file's ref in place of its bytes."""
        return b"".join(part if isinstance(part, bytes) else f"ref:{part.path}".encode() for part in self.parts)

    async def pieces(self) -> AsyncGenerator[bytes, None]:
        for part in self.parts:
            if isinstance(part, bytes):
                for piece in pieces_of(part):
                    yield piece
            else:
                async for piece in self._inserted(part):
                    yield piece

    async def size(self) -> int:
        """Many servers refuse a body of unknown length, so a file whose coded size is not plain is read twice."""
        total = 0
        for part in self.parts:
            if isinstance(part, bytes):
                total += len(part)
            elif part.codings in ((), ("base64",)):
                total += (part.size + 2) // 3 * 4 if part.codings else part.size
            else:
                total += sum([len(piece) async for piece in self._inserted(part)])
        return total

    def _inserted(self, insert: Insert) -> AsyncIterator[bytes]:
        assert self.read
        pieces = self.read(insert.path)
        for coding in insert.codings:
            pieces = _coded(pieces, *_CODINGS[coding])
        return pieces


async def hash_of(body: bytes | Spliced | None, algorithm: str) -> str:
    if not isinstance(body, Spliced):
        return hashlib.new(algorithm, body or b"").hexdigest()
    digest = hashlib.new(algorithm)
    async for piece in body.pieces():
        await asyncio.to_thread(digest.update, piece)
    return digest.hexdigest()


async def _coded(pieces: AsyncIterator[bytes], code: Callable[[bytes], bytes], unit: int) -> AsyncIterator[bytes]:
    rest = b""
    async for piece in pieces:
        for start in range(0, len(piece), _SLICE_BYTES):
            rest += piece[start : start + _SLICE_BYTES]
            whole = len(rest) - len(rest) % unit
            yield code(rest[:whole])
            rest = rest[whole:]
            await asyncio.sleep(0)
    yield code(rest)
