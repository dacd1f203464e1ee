"""Makes a process's first imports cheaper."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

CA_FILE = "SSL_CERT_FILE"


@contextmanager
def quick_imports() -> Iterator[None]:
    """For the first imports of a process that is ours alone, and has no other thread yet."""
    # What they make lasts as long as the process, so looking for garbage among it is wasted.
    gc.disable()
    # Importing aiohttp reads all the system's certificates twice, into contexts that we never use.
    ca_file = os.environ.get(CA_FILE)
    os.environ[CA_FILE] = os.devnull
    try:
        yield
    finally:
        del os.environ[CA_FILE]
        if ca_file is not None:
            os.environ[CA_FILE] = ca_file
        gc.freeze()
        gc.enable()
