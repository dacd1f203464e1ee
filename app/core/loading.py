"""Keeps a start short: imports cost less, and a part that few requests need is loaded by the first of them."""

import asyncio
import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

Part = TypeVar("Part")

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


class OnDemand(Generic[Part]):
    """A part that is made when it is first asked for. That happens in a thread, so that calls go on meanwhile."""

    def __init__(self, make: Callable[[], Part]) -> None:
        self.made: Part | None = None
        self._make = make
        self._turn = asyncio.Lock()

    async def get(self) -> Part:
        async with self._turn:
            if self.made is None:
                self.made = await asyncio.to_thread(self._make)
            return self.made
