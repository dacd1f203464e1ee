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
from app.runtime.heavy_work import HeavyWork
from app.settings import Settings
from app.storage import replies
from app.storage.database import Database

HANDLE = re.compile("reply_[0-9a-f]{24}")


class StoredReplies:
    def __init__(self, settings: Settings, database: Database, work: HeavyWork) -> None:
        self._settings = settings
        self._database = database
        self._work = work

    def is_large(self, content: bytes) -> bool:
        return len(content) > self._settings.inline_reply_bytes

    async def keep(self, context: RequestContext, content: bytes) -> FileRef:
        settings, size = self._settings, len(content)
        if size > settings.stored_reply_bytes:
            raise limit_error("The reply", "stored_reply_bytes", settings.stored_reply_bytes)
        # Compressed here, since on SQLite every other write waits for the one thread that stores it.
        packed = await asyncio.to_thread(zlib.compress, content, 1)
        handle, expiry = f"reply_{secrets.token_hex(12)}", now() + timedelta(seconds=settings.stored_reply_seconds)
        await self._database.write(
            replies.add, handle, context.principal.id, packed, size, expiry, settings.stored_reply_bytes
        )
        message = "Stored for a while. Pass `path` to response_filter, response_slice or response_outline."
        return FileRef(handle, size, _in_words(size), _in_words(settings.inline_reply_bytes), message)

    async def read(
        self, context: RequestContext, handle: str, reader: Callable[..., Result], *arguments: Any
    ) -> Result:
        """Gives a stored reply's bytes to a function, as heavy work."""
        caller = context.principal.id
        size = await self._database.read(replies.size_of, handle, caller) if HANDLE.fullmatch(handle) else None
        if size is not None:
            async with context.while_wanted():
                await context.hold(size)
            if packed := await self._database.read(replies.read, handle, caller):
                return await self._work.by_size(context, size, on_unpacked, reader, packed, size, *arguments)
        message = "This key has no stored reply there. `path` is a fileRef's; if it has expired, call again."
        raise BridgeError("not_found", message, reason="no_stored_reply")


def _in_words(count: int) -> str:
    return f"{count / 1024**2:.1f} MB" if count >= 1024**2 else f"{count / 1024:.0f} KB"
