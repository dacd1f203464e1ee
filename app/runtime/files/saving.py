"""`~save`: streams a reply into a stored file."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import aclosing

from msgspec.structs import replace

from app.core.errors import BridgeError, limit_error
from app.core.wire import Output
from app.runtime.call import Call
from app.runtime.files.store import StoredFile, StoredFiles
from app.runtime.jobs.job import NEXT_HEADER, cause_of, summed_up
from app.runtime.jobs.waiting import STATUS_BYTES
from app.runtime.places import Target
from app.settings import Settings
from app.state.blobs import in_chunks
from app.upstream.auth.masking import MASK, Mask, PieceMasker
from app.upstream.messages import NOTICE_HEADER, Reply
from app.upstream.reading import Arriving, read_whole
from ingest.common import media


class Saved(Output):
    file_ref: StoredFile
    masked: int = 0
    """How often a credential was hidden in it, which makes it differ from what the API sent."""
    next: str | None = None


class Saver:
    """Reads the replies of one call."""

    def __init__(self, settings: Settings, files: StoredFiles, call: Call, target: Target, *, is_waiting: bool) -> None:
        self._settings, self._files = settings, files
        self._call, self._target = call, target
        self._is_waiting = is_waiting
        self._is_saved = False
        self._held: tuple[Arriving, list[bytes]] | None = None
        started = asyncio.get_running_loop().time()
        self._deadline = started + (call.seconds or settings.file_transfer_seconds)

    def wants(self, status: int, content_type: str) -> bool:
        return True

    async def read(self, arriving: Arriving) -> Reply:
        pieces, first, size = self._in_time(arriving), [], 0
        if self._is_waiting:
            # A small reply may be a job's status. It is saved only once it turns out to be the last.
            while size <= STATUS_BYTES and (piece := await anext(pieces, None)) is not None:
                first.append(piece)
                size += len(piece)
            if size <= STATUS_BYTES:
                self._held = arriving, first
                return replace(arriving.head, json=await arriving.as_json(b"".join(first), media.JSON))
        return await self._save(arriving.head, arriving.mask, _chained(first, pieces), self._announced(arriving))

    async def finish(self, reply: Reply) -> Reply:
        """Saves a call's last reply unless that is done. A failure, or a job that is still running, stays as it is."""
        if self._is_saved or not 200 <= reply.status < 300 or (self._is_waiting and reply.status == 202):
            return reply
        if self._held and reply.was_read:
            return await self._save(reply, self._held[0].mask, _chained(self._held[1], None))
        self._is_waiting = False
        return await read_whole(replace(reply, was_read=False), self, self._settings.max_nesting)

    async def _save(self, head: Reply, mask: Mask, pieces: AsyncIterator[bytes], expected: int = 0) -> Reply:
        call, masker = self._call, PieceMasker(mask)
        name, content_type = call.named_file(head, head.headers.get("content-type", ""))

        async def masked() -> AsyncIterator[bytes]:
            size = 0
            async with aclosing(in_chunks(pieces)) as chunks:
                async for chunk in chunks:
                    yield await call.work.in_thread(call.context, masker.feed, chunk) if mask.reach else chunk
                    size += len(chunk)
                    call.progress(f"Saved {size:,}{f' of {expected:,}' if expected else ''} bytes")
            yield masker.feed(b"", is_last=True)

        try:
            file = await self._files.add(call.context, name, content_type, masked(), expected)
        except BridgeError as error:
            raise self._unsaved(head, error) from None
        self._is_saved = True
        reply = summed_up(call, head, Saved(file, masker.count, head.headers.get(NEXT_HEADER)), None, None)
        if masker.count:
            hidden = f"The file differs from what the API sent: credentials in it were replaced by {MASK}."
            reply.notice = reply.headers[NOTICE_HEADER] = " ".join(filter(None, [reply.notice, hidden]))
        return reply

    def _announced(self, arriving: Arriving) -> int:
        length = arriving.head.headers.get("content-length", "")
        is_of_the_body = arriving.seconds and self._target.method != "HEAD"
        return int(length) if is_of_the_body and re.fullmatch("[0-9]{1,18}", length) else 0

    async def _in_time(self, arriving: Arriving) -> AsyncIterator[bytes]:
        """Yields a reply's pieces. It may take long, as long as they keep coming."""
        loop, silence = asyncio.get_running_loop(), arriving.seconds
        while True:
            try:
                # A reply that came whole is saved however late it is.
                async with asyncio.timeout_at(min(self._deadline, loop.time() + silence) if silence else None):
                    piece = await anext(arriving.pieces, None)
                if silence and loop.time() > self._deadline:
                    raise TimeoutError
            except TimeoutError:
                raise self._too_slow(silence if loop.time() < self._deadline - 0.01 else None) from None
            if piece is None:
                return
            yield piece

    def _too_slow(self, silence: float | None) -> BridgeError:
        if silence:
            message = f"The API sent nothing for {silence:g} s."
        elif self._call.seconds:
            message = f"It did not end in time. This call's `timeout` is {self._call.seconds:g} s."
        else:
            return limit_error("The time that it took", "file_transfer_seconds", self._settings.file_transfer_seconds)
        return BridgeError("unavailable", message, reason="upstream_timeout", retryable=True)

    def _unsaved(self, head: Reply, error: BridgeError) -> BridgeError:
        cause, reads = cause_of(error), self._target.effect == "read"
        self._call.record.upstream_status = head.status
        warning = "" if reads else " The call has taken effect, so do not repeat it."
        return BridgeError(
            cause.code,
            f"The API answered HTTP {head.status}, but its reply was not saved. {cause.message}{warning}",
            reason=cause.reason,
            details=cause.details | {"status": head.status},
            retryable=cause.retryable and reads,
            status=error.status,
        )


async def _chained(first: list[bytes], rest: AsyncIterator[bytes] | None) -> AsyncIterator[bytes]:
    while first:
        yield first.pop(0)
    if rest:
        async for piece in rest:
            yield piece
