"""The process that parses for the service, so that parsing never holds the service's interpreter lock.

It reads pickled `(job, arguments)` from standard input until that closes, and answers each with its result or its
exception.
"""

import gc
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from io import BufferedReader
from typing import Any, cast

from ingest.common.sources import PackedSource
from ingest.diff.differences import Comparison
from ingest.export import bundled, resolved
from ingest.pipeline import compare, ingest
from ingest.rows import CollectionRows, IngestError, Limits, MissingFiles, Source


def read(source: Source, domain: str, name: str, strict: bool, limits: Limits) -> tuple[CollectionRows, PackedSource]:
    return ingest(source, domain, name, limits, strict), PackedSource.of(source)


def difference(old: PackedSource | None, new: PackedSource, limits: Limits) -> Comparison:
    return compare(old.unpack() if old else None, new.unpack(), limits)


def export(source: PackedSource, form: str, limits: Limits) -> bytes:
    return (resolved if form == "resolved" else bundled)(source.unpack(), limits)


JOBS: dict[str, Callable[..., Any]] = {"read": read, "difference": difference, "export": export}


def answer(job: str, arguments: tuple[Any, ...]) -> bytes:
    try:
        return pickle.dumps(JOBS[job](*arguments))
    except (IngestError, MissingFiles, MemoryError) as refusal:
        return pickle.dumps(refusal)
    except Exception:
        return pickle.dumps(RuntimeError(traceback.format_exc()))


def main() -> None:
    requests, answers = cast("BufferedReader", sys.stdin.buffer), sys.stdout.buffer
    sys.stdout = sys.stderr
    if sys.platform != "win32":
        # Calls come first when both want the processor.
        os.nice(5)
        # With the service gone there is nobody to answer, and nothing to report.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # A document is millions of small objects without cycles: collecting while it is built only costs time.
    gc.disable()
    gc.freeze()
    while requests.peek(1):
        answers.write(answer(*pickle.load(requests)))
        answers.flush()
        gc.collect()


if __name__ == "__main__":
    main()
