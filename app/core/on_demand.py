"""Leaves a part that few requests need to be loaded by the first of them."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

Part = TypeVar("Part")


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
