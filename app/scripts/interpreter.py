"""Drives one script in the Monty sandbox. This runs in a worker process, and Monty in a process below that."""

import json
import sys
from collections import deque
from collections.abc import Generator
from functools import cache
from time import monotonic
from typing import Any, Literal

from pydantic_monty import (
    ExternalResult,
    ExternalSettledResult,
    FunctionSnapshot,
    FutureSnapshot,
    Monty,
    MontyComplete,
    MontyCrashedError,
    MontyRuntimeError,
    MontySyntaxError,
    ResourceLimits,
    SourceRange,
)

from app.core.errors import BridgeError, invalid, limit_error
from app.scripts.steps import Answer, Failed, Finished, Limits, Request, Steps, Waiting
from app.scripts.values import arguments_json, result_json

SOURCE = "<python-input-0>"
PATH_LENGTH = 2_000
MESSAGE_LENGTH = 2_000
# Monty counts each time that it turns to us. Calls have their own limit, so this one is met by a loop of sleeps.
SPARE_TURNS = 20_000
TURNS_PER_CALL = 4
USAGE = "Write `await call(path, arguments)`, with a tool's path as a str and its arguments as a dict."
MODULES = (
    "asyncio, base64, bisect, collections, copy, csv, dataclasses, datetime, decimal, functools, hashlib, itertools, "
    "json, math, random, re, statistics, time, tomllib and typing"
)


@cache
def _sandbox() -> Monty:
    """Lasts as long as the worker."""
    # By the processor's clock, which Monty has only on Linux, a busy machine takes no time from a script. It needs
    # some `request_timeout`, although it is the service that stops a script whose time is up.
    clock: Literal["cpu", "wall"] = "cpu" if sys.platform == "linux" else "wall"
    return Monty(max_processes=1, execution_clock=clock, request_timeout=10**6).__enter__()


def call(path: Any, arguments: Any = None) -> tuple[str, dict[Any, Any]]:
    """Checks what a script gave to its `call`."""
    if not (isinstance(path, str) and len(path) <= PATH_LENGTH and isinstance(arguments, dict | None)):
        raise TypeError
    return path, arguments or {}


