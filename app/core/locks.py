"""A lock that the processes of one machine share."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """Waits for the file's lock, and holds it until the block or the process ends."""
    file.parent.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":
        # It works everywhere, but importing it takes as long as starting Python.
        from filelock import FileLock

        with FileLock(file):
            yield
    else:
        import fcntl

        descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
