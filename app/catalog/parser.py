"""Runs ingest in child processes, which start on demand and leave when idle to give their memory back."""

import asyncio
import pickle
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from typing import Any, cast

from app.errors import BridgeError, invalid, over_limit
from app.settings import Settings
from ingest.differences import Comparison
from ingest.rows import CollectionRows, IngestError, Source
from ingest.sources import PackedSource

PROCESSES = 2
IDLE_SECONDS = 3


class Parser:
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

    async def close(self) -> None:
        for process in list(self._idle):
            self._dismiss(process)
            await process.wait()

    async def _run(self, job: str, *arguments: Any) -> Any:
        async with self._slots:
            process = await self._take()
            try:
                result = await self._ask(process, pickle.dumps((job, (*arguments, self._settings.ingest_limits))))
            except BaseException:
                _kill(process)
                raise
            self._idle[process] = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._dismiss, process)
        if isinstance(result, IngestError):
            raise invalid(str(result))
        if isinstance(result, MemoryError):
            raise _died()
        if isinstance(result, Exception):
            raise result
        return result

    async def _ask(self, process: Process, message: bytes) -> Any:
        assert process.stdin and process.stdout
        seconds = self._settings.ingest_timeout
        try:
            async with asyncio.timeout(seconds):
                process.stdin.writelines([len(message).to_bytes(8), message])
                await process.stdin.drain()
                length = int.from_bytes(await process.stdout.readexactly(8))
                return pickle.loads(await process.stdout.readexactly(length))
        except TimeoutError:
            raise invalid(over_limit("The time to read this document", "ingest_timeout", seconds)) from None
        except (asyncio.IncompleteReadError, ConnectionError) as error:
            raise _died() from error

    async def _take(self) -> Process:
        while self._idle:
            process, dismissal = self._idle.popitem()
            dismissal.cancel()
            if process.returncode is None:
                return process
        # -P keeps the working directory off its import path. In a session of its own, it misses the signals that
        # ask the service to finish its work, and it ends anyway when its input closes.
        command = (sys.executable, "-P", "-m", "ingest.worker")
        return await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, start_new_session=True)

    def _dismiss(self, process: Process) -> None:
        self._idle.pop(process).cancel()
        _kill(process)


def _died() -> BridgeError:
    cause = "The process that reads documents died, perhaps out of memory. Nothing was stored; try again."
    return BridgeError("unavailable", cause, retryable=True)


def _kill(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
