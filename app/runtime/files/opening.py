"""Opens what a ref names, which is a file, a stored reply or an entry, to download it or to send it on."""

from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial

from app.core.errors import limit_error
from app.runtime.call import Call
from app.runtime.context import RequestContext
from app.runtime.files.entries import SCHEME, EntryOpener
from app.runtime.files.entry_links import EntryLinkHolder
from app.runtime.files.opened import Opened
from app.runtime.files.store import TRANSFER_BYTES, StoredFiles
from app.runtime.stored_replies import HANDLE, StoredReplies
from app.settings import Settings
from app.upstream.spliced import FileFacts


class Opener:
    def __init__(self, settings: Settings, files: StoredFiles, replies: StoredReplies, entries: EntryOpener) -> None:
        self._settings = settings
        self._files = files
        self._replies = replies
        self._entries = entries

    async def open(self, context: RequestContext, path: str) -> Opened:
        if isinstance(context.principal, EntryLinkHolder):
            return await self._entries.for_link(context, context.principal.link.uri, context.principal.link.version)
        if not HANDLE.fullmatch(path):
            file = await self._files.find(context, path)
            return Opened(FileFacts(file.name, file.content_type, file.size), partial(self._files.read, context, path))
        facts, content = await self._replies.as_file(context, path)
        return Opened.of(content, facts.content_type, facts.name)

    async def open_all(self, call: Call, paths: Sequence[str]) -> dict[str, Opened]:
        """Opens what a call's refs name, and counts the memory that sending them takes."""
        opened: dict[str, Opened] = {}
        for path in paths:
            is_entry = path.startswith(SCHEME)
            opened[path] = await (self._entries.for_call(call, path) if is_entry else self.open(call.context, path))
            # A stored reply is one row, so it is read whole.
            held = sum(each.facts.size for its_path, each in opened.items() if HANDLE.fullmatch(its_path))
            if held > self._settings.max_reply_bytes:
                raise limit_error(
                    "The size of the body's stored replies", "max_reply_bytes", self._settings.max_reply_bytes
                )
        async with call.context.while_wanted():
            await call.context.hold(min(sum(each.facts.size for each in opened.values()), TRANSFER_BYTES))
        return opened

    async def for_sending(
        self, call: Call, paths: Sequence[str]
    ) -> tuple[dict[str, FileFacts], Callable[[str], AsyncIterator[bytes]]]:
        """Gives what a request is built from, and the function that reads a file when the request is sent."""
        opened = await self.open_all(call, paths)

        async def read(path: str) -> AsyncIterator[bytes]:
            facts, sent = opened[path].facts, 0
            async for piece in opened[path].read(0, facts.size):
                yield piece
                sent += len(piece)
                if sent < facts.size:
                    call.progress(f"Sent {sent:,} of {facts.size:,} bytes")

        return {path: each.facts for path, each in opened.items()}, read
