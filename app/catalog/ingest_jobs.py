"""Runs ingest in child processes, which start on demand and leave when idle to give their memory back."""

import asyncio
import pickle
import sys
from contextlib import suppress
from subprocess import PIPE, Popen
from typing import Any, cast

from app.core.errors import BridgeError, invalid, limit_error
from app.settings import Settings
from ingest.common.sources import PackedSource
from ingest.diff.differences import Comparison
from ingest.rows import CollectionRows, IngestError, Source

PROCESSES = 2
IDLE_SECONDS = 3

Process = Popen[bytes]


class IngestJobs:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._slots = asyncio.Semaphore(PROCESSES)
        self._idle: dict[Process, asyncio.TimerHandle] = {}

    async def read(self, source: Source, domain: str, name: str, strict: bool) -> tuple[CollectionRows, PackedSource]:
        return cast("tuple[CollectionRows, PackedSource]", await self._run("read", source, domain, name, strict))

    async def difference(self, old: PackedSource | None, new: PackedSource) -> Comparison:
        return cast("Comparison", await self._run("difference", old, new))

    async def export(self, source: PackedSource, form: str) -> bytes:
        return cast("bytes", await self._run("export", source, form))

    def close(self) -> None:
        for process in list(self._idle):
            self._dismiss(process)

    async def _run(self, job: str, *arguments: Any) -> Any:
        async with self._slots:
            process = self._take_idle() or await asyncio.to_thread(_start)
            try:
                result = await self._ask(process, (job, (*arguments, self._settings.ingest_limits)))
            except BaseException:
                _end(process)
                raise
            self._idle[process] = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._dismiss, process)
        if isinstance(result, IngestError):
            raise invalid(str(result))
        if isinstance(result, MemoryError):
            raise _died()
        if isinstance(result, Exception):
            raise result
        return result

    async def _ask(self, process: Process, message: object) -> Any:
        seconds = self._settings.ingest_timeout
        try:
            return await asyncio.wait_for(asyncio.to_thread(_exchange, process, message), seconds)
        except TimeoutError:
            raise limit_error("The time to read this document", "ingest_timeout", seconds) from None
        except (EOFError, pickle.UnpicklingError, BrokenPipeError) as error:
            raise _died() from error

    def _take_idle(self) -> Process | None:
        while self._idle:
            process, dismissal = self._idle.popitem()
            dismissal.cancel()
            if process.poll() is None:
                return process
        return None

    def _dismiss(self, process: Process) -> None:
        self._idle.pop(process).cancel()
        _end(process)


def _start() -> Process:
    """Not through the event loop, whose way of starting a process stops every call for tens of milliseconds."""
    # -P keeps the working directory off its import path. In a session of its own, it misses the signals that ask the
    # service to finish its work, and it ends anyway when its input closes.
    return Popen([sys.executable, "-P", "-m", "ingest.worker"], stdin=PIPE, stdout=PIPE, start_new_session=True)


def _exchange(process: Process, message: object) -> Any:
    assert process.stdin and process.stdout
    pickle.dump(message, process.stdin)
    process.stdin.flush()
    return pickle.load(process.stdout)


def _died() -> BridgeError:
    cause = "The process that reads documents died, perhaps out of memory. Nothing was stored; try again."
    return BridgeError("unavailable", cause, retryable=True)


def _end(process: Process) -> None:
    # Leaving the block closes its pipes and waits for it.
    with suppress(BrokenPipeError), process:
        process.kill()
