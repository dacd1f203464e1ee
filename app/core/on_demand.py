"""Leaves what few requests need to be loaded by the first of them, in a thread, so that calls go on meanwhile."""

import asyncio
from collections.abc import Callable
from importlib import import_module
from threading import Lock
from types import ModuleType
from typing import Generic, TypeVar

Part = TypeVar("Part")

# Two threads that import parts of one library can each be given the other's module half made.
_one_at_a_time = Lock()
_modules: dict[str, ModuleType] = {}


class OnDemand(Generic[Part]):
    """A part that is made when it is first asked for."""

    def __init__(self, make: Callable[[], Part]) -> None:
        self.made: Part | None = None
        self._make = make
        self._turn = asyncio.Lock()

    async def get(self) -> Part:
        if self.made is None:
            async with self._turn:
                if self.made is None:
                    self.made = await _in_thread(self._make)
        return self.made


async def imported(name: str) -> ModuleType:
    if name not in _modules:
        _modules[name] = await _in_thread(lambda: import_module(name))
    return _modules[name]


async def _in_thread(load: Callable[[], Part]) -> Part:
    def run() -> Part:
        with _one_at_a_time:
            return load()

    return await asyncio.to_thread(run)
