"""What the service and a script's worker say to each other.

A script runs in steps. Each ends when the script has to wait, and names the calls to make meanwhile. Values cross as
JSON, so the service never builds or walks what a script has made.
"""

import gc
from collections.abc import Generator
from typing import Any

from msgspec import Struct

from app.core.errors import BridgeError
from app.settings import Settings


class Limits(Struct):
    """The settings that a worker needs, under the same names. It is never sent the service's keys."""

    script_cpu_seconds: float
    script_bytes: int
    script_calls: int
    script_calls_at_once: int
    script_output_bytes: int
    max_argument_bytes: int
    max_reply_bytes: int
    max_nesting: int

    @classmethod
    def of(cls, settings: Settings) -> "Limits":
        return cls(*(getattr(settings, name) for name in cls.__struct_fields__))


class Request(Struct):
    """One `call(path, arguments)`."""

    id: int
    line: int | None
    path: str
    arguments: bytes | BridgeError
    """A JSON object, or why there is none."""


class Answer(Struct):
    id: int
    json: bytes
    is_error: bool = False


class Step(Struct, kw_only=True):
    line: int | None = None
    output: str = ""
    """All that was printed so far."""


class Waiting(Step):
    requests: list[Request]
    seconds: float | None
    """When to go on even if no call has been answered."""


class Finished(Step):
    result: bytes
    unmade: int
    """The calls that were still waiting for room."""


class Failed(Step):
    error: BridgeError
    call_id: int | None = None
    """The call whose failure the script did not catch."""


Steps = Generator[Waiting, list[Answer], Finished | Failed]

_script: Any = None


def start(code: str, limits: Limits) -> Step:
    """In a worker, drops any script that was given up, and takes the first step of a new one."""
    global _script
    # Imported here, so that the service itself never loads the sandbox.
    from app.scripts.interpreter import Script

    if _script:
        _script.close()
    else:
        # A worker collects after each step, and would look through all its modules every time.
        gc.freeze()
    _script = Script(code, limits).steps()
    return resume(None)


def resume(answers: list[Answer] | None) -> Step:
    try:
        step: Step = _script.send(answers)
    except StopIteration as end:
        step = end.value
    return step