class Script:
    def __init__(self, code: str, limits: Limits) -> None:
        # Python reads every line ending as "\n", also inside a string of several lines. The sandbox would keep them.
        code = code.replace("\r\n", "\n").replace("\r", "\n")
        self._code, self._bytes, self._limits = code, code.encode(), limits
        self._line: int | None = None
        """Where it last turned to us."""
        self._printed, self._unshown = bytearray(), 0
        self._call_count = 0
        self._queued: deque[Request] = deque()
        self._running = 0
        self._pending: list[int] = []
        """The calls and sleeps that were open when it last waited."""
        self._sleeps: dict[int, float] = {}
        self._settled: dict[int, ExternalSettledResult] = {}
        self._failed_calls: dict[str, int] = {}

    def steps(self) -> Steps:
        limits = ResourceLimits(
            max_feed_duration_secs=self._limits.script_cpu_seconds,
            max_memory=self._limits.script_bytes,
            max_suspensions=SPARE_TURNS + TURNS_PER_CALL * self._limits.script_calls,
        )
        try:
            with _sandbox().checkout(limits=limits, os_policy={"sleep": "call_host"}) as session:
                state = session.feed_start(self._code, external_lookup={"call": call}, print_callback=self._print)
                while not isinstance(state, MontyComplete):
                    self._line = self._line_at(state.position) or self._line
                    if isinstance(state, FutureSnapshot):
                        state = state.resume((yield from self._next_settled(state.pending_call_ids)))
                    elif not isinstance(state, FunctionSnapshot):
                        state = state.resume_auto()
                    elif (answer := (yield from self._function(state))) is not None:
                        state = state.resume(answer)
                    else:
                        state = state.resume_auto()
                return self._finished(state.output)
        except BridgeError as error:
            return Failed(error, line=self._line, output=self._output)
        except (MontySyntaxError, MontyRuntimeError) as error:
            return self._raised(error)
        except MontyCrashedError as error:
            return Failed(self._out_of_time() if error.timed_out else self._out_of_memory(), output=self._output)

    def _function(self, asked: FunctionSnapshot) -> Generator[Waiting, list[Answer], ExternalResult | None]:
        """Answers a function that the script does not define. With None, Monty raises what fits."""
        match asked.function_name, asked.is_os_function:
            case "call", False:
                try:
                    path, arguments = call(*asked.args, **asked.kwargs)
                except TypeError:
                    return {"exception": TypeError(USAGE)}
                self._queue(asked.call_id, path, arguments)
                return {"future": ...}
            case "asyncio.sleep", True:
                self._sleeps[asked.call_id] = monotonic() + asked.args[0]
                return {"future": ...}
            case "time.sleep", True:
                until = monotonic() + asked.args[0]
                while monotonic() < until:
                    yield from self._wait(until)
                return {"return_value": None}
        return None

    def _queue(self, call_id: int, path: str, arguments: dict[Any, Any]) -> None:
        """A call waits here until the script next waits, and there is room for it."""
        self._call_count += 1
        if self._call_count > self._limits.script_calls:
            raise limit_error("The number of the script's calls", "script_calls", self._limits.script_calls)
        try:
            content: bytes | BridgeError = arguments_json(arguments, self._limits)
        except BridgeError as error:
            content = error.with_traceback(None)
        self._queued.append(Request(call_id, self._line, path, content))

    def _next_settled(self, pending: list[int]) -> Generator[Waiting, list[Answer], dict[int, ExternalSettledResult]]:
        self._pending = pending
        while True:
            for ended in [each for each, until in self._sleeps.items() if until <= monotonic()]:
                del self._sleeps[ended]
                self._settled[ended] = {"return_value": None}
            if settled := {each: self._settled.pop(each) for each in pending if each in self._settled}:
                return settled
            yield from self._wait(min(self._sleeps.values(), default=None))

    def _wait(self, until: float | None) -> Generator[Waiting, list[Answer], None]:
        room = min(self._limits.script_calls_at_once - self._running, len(self._queued))
        requests = [self._queued.popleft() for _ in range(room)]
        seconds = None if until is None else until - monotonic()
        answers = yield Waiting(requests, seconds, line=self._line, output=self._output)
        self._running += room - len(answers)
        for answer in answers:
            self._settled[answer.id] = self._as_result(answer)

    def _as_result(self, answer: Answer) -> ExternalSettledResult:
        if answer.is_error:
            # Monty's exceptions hold one string and nothing else.
            self._failed_calls[text := answer.json.decode()] = answer.id
            return {"exception": RuntimeError(text)}
        try:
            return {"return_value": json.loads(answer.json)}
        except (ValueError, RecursionError) as error:
            return {"exception": ValueError(f"The call was made, but a script cannot hold its reply: {error}")}

    def _finished(self, result: Any) -> Finished | Failed:
        if forgotten := next((each for each in self._queued if each.id not in self._pending), None):
            error = invalid("This call was never awaited, so it was not made.", "script_failed")
            return Failed(error, line=forgotten.line, output=self._output)
        self._line = None
        return Finished(result_json(result, self._limits), len(self._queued), output=self._output)

    def _raised(self, raised: MontySyntaxError | MontyRuntimeError) -> Failed:
        line = next((frame.line for frame in reversed(raised.traceback()) if frame.filename == SOURCE), None)
        message, text = raised.display("msg"), raised.display("type-msg")
        if text.startswith("TimeoutError: feed time limit exceeded"):
            error = self._out_of_time()
        elif text.startswith("MemoryError"):
            error = self._out_of_memory()
        else:
            advice = f". A script has {MODULES}." if text.startswith("ModuleNotFoundError") else ""
            advice = f". {USAGE}" if "'coroutine' object" in text else advice
            error = invalid(text[:MESSAGE_LENGTH] + advice, "script_failed")
        return Failed(error, self._failed_calls.get(message), line=line, output=self._output)

    def _out_of_time(self) -> BridgeError:
        return limit_error("The script's computing time", "script_cpu_seconds", self._limits.script_cpu_seconds)

    def _out_of_memory(self) -> BridgeError:
        return limit_error("The script's memory", "script_bytes", self._limits.script_bytes)

    def _line_at(self, position: SourceRange) -> int | None:
        return self._bytes.count(b"\n", 0, position.start) + 1 if position.filename == SOURCE else None

    def _print(self, _stream: str, text: str) -> None:
        content, room = text.encode(), self._limits.script_output_bytes - len(self._printed)
        self._printed += content[:room]
        self._unshown += max(len(content) - room, 0)

    @property
    def _output(self) -> str:
        shown = self._printed.decode(errors="ignore")
        return f"{shown}\n[{self._unshown} more bytes were printed]" if self._unshown else shown
