"""The one place for work whose cost a caller controls. Each principal has one job running at a time."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import monotonic
from typing import Any
from weakref import WeakValueDictionary

from app.core.children import ChildDied, ChildPool, Result
from app.core.errors import limit_error
from app.runtime.context import RequestContext
from app.settings import Settings

PROCESSES = 2
THREADS = 4
IDLE_SECONDS = 10
REST_PER_SECOND = 3
LONGEST_REST_SECONDS = 2
# Work on more than this goes to a process. Parsers hold the interpreter lock for the whole of their input.
THREAD_BYTES = 128 * 1024


class HeavyWork:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._processes = ChildPool(PROCESSES, idle_seconds=IDLE_SECONDS, memory_limit=settings.work_bytes)
        self._threads = ThreadPoolExecutor(THREADS, "work")
        self._turns: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    async def by_size(
        self, context: RequestContext, size: int, function: Callable[..., Result], *arguments: Any
    ) -> Result:
        """Runs work whose cost grows in step with `size` bytes of input."""
        return await (self.in_thread if size <= THREAD_BYTES else self.in_process)(context, function, *arguments)

    async def in_thread(self, context: RequestContext, function: Callable[..., Result], *arguments: Any) -> Result:
        """Runs work that bounds itself, or that needs this process's memory. Once started, it cannot be stopped."""
        start = partial(asyncio.get_running_loop().run_in_executor, self._threads, function, *arguments)
        return await self._to_its_end(context, "thread", start)

    async def in_process(self, context: RequestContext, function: Callable[..., Result], *arguments: Any) -> Result:
        """Runs work in a child, which is killed when the request's time or memory runs out or its caller leaves."""
        settings = self._settings
        async with context.while_wanted(), self._turn(context, "process"):
            started = monotonic()
            try:
                return await self._processes.run(settings.work_seconds - context.work_seconds, function, *arguments)
            except TimeoutError:
                raise limit_error(
                    "The time that this call's work takes", "work_seconds", settings.work_seconds
                ) from None
            except ChildDied:
                raise limit_error("The memory that this call's work takes", "work_bytes", settings.work_bytes) from None
            finally:
                context.work_seconds += monotonic() - started

    async def in_turn(
        self, context: RequestContext, function: Callable[..., Awaitable[Result]], *arguments: Any
    ) -> Result:
        """Awaits work that something which all callers share does for them. Once started, it is left to finish."""
        return await self._to_its_end(context, "shared", partial(function, *arguments))

    def close(self) -> None:
        self._processes.close()
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _to_its_end(self, context: RequestContext, place: str, start: Callable[[], Awaitable[Result]]) -> Result:
        """The turn lasts as long as the work, or hanging up would be a way to get more turns."""
        turn = self._turn(context, place)

        def end_turn(_: object) -> None:
            if context.allowance.must_give_way:
                # Light callers need the same interpreter and the same encoder, so a busy one rests between its jobs.
                rest = min(REST_PER_SECOND * (monotonic() - started), LONGEST_REST_SECONDS)
                asyncio.get_running_loop().call_later(rest, turn.release)
            else:
                turn.release()

        async with context.while_wanted():
            await turn.acquire()
            started, job = monotonic(), asyncio.ensure_future(start())
            job.add_done_callback(end_turn)
            return await asyncio.shield(job)

    def _turn(self, context: RequestContext, place: str) -> asyncio.Lock:
        return self._turns.setdefault((context.principal.share, place), asyncio.Lock())
