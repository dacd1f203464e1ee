"""Makes a script's calls through the pipeline, and keeps the list of them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, cast

import msgspec
from msgspec import structs

from app.core.errors import BridgeError, ErrorBody, invalid
from app.core.wire import Output
from app.runtime.arguments import Decoder
from app.runtime.call import Call
from app.runtime.jobs.job import NEXT_HEADER
from app.runtime.pipeline import Pipeline
from app.runtime.places import Target
from app.runtime.shaping import Result
from app.scripts.steps import Answer, Request
from app.state.allowances import Allowances
from app.state.audit import CANCELLED
from app.storage.audit import Entrance
from app.upstream.messages import MOCK_HEADER, NOTICE_HEADER
from ingest.common.excerpts import clip

SHOWN_ARGUMENTS = 120
SHOWN_PATH = 300
LATEST_SHOWN = 20
MOST_NOTES = 5


class Made(Output, kw_only=True):
    """A call, as a failure lists it."""

    line: int | None = None
    tool: str
    outcome: str
    """As in the audit."""
    status: int | None = None
    arguments: str | None = None
    """The beginning of a write's, by which to tell it from the others."""
    approval: str | None = None
    """The id of the approval that it waits for."""


class _Child:
    """One call. It has a context and an allowance like a request of its own, so it can be stopped alone, and what it
    holds is given back long before the script ends."""

    def __init__(self, request: Request, parent: Call) -> None:
        self.id = request.id
        self.path = request.path.strip("/").lower()
        self.context = parent.context.part()
        self.held = AsyncExitStack()
        self.made = Made(line=request.line, tool=f"/{self.path}"[:SHOWN_PATH], outcome=CANCELLED)
        self.is_dry_run = False
        self.selects = False
        self.writes = False
        """Whether it may have changed something."""


class Calls:
    def __init__(self, parent: Call, pipeline: Pipeline, decoder: Decoder, allowances: Allowances) -> None:
        self._parent, self._pipeline, self._decoder, self._allowances = parent, pipeline, decoder, allowances
        self._all: list[_Child] = []
        self._running: dict[asyncio.Task[Answer], _Child] = {}
        self.errors: dict[int, ErrorBody] = {}
        self.notes: list[str] = []
        self.has_mock = False

    def __len__(self) -> int:
        return len(self._all)

    @property
    def may_have_written(self) -> bool:
        return any(child.writes for child in self._all)

    def listed(self) -> list[Made]:
        """Leaves out the earlier reads, which can be made again."""
        start = len(self._all) - LATEST_SHOWN
        return [child.made for at, child in enumerate(self._all) if child.writes or at >= start]

    def start(self, request: Request) -> None:
        self._all.append(child := _Child(request, self._parent))
        self._running[asyncio.create_task(self._answer(child, request.arguments))] = child

    def report(self, line: int | None) -> None:
        """Tells the caller where the script is waiting."""
        self._parent.progress(f"Line {line or 1}. Calls answered: {len(self._all) - len(self._running)}")

    @asynccontextmanager
    async def answers(self, seconds: float | None) -> AsyncIterator[list[Answer]]:
        """Waits for some, or for `seconds`. They count against their caller's memory until the block ends."""
        if self._running:
            await asyncio.wait(self._running, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        else:
            await (asyncio.Event().wait() if seconds is None else asyncio.sleep(seconds))
        async with AsyncExitStack() as held:
            done = [task for task in self._running if task.done()]
            for task in done:
                held.push_async_callback(self._running.pop(task).held.aclose)
            yield [task.result() for task in done]

    async def finish_writes(self) -> None:
        """Stops the reads, and waits for the writes: one that was cut short could not be told from one not made."""
        await self._drain(stopping=[child for child in self._running.values() if not child.writes])

    async def stop(self) -> None:
        """Ends every call as if its caller had hung up."""
        # Shielded, since a cancelled request must still give back what its calls hold.
        if self._running:
            await asyncio.shield(self._drain(stopping=list(self._running.values())))

    async def _drain(self, stopping: list[_Child]) -> None:
        for child in stopping:
            child.context.leave()
        while self._running:
            async with self.answers(None):
                pass

    async def _answer(self, child: _Child, arguments: bytes | BridgeError) -> Answer:
        try:
            result = await self._call(child, arguments)
        except BridgeError as error:
            body = self.errors[child.id] = error.without_headers()
            child.made.outcome = CANCELLED if body.reason == CANCELLED else body.code
            child.writes &= not _was_refused_unsent(body)
            child.made.approval = body.approval.id if body.approval else None
            child.made.status = body.upstream.status if body.upstream else None
            return Answer(child.id, msgspec.json.encode({"tool": child.made.tool} | structs.asdict(body)), True)
        self._note(child, result)
        return Answer(child.id, msgspec.json.encode(result.value))

    async def _call(self, child: _Child, arguments: bytes | BridgeError) -> Result:
        context, record = child.context, self._parent.record

        async def read(target: Target) -> dict[str, Any]:
            if f"/{target.path}" == record.tool:
                raise invalid("A script cannot run another script. Make it a function of this one.", "nested_run")
            if isinstance(arguments, BridgeError):
                raise arguments
            async with context.while_wanted():
                await context.hold(len(arguments))
            given = await self._decoder.decode(context, arguments)
            child.is_dry_run = given.get("~dry_run") is True
            child.selects = bool(given.get("~select"))
            child.writes = target.effect != "read" and not child.is_dry_run
            # A system tool's arguments may be secrets.
            if child.writes and not target.path.startswith("system/"):
                child.made.arguments = clip(arguments[: 4 * SHOWN_ARGUMENTS].decode(errors="ignore"), SHOWN_ARGUMENTS)
            return given

        await context.confirm()
        context.allowance = await child.held.enter_async_context(self._allowances.for_request(context.principal.share))
        return await self._pipeline.call(context, cast("Entrance", record.entrance), child.path, read, "bare", record)

    def _note(self, child: _Child, result: Result) -> None:
        made = child.made
        headers = (result.reply.headers if result.reply else {}) | result.headers
        made.outcome = "dry_run" if child.is_dry_run else "mock" if MOCK_HEADER in headers else "ok"
        made.status = result.reply.status if result.reply else None
        self.has_mock |= MOCK_HEADER in headers
        if notice := result.headers.get(NOTICE_HEADER):
            self._remark(made, notice.encode("latin-1").decode())
        # A script sees no headers, so its selection may have dropped the only sign that there is more.
        handle = result.headers.get(NEXT_HEADER)
        if handle and child.selects and handle.encode() not in bytes(result.value):
            self._remark(made, f"There is more, which `~select` left out. Go on with `~next`: {handle}")

    def _remark(self, made: Made, text: str) -> None:
        note = f"Line {made.line}: {text}"
        if len(self.notes) < MOST_NOTES and note not in self.notes:
            self.notes.append(note)


def _was_refused_unsent(error: ErrorBody) -> bool:
    """An upstream's 429 has another reason than our own rate limit."""
    is_held = "approval" in error.reason and error.reason != "approval_used"
    unsent = ("bad_arguments", "not_as_expected", "not_connected")
    return is_held or error.reason in unsent or (error.reason == "rate_limited" and error.retryable)
