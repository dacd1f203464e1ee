"""A content that has been found, and that is read a piece at a time."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial

from msgspec import Struct

from app.upstream.pieces import PIECE
from app.upstream.spliced import FileFacts


class Opened(Struct):
    facts: FileFacts
    read: Callable[[int, int], AsyncGenerator[bytes, None]]
    """Yields its bytes from one offset up to another."""
    version: str = ""
    """Of an entry, which unlike a file can change."""

    @classmethod
    def of(cls, content: bytes, content_type: str, name: str = "") -> "Opened":
        return cls(FileFacts(name, content_type, len(content)), partial(_pieces, content))

    async def whole(self) -> bytes:
        async with aclosing(self.read(0, self.facts.size)) as pieces:
            return b"".join([piece async for piece in pieces])


async def _pieces(content: bytes, start: int, end: int) -> AsyncGenerator[bytes, None]:
    for at in range(start, end, PIECE):
        yield content[at : min(at + PIECE, end)]
