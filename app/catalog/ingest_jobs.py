"""Reads, compares and exports documents in child processes."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from app.core import background
from app.core.children import ChildDied, ChildPool, Result
from app.core.errors import BridgeError, invalid, limit_error
from app.settings import Settings
from ingest import worker
from ingest.common.sources import PackedSource
from ingest.diff.differences import Comparison
from ingest.rows import CollectionRows, IngestError, Source

PROCESSES = 2
IDLE_SECONDS = 6
"""Longer than the pause between the index's commits during a run of uploads."""
MOST_IDLE_BYTES = 140 << 20
MANY_BYTES = 16 << 20
"""Reading takes about ten times a document's size in memory."""
LONGEST_WAIT_FOR_INDEX = 30


class IngestJobs:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.children = ChildPool(PROCESSES, idle_seconds=IDLE_SECONDS, most_idle_bytes=MOST_IDLE_BYTES)
        """They write the index too, so that an upload pays for starting one process and not two."""
        self._bytes_being_read = 0
        self._indexing: asyncio.Event | None = None
        """While there is one, the index is being written in the background. It is set when that ends."""

    async def between_large_reads(self, index: Callable[[], Awaitable[None]]) -> None:
        """Indexes unless much is being read, and has such a read wait, since their peaks of memory would add up."""
        if self._bytes_being_read <= MANY_BYTES:
            self._indexing = ended = asyncio.Event()
            try:
                await index()
            finally:
                self._indexing = None
                ended.set()

    async def read(self, source: Source, domain: str, name: str, strict: bool) -> tuple[CollectionRows, PackedSource]:
        self._bytes_being_read += len(source.content)
        try:
            if self._indexing and self._bytes_being_read > MANY_BYTES:
                await background.pause(LONGEST_WAIT_FOR_INDEX, until=self._indexing)
            return await self._run(worker.read, source, domain, name, strict)
        finally:
            self._bytes_being_read -= len(source.content)

    async def difference(self, old: PackedSource | None, new: PackedSource) -> Comparison:
        return await self._run(worker.difference, old, new)

    async def export(self, source: PackedSource, form: str) -> bytes:
        return await self._run(worker.export, source, form)

    def close(self) -> None:
        self.children.close()

    async def _run(self, job: Callable[..., Result], *arguments: Any) -> Result:
        seconds = self._settings.ingest_timeout
        try:
            return await self.children.run(seconds, job, *arguments, self._settings.ingest_limits)
        except IngestError as error:
            raise invalid(str(error), error.reason, **error.details) from None
        except TimeoutError:
            raise limit_error("The time to read this document", "ingest_timeout", seconds) from None
        except ChildDied as error:
            cause = "The process that reads documents died, perhaps out of memory. Nothing was stored; try again."
            raise BridgeError("unavailable", cause, reason="reader_died", retryable=True) from error
