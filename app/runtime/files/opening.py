"""Opens what a fileRef's path names, which is a file or a stored reply, to download it or to send it to an API."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from functools import partial

from msgspec import Struct

from app.core.errors import limit_error
from app.runtime.call import Call
from app.runtime.context import RequestContext
from app.runtime.files.store import TRANSFER_BYTES, StoredFiles
from app.runtime.stored_replies import HANDLE, StoredReplies
from app.settings import Settings
from app.upstream.pieces import PIECE
from app.upstream.spliced import FileFacts


class Opened(Struct):
    facts: FileFacts
    read: Callable[[int, int], AsyncGenerator[bytes, None]]
    """Yields its bytes from one offset up to another."""


class Opener:
    def __init__(self, settings: Settings, files: StoredFiles, replies: StoredReplies) -> None:
        self._settings = settings
        self._files = files
        self._replies = replies

    async def open(self, context: RequestContext, path: str) -> Opened:
        if not HANDLE.fullmatch(path):
            file = await self._files.find(context, path)
            return Opened(FileFacts(file.name, file.content_type, file.size), partial(self._files.read, context, path))
        facts, content = await self._replies.as_file(context, path)
        return Opened(facts, partial(_pieces, content))

    async def for_sending(
        self, call: Call, paths: Sequence[str]
    ) -> tuple[dict[str, FileFacts], Callable[[str], AsyncIterator[bytes]]]:
        """Gives what a request is built from, and the function that reads a file when the request is sent."""
        opened: dict[str, Opened] = {}
        for path in paths:
            opened[path] = await self.open(call.context, path)
            # A stored reply is one row, so it is read whole.
            held = sum(each.facts.size for its_path, each in opened.items() if HANDLE.fullmatch(its_path))
            if held > self._settings.max_reply_bytes:
                raise limit_error(
                    "The size of the body's stored replies", "max_reply_bytes", self._settings.max_reply_bytes
                )
        async with call.context.while_wanted():
            await call.context.hold(min(sum(each.facts.size for each in opened.values()), TRANSFER_BYTES))

        async def read(path: str) -> AsyncIterator[bytes]:
            facts, sent = opened[path].facts, 0
            async for piece in opened[path].read(0, facts.size):
                yield piece
                sent += len(piece)
                if sent < facts.size:
                    call.progress(f"Sent {sent:,} of {facts.size:,} bytes")

        return {path: each.facts for path, each in opened.items()}, read


async def _pieces(content: bytes, start: int, end: int) -> AsyncGenerator[bytes, None]:
    for at in range(start, end, PIECE):
        yield content[at : min(at + PIECE, end)]
