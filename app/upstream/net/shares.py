"""Sharing the connections to one origin between callers."""

import asyncio
from collections import Counter, deque

# A caller may hold this fraction of the limit even when others hold all of it.
_GUARANTEED_SHARE = 1 / 8


class ConnectionShares:
    """One caller alone can use the whole limit. Others then get a few connections beyond it, and the freed ones."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._guaranteed = max(1, int(limit * _GUARANTEED_SHARE))
        self._held: dict[str, Counter[str]] = {}
        self._waiting: dict[str, dict[str, deque[asyncio.Future[None]]]] = {}

    async def take(self, origin: str, caller: str, deadline: float) -> None:
        """Raises `TimeoutError` at the deadline."""
        held = self._held.setdefault(origin, Counter())
        if self._has_room(held, caller):
            held[caller] += 1
            return
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(origin, {}).setdefault(caller, deque()).append(turn)
        try:
            async with asyncio.timeout_at(deadline):
                await turn
        except BaseException:
            # A cancelled turn stays in the queue, where `give_back` skips it.
            if not turn.cancelled():
                self.give_back(origin, caller)
            raise

    def give_back(self, origin: str, caller: str) -> None:
        held, waiting = self._held[origin], self._waiting.get(origin, {})
        held[caller] -= 1
        if not held[caller]:
            del held[caller]
        while waiting and self._has_room(held, neediest := min(waiting, key=held.__getitem__)):
            turn = waiting[neediest].popleft()
            if not waiting[neediest]:
                del waiting[neediest]
            if not turn.cancelled():
                held[neediest] += 1
                turn.set_result(None)
        if not held:
            del self._held[origin]
            self._waiting.pop(origin, None)

    def _has_room(self, held: Counter[str], caller: str) -> bool:
        return held[caller] < self._guaranteed or held.total() < self._limit
