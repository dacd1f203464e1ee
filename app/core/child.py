"""The loop of a child process. It runs the functions that its parent sends, until its standard input closes.

A job is the pickle of `(function, arguments, has_stream)`. A stream's items follow it, each in a list of one, and an
empty list ends them. The answer is the pickle of `(succeeded, result or exception)`.
"""

import gc
import os
import pickle
import signal
import sys
from collections import deque
from collections.abc import Iterator
from io import BufferedReader
from typing import Any, cast

JOBS_PER_FULL_COLLECTION = 100


class Crash(Exception):
    """Stands for an exception that cannot be pickled. Its text is the traceback."""


def answer(jobs: BufferedReader) -> bytes:
    function, arguments, has_stream = pickle.load(jobs)
    stream = _stream(jobs) if has_stream else iter(())
    try:
        result = function(stream, *arguments) if has_stream else function(*arguments)
        del arguments  # They may be tens of megabytes, and memory is at its peak while the answer crosses.
        return pickle.dumps((True, result))
    except Exception as error:
        import traceback

        told = traceback.format_exc()
        error.add_note(told)
        # Dropping the frames frees what the job held, which after a MemoryError is needed for the answer.
        error.__traceback__ = error.__context__ = error.__cause__ = None
        try:
            pickled = pickle.dumps((False, error))
            pickle.loads(pickled)
        except Exception:
            return pickle.dumps((False, Crash(told)))
        return pickled
    finally:
        # The parent reads no answer until it has sent everything.
        deque(stream, maxlen=0)


def _stream(jobs: BufferedReader) -> Iterator[Any]:
    while item := pickle.load(jobs):
        yield item[0]


def main(memory_limit: int, niceness: int) -> None:
    jobs, answers = cast("BufferedReader", sys.stdin.buffer), sys.stdout.buffer
    sys.stdout = sys.stderr
    if sys.platform != "win32":
        import resource

        os.nice(niceness)
        # With the service gone there is nobody to answer, and nothing to report.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if memory_limit and not 0 <= hard < memory_limit:
            resource.setrlimit(resource.RLIMIT_DATA, (memory_limit, hard))
    # A document is millions of small objects without cycles: collecting while it is built only costs time.
    gc.disable()
    done = 0
    while jobs.peek(1):
        answers.write(answer(jobs))
        answers.flush()
        done += 1
        # A full collection looks at every module and cache, which takes longer than most jobs do.
        gc.collect(0 if done % JOBS_PER_FULL_COLLECTION else 2)
