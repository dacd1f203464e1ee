"""Writes, reads and removes contents of any size in the database, a chunk at a time.

It knows nothing of names, owners or quotas. Whoever keeps those writes its rows in a blob's first and last transaction.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime, timedelta
from time import monotonic
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from app.core import background
from app.core.background import Background
from app.core.errors import BridgeError
from app.core.wire import now
from app.storage import blobs
from app.storage.blobs import CHUNK_BYTES
from app.storage.database import Database

Result = TypeVar("Result")
Change = Callable[[Connection], object]

# A blob whose writer has not been heard of for this long, as after a crash, expires.
ABANDONED_SECONDS = 120
READERS = 2


class Blobs:
    """Stores blobs on few of the database's threads, so any other write waits for one chunk at most."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._writers = asyncio.Semaphore(1 if database.is_sqlite else 2)
        self._readers = asyncio.Semaphore(READERS)
        self._turns: WeakValueDictionary[tuple[str, bool], asyncio.Lock] = WeakValueDictionary()
        self._endings = Background()
        self._has_expired = asyncio.Event()

    @asynccontextmanager
    async def writing(self, caller: str, blob_id: str, begin: Change) -> AsyncIterator["Writer"]:
        """Starts a blob, and makes `begin` in the same transaction. It is discarded if the block fails."""

        def create(connection: Connection) -> None:
            blobs.create(connection, blob_id, _abandoned_at())
            begin(connection)

        writer = Writer(self, caller, blob_id)
        renewing = asyncio.create_task(writer.keep_alive())
        try:
            await self.write(caller, create)
            yield writer
        except BaseException:
            # In a task of its own, since this one may be cancelled. If the database is away, the blob expires soon.
            await asyncio.shield(self._endings.start(self._discard_if_possible(caller, blob_id)))
            raise
        finally:
            renewing.cancel()

    async def read(self, caller: str, blob_id: str, start: int, end: int) -> AsyncGenerator[bytes, None]:
        """Yields the bytes from `start` up to `end`. It raises if the blob is removed meanwhile."""
        for at in range(start - start % CHUNK_BYTES, end, CHUNK_BYTES):
            async with self._turn(caller, writing=False), self._readers:
                chunk = await self._database.read(blobs.read, blob_id, at // CHUNK_BYTES)
            yield chunk[max(start - at, 0) : end - at]

    async def discard(self, caller: str, blob_id: str) -> None:
        """Expires a blob at once. Its chunks go in the background."""
        await self.write(caller, blobs.expire, blob_id)
        self._has_expired.set()

    async def remove_expired(self, wait: float) -> None:
        """Removes the blobs that have expired, and then waits until one is discarded, or for `wait` seconds."""
        self._has_expired.clear()
        while blob_id := await self._database.read(blobs.one_expired):
            started = monotonic()
            await self.write("", blobs.remove_part, blob_id)
            await self._database.give_back_room()
            # Another process gets SQLite's lock only if it is free at the moment when it tries.
            await asyncio.sleep((monotonic() - started) / 2)
        await background.pause(wait, until=self._has_expired)

    async def write(self, caller: str, change: Callable[..., Result], *arguments: Any) -> Result:
        """Makes a change in its caller's turn, so that many uploads of one caller are as slow as one of another."""
        turn = self._turn(caller, writing=True)
        await turn.acquire()

        async def make() -> Result:
            try:
                async with self._writers:
                    return await self._database.write(change, *arguments)
            finally:
                turn.release()

        # The turn lasts as long as the transaction, so a discard comes after the write that was cancelled.
        job = asyncio.create_task(make())
        job.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(job)

    async def close(self) -> None:
        await self._endings.finish()

    async def _discard_if_possible(self, caller: str, blob_id: str) -> None:
        with suppress(BridgeError):
            await self.discard(caller, blob_id)

    def _turn(self, caller: str, *, writing: bool) -> asyncio.Lock:
        return self._turns.setdefault((caller, writing), asyncio.Lock())


class Writer:
    def __init__(self, store: Blobs, caller: str, blob_id: str) -> None:
        self.size = 0
        self._store, self._caller, self._id = store, caller, blob_id
        self._is_finished = False

    async def append(self, chunk: bytes) -> None:
        """Takes what `in_chunks` yields."""
        number, beyond = divmod(self.size, CHUNK_BYTES)
        assert not beyond and len(chunk) <= CHUNK_BYTES
        await self._store.write(self._caller, blobs.append, self._id, number, chunk, _abandoned_at())
        self.size += len(chunk)

    async def finish(self, expiry: datetime | None, change: Callable[[Connection], Result]) -> Result:
        """Keeps the blob until then, or for good, and makes `change` in the same transaction."""

        def keep(connection: Connection) -> Result:
            blobs.keep(connection, self._id, expiry)
            return change(connection)

        self._is_finished = True
        return await self._store.write(self._caller, keep)

    async def keep_alive(self) -> None:
        while True:
            await asyncio.sleep(ABANDONED_SECONDS / 4)
            if self._is_finished:
                return
            with suppress(BridgeError):
                await self._store.write(self._caller, blobs.keep, self._id, _abandoned_at())


async def in_chunks(pieces: AsyncIterable[bytes]) -> AsyncGenerator[bytes, None]:
    """Cuts and joins pieces, so that all but the last have a chunk's size."""
    pending = bytearray()
    async for piece in pieces:
        view = memoryview(piece)
        while len(view) >= (room := CHUNK_BYTES - len(pending)):
            chunk, view = b"".join([pending, view[:room]]), view[room:]
            pending.clear()
            yield chunk
        pending += view
    if pending:
        yield bytes(pending)


def _abandoned_at() -> datetime:
    return now() + timedelta(seconds=ABANDONED_SECONDS)
