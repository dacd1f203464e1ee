"""Keeps each principal's files, within the limits on their size, number and lifetime."""

import re
import secrets
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import Connection

from app.core.errors import BridgeError, limit_error
from app.core.wire import Output, now
from app.runtime.context import RequestContext
from app.runtime.files.links import Links, new_link_key, owner_of
from app.settings import Settings
from app.state.blobs import Blobs, in_chunks
from app.storage import blobs, files
from app.storage.blobs import CHUNK_BYTES
from app.storage.database import Database
from app.storage.files import File, Usage

FILE_PATH = re.compile("file_[0-9a-f]{24}")
# What a file on its way holds in memory.
TRANSFER_BYTES = 2 * CHUNK_BYTES
# A file of unknown size claims room ahead, by as much as it has or by this.
LARGEST_CLAIM = 64 * 1024 * 1024


class StoredFile(Output):
    """A file's fileRef."""

    path: str
    name: str
    content_type: str
    size: int
    expires_at: datetime
    url: str | None = None
    """A link that needs no key, for a person."""


class StoredFiles:
    def __init__(self, settings: Settings, database: Database, store: Blobs, links: Links) -> None:
        self._settings = settings
        self._database = database
        self._blobs = store
        self._links = links

    async def add(
        self, context: RequestContext, name: str, content_type: str, pieces: AsyncIterable[bytes], expected: int = 0
    ) -> StoredFile:
        """Stores a file as it arrives. An `expected` size that has no room is refused before anything is read."""
        caller, path = context.principal.share, f"file_{secrets.token_hex(12)}"
        file = File(
            path=path,
            key_id=context.principal.id,
            name=name,
            content_type=content_type,
            size=expected,
            link_key=new_link_key(),
            expires_at=now(),
        )
        async with context.while_wanted():
            await context.hold(min(expected or TRANSFER_BYTES, TRANSFER_BYTES))
        async with self._blobs.writing(caller, path, partial(self._begin, file=file)) as blob:
            async with aclosing(in_chunks(pieces)) as chunks:
                async for chunk in chunks:
                    if blob.size + len(chunk) > file.size:
                        file.size = await self._blobs.write(caller, self._claim, file, blob.size + len(chunk))
                    await blob.append(chunk)
            await context.confirm()
            file.size, file.expires_at = blob.size, now() + timedelta(seconds=self._settings.file_seconds)
            await blob.finish(file.expires_at, partial(files.resize, path=path, size=file.size, is_whole=True))
        return self._shown(context, file)

    async def check_room(self, context: RequestContext) -> None:
        """Refuses a caller that has no room for even a small file."""
        self._room_for_new(await self._database.read(files.usage, context.principal.id), 1)

    async def find(self, context: RequestContext, path: str) -> File:
        file = await self._database.read(files.find, path) if FILE_PATH.fullmatch(path) else None
        if file is None or file.key_id != owner_of(context.principal):
            raise no_such_file(path)
        return file

    def read(self, context: RequestContext, path: str, start: int, end: int) -> AsyncGenerator[bytes, None]:
        """Yields a part of a file that `find` gave."""
        return self._blobs.read(context.principal.share, path, start, end)

    async def owned(self, context: RequestContext) -> list[StoredFile]:
        return [self._shown(context, file) for file in await self._database.read(files.owned_by, context.principal.id)]

    async def remove(self, context: RequestContext, path: str) -> None:
        await self._blobs.discard(context.principal.share, (await self.find(context, path)).path)

    def _shown(self, context: RequestContext, file: File) -> StoredFile:
        url = self._links.to(context, file.path, file.link_key, file.expires_at)
        return StoredFile(
            file.path, file.name, file.content_type, file.size, file.expires_at.replace(microsecond=0), url
        )

    def _begin(self, connection: Connection, file: File) -> None:
        self._room_for_new(files.locked_usage(connection, file.key_id), file.size)
        blobs.check_disk(connection, file.size)
        files.begin(connection, file)

    def _claim(self, connection: Connection, file: File, needed: int) -> int:
        used = files.locked_usage(connection, file.key_id)
        used.own_bytes -= file.size
        used.all_bytes -= file.size
        claimed = min(self._room(used, needed), needed + min(needed, LARGEST_CLAIM))
        files.resize(connection, file.path, claimed, is_whole=False)
        return claimed

    def _room_for_new(self, used: Usage, size: int) -> None:
        if used.own_files >= self._settings.caller_files:
            raise _no_room("The number of this caller's files", "caller_files", self._settings.caller_files)
        self._room(used, size)

    def _room(self, used: Usage, size: int) -> int:
        """Gives the largest size that a file may have beside the others, and refuses a larger one."""
        settings = self._settings
        if size > settings.max_file_bytes:
            raise limit_error("The file's size", "max_file_bytes", settings.max_file_bytes)
        if size > (own := settings.caller_file_bytes - used.own_bytes):
            raise _no_room("The size of this caller's files", "caller_file_bytes", settings.caller_file_bytes)
        if size > (shared := settings.stored_file_bytes - used.all_bytes):
            raise _no_room("The size of all callers' files", "stored_file_bytes", settings.stored_file_bytes)
        return min(settings.max_file_bytes, own, shared)


def no_such_file(path: str) -> BridgeError:
    message = f"This key has no file at `{path[:80]}`. A path is a fileRef's, and the file may have expired."
    return BridgeError("not_found", message, reason="no_such_file", details={"path": path[:80]})


def _no_room(what: str, setting: str, limit: int) -> BridgeError:
    advice = "Delete files that are no longer needed, or wait for some to expire."
    return limit_error(f"{what}, with this one,", setting, limit, advice)
