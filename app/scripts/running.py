"""Takes a script from its first step to its result or failure."""

import asyncio
from typing import Any

import msgspec

from app.core.children import ChildDied, Loan
from app.core.errors import BridgeError, limit_error
from app.core.wire import Output
from app.replies.file_ref import FileRef
from app.replies.outline import ReplyOutline
from app.runtime.context import RequestContext
from app.scripts import steps
from app.scripts.calls import Calls
from app.scripts.steps import Failed, Finished, Limits, Step, Waiting
from app.settings import Settings


class Ran(Output):
    result: Any
    output: str
    calls: int
    mock: bool = False
    """Whether any call was answered by a mock."""
    notes: list[str] = []
    outline: ReplyOutline | None = None
    file_ref: FileRef | None = None


async def run_script(code: str, worker: Loan, calls: Calls, context: RequestContext, settings: Settings) -> Ran:
    step = Step()
    try:
        async with context.while_wanted(), asyncio.timeout(settings.script_seconds):
            step = await worker.run(steps.start, code, Limits.of(settings))
            while isinstance(step, Waiting):
                while step.requests:
                    calls.start(step.requests.pop(0))
                calls.report(step.line)
                async with calls.answers(step.seconds) as answers:
                    step = await worker.run(steps.resume, answers)
            await calls.finish_writes()
    except TimeoutError:
        error = limit_error("The script's time", "script_seconds", settings.script_seconds)
        step = step if isinstance(step, Failed) else Failed(error, line=step.line, output=step.output)
    except ChildDied:
        step = Failed(limit_error("The script's memory", "script_bytes", settings.script_bytes), output=step.output)
    finally:
        await calls.stop()
    if isinstance(step, Failed):
        raise _failure(step, calls)
    assert isinstance(step, Finished)
    unmade = [f"The script ended before {step.unmade} more of its calls were made."] if step.unmade else []
    return Ran(msgspec.Raw(step.result), step.output, len(calls), calls.has_mock, calls.notes + unmade)


def _failure(failed: Failed, calls: Calls) -> BridgeError:
    """A call's error that the script did not catch keeps its code, so that it reads as it would without a script."""
    cause = None if failed.call_id is None else calls.errors[failed.call_id]
    body = cause or failed.error.body
    message = f"A call failed. {body.message}" if cause else body.message
    if failed.line:
        message = f"Line {failed.line}: {message}"
    if calls.may_have_written:
        message += "\nCalls that change things were already made. Do not repeat those that took effect."
    details = {
        "line": failed.line,
        "cause": cause and {"reason": cause.reason, "details": cause.details},
        "output": failed.output,
        "notes": calls.notes,
    }
    made = {"callCount": len(calls), "calls": calls.listed()}
    return BridgeError(
        body.code,
        message,
        reason="script_failed" if cause else body.reason,
        details=({} if cause else body.details) | {name: value for name, value in details.items() if value} | made,
        retryable=body.retryable and not calls.may_have_written,
        upstream=body.upstream,
        approval=body.approval,
    )
