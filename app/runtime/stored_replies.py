"""Keeps replies that are too large to hand to a model, for the principal that got them."""

import asyncio
import re
import secrets
import zlib
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from app.core.children import Result
from app.core.errors import BridgeError, limit_error
from app.core.wire import now
from app.replies.file_ref import FileRef
from app.replies.packed import on_unpacked
from app.runtime.context import RequestContext
from app.runtime.files.converting import as_file, on_file
from app.runtime.files.links import Links, new_link_key, owner_of
from app.runtime.files.store import FILE_PATH, StoredFiles, no_such_file
from app.runtime.heavy_work import HeavyWork
from app.settings import Settings
from app.storage import replies
from app.storage.database import Database
from app.upstream.spliced import FileFacts
from ingest.common import media

HANDLE = re.compile("reply_[0-9a-f]{24}")
NAME = "reply.json"


class StoredReplies:
    def __init__(
        self, settings: Settings, database: Database, work: HeavyWork, files: StoredFiles, links: Links
    ) -> None:
        self._settings = settings
        self._database = database
        self._work = work
        self._files = files
        self._links = links

    def is_large(self, content: bytes) -> bool:
        return len(content) > self._settings.inline_reply_bytes

    async def keep(
        self, context: RequestContext, content: bytes, name: str = NAME, wraps: str | None = None
    ) -> FileRef:
        """`wraps` is the media type of the text or bytes that the JSON holds, if it is not the reply itself."""
        settings, size = self._settings, len(content)
        if size > settings.stored_reply_bytes:
            raise limit_error("The reply", "stored_reply_bytes", settings.stored_reply_bytes)
        # Compressed here, since on SQLite every other write waits for the one thread that stores it.
        packed = await asyncio.to_thread(zlib.compress, content, 1)
        handle, expiry = f"reply_{secrets.token_hex(12)}", now() + timedelta(seconds=settings.stored_reply_seconds)
        link_key = new_link_key()
        row = handle, context.principal.id, packed, size, expiry, settings.stored_reply_bytes
        await self._database.write(replies.add, *row, name=name, content_type=wraps, link_key=link_key)
        message = "Stored for a while. Pass `path` to response_filter, response_slice or response_outline."
        return FileRef(
            path=handle,
            size=size,
            size_hint=_in_words(size),
            max_size_hint=_in_words(settings.inline_reply_bytes),
            message=message,
            name=name,
            content_type=wraps or media.JSON,
            url=self._links.to(context, handle, link_key, expiry),
        )

    async def read(
        self, context: RequestContext, handle: str, reader: Callable[..., Result], *arguments: Any
    ) -> Result:
        """Gives a stored reply's bytes to a function, as heavy work. A stored file is read as if it were a reply."""
        if FILE_PATH.fullmatch(handle):
            return await self._read_file(context, handle, reader, *arguments)
        caller = owner_of(context.principal)
        size = await self._database.read(replies.size_of, handle, caller) if HANDLE.fullmatch(handle) else None
        if size is not None:
            async with context.while_wanted():
                await context.hold(size)
            if packed := await self._database.read(replies.read, handle, caller):
                return await self._work.by_size(context, size, on_unpacked, reader, packed, size, *arguments)
        message = "This key has no stored reply there. `path` is a fileRef's; if it has expired, call again."
        raise BridgeError("not_found", message, reason="no_stored_reply")

    async def as_file(self, context: RequestContext, handle: str) -> tuple[FileFacts, bytes]:
        """Gives a stored reply as the API sent it: its text or bytes, without the JSON around them."""
        facts = await self._database.read(replies.facts, handle)
        if facts is None or facts.key_id != owner_of(context.principal):
            raise no_such_file(handle)
        content = await self.read(context, handle, as_file, facts.content_type is not None)
        return FileFacts(facts.name or NAME, facts.content_type or media.JSON, len(content)), content

    async def _read_file(
        self, context: RequestContext, path: str, reader: Callable[..., Result], *arguments: Any
    ) -> Result:
        settings, file = self._settings, await self._files.find(context, path)
        if file.size > settings.max_reply_bytes:
            raise limit_error("The size of a file that is read as a reply", "max_reply_bytes", settings.max_reply_bytes)
        async with context.while_wanted():
            await context.hold(file.size)
            content = b"".join([piece async for piece in self._files.read(context, path, 0, file.size)])
        job = reader, content, file.content_type, settings.max_nesting
        return await self._work.by_size(context, file.size, on_file, *job, *arguments)


def _in_words(count: int) -> str:
    return f"{count / 1024**2:.1f} MB" if count >= 1024**2 else f"{count / 1024:.0f} KB"
