"""Runs functions in child processes, for work that would hold the service's interpreter lock for long."""

import asyncio
import mmap
import os
import pickle
import signal
import sys
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from subprocess import PIPE, Popen
from threading import Condition, Thread
from time import monotonic
from typing import Any, TypeVar

Result = TypeVar("Result")

# Calls come first when both want the processor.
LOW_PRIORITY = 15


class ChildDied(OSError):
    """The process ended without an answer, or ran out of memory."""


class Child:
    """One process. A function must be importable by its name, and its arguments and result must pickle."""

    def __init__(self, memory_limit: int = 0, niceness: int = LOW_PRIORITY) -> None:
        # -P keeps the working directory off its import path. In a process group of its own, it misses the signals that
        # ask the service to finish its work, and it ends anyway when its input closes. It stays in the service's
        # session, since Linux shares the processor between sessions first, whatever their niceness.
        command = [sys.executable, "-P", "-c", f"from app.core.child import main; main({memory_limit}, {niceness})"]
        self._process = Popen(command, stdin=PIPE, stdout=PIPE, process_group=0)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def resident_bytes(self) -> int:
        """0 on systems other than Linux."""
        try:
            with open(f"/proc/{self._process.pid}/statm", "rb") as sizes:
                return int(sizes.read().split()[1]) * mmap.PAGESIZE
        except OSError:
            return 0

    def run(self, function: Callable[..., Result], *arguments: Any, stream: Iterable[Any] | None = None) -> Result:
        """Returns what the function does, or raises it. A `stream` is its first argument, sent an item at a time."""
        jobs, answers = self._process.stdin, self._process.stdout
        assert jobs and answers
        # A child that has died is reported below, with its status.
        with suppress(BrokenPipeError):
            pickle.dump((function, arguments, stream is not None), jobs)
            if stream is not None:
                for item in stream:
                    pickle.dump([item], jobs)
                pickle.dump([], jobs)
            jobs.flush()
        try:
            succeeded, value = pickle.load(answers)
        except (EOFError, pickle.UnpicklingError):
            raise ChildDied(f"A child process ended with status {self._process.wait()}.") from None
        if succeeded:
            return value  # type: ignore[no-any-return]
        raise ChildDied("A child process ran out of memory.") if isinstance(value, MemoryError) else value

    def kill(self) -> None:
        """Also kills the processes that it started."""
        if sys.platform == "win32":
            self._process.kill()
        elif self._process.returncode is None:
            # It has not been waited for, so its id is still its own. A group of the dead is an error on macOS.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        # Leaving the block closes its pipes and waits for it.
        with suppress(BrokenPipeError), self._process:
            self.kill()


class Loan:
    """A child of a pool, for as long as one user has it."""

    def __init__(self, child: Child, threads: ThreadPoolExecutor) -> None:
        self._child, self._threads = child, threads
        self.job: Future[Any] | None = None

    async def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        job: Future[Result] = self._threads.submit(self._child.run, function, *arguments)
        self.job = job
        return await asyncio.wrap_future(job)


class _Idle:
    """Children that wait for a job, each for so many seconds. Any thread may use it."""

    def __init__(self, seconds: float, most_bytes: int) -> None:
        self._seconds = seconds
        self._most_bytes = most_bytes
        self._due: dict[Child, float] = {}
        self._changed = Condition()
        self._is_watched = False

    def take(self) -> Child | None:
        with self._changed:
            while self._due:
                child, _ = self._due.popitem()
                if child.is_alive:
                    return child
                child.close()
        return None

    def put(self, child: Child) -> None:
        with self._changed:
            if not self._seconds:
                child.close()
                return
            if self._most_bytes and child.resident_bytes > self._most_bytes:
                Thread(target=child.close, name="large-child").start()  # Its end takes a while, too.
                return
            self._due[child] = monotonic() + self._seconds
            if not self._is_watched:
                self._is_watched = True
                Thread(target=self._watch, name="idle-children", daemon=True).start()

    def close(self) -> None:
        with self._changed:
            self._seconds = 0
            while child := self.take():
                child.close()
            self._changed.notify()

    def _watch(self) -> None:
        while child := self._next_due():
            child.close()

    def _next_due(self) -> Child | None:
        with self._changed:
            while self._due:
                child, due = next(iter(self._due.items()))
                if due <= monotonic():
                    del self._due[child]
                    return child
                self._changed.wait(due - monotonic())
            self._is_watched = False
        return None


class ChildPool:
    """Children start on demand, and leave when idle to give their memory back. Jobs take turns as they come."""

    def __init__(
        self,
        size: int,
        *,
        idle_seconds: float,
        most_idle_bytes: int = 0,
        memory_limit: int = 0,
        niceness: int = LOW_PRIORITY,
    ) -> None:
        """Python keeps much of the memory of a large job, so a child that has over `most_idle_bytes` leaves at once."""
        self._slots = asyncio.Semaphore(size)
        # The event loop's own way of starting a process stops every call for tens of milliseconds.
        self._threads = ThreadPoolExecutor(2 * size, "child")
        self._idle = _Idle(idle_seconds, most_idle_bytes)
        self._memory_limit = memory_limit
        self._niceness = niceness

    async def run(self, seconds: float, function: Callable[..., Result], *arguments: Any) -> Result:
        """Kills the child if it is cancelled, or if the job takes over `seconds`, which raises TimeoutError."""
        async with self.borrow() as loan, asyncio.timeout(seconds):
            return await loan.run(function, *arguments)

    def run_now(self, function: Callable[..., Result], *arguments: Any, stream: Iterable[Any]) -> Result:
        """Blocks its thread, and waits for no turn. A child whose job has failed is not used again."""
        child = self._idle.take() or Child(self._memory_limit, self._niceness)
        try:
            result = child.run(function, *arguments, stream=stream)
        except BaseException:
            child.close()
            raise
        self._idle.put(child)
        return result

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[Loan]:
        """Lends one child for several jobs. It is killed if the block ends in the middle of one."""
        async with self._slots:
            child = self._idle.take() or await self._start()
            loan = Loan(child, self._threads)
            try:
                yield loan
            finally:
                job = loan.job
                if job is None or (job.done() and not job.cancelled() and not isinstance(job.exception(), ChildDied)):
                    self._idle.put(child)
                else:
                    child.kill()
                    job.add_done_callback(lambda _: child.close())

    def close(self) -> None:
        self._idle.close()
        self._threads.shutdown()

    async def _start(self) -> Child:
        starting = self._threads.submit(Child, self._memory_limit, self._niceness)
        try:
            return await asyncio.wrap_future(starting)
        except asyncio.CancelledError:
            starting.add_done_callback(lambda done: None if done.cancelled() else done.result().close())
            raise
