"""Counts calls in moving windows, in memory or in Redis."""

import math
import time
from contextlib import suppress
from functools import lru_cache

from limits import RateLimitItem, parse_many
from limits.aio.storage import MemoryStorage, RedisStorage
from limits.aio.strategies import MovingWindowRateLimiter
from limits.errors import ConfigurationError, StorageError

from app.core import logs
from app.core.errors import BridgeError, invalid
from app.settings import SetupError

REDIS_SECONDS = 2
REDIS_SCHEMES = ("redis://", "rediss://", "redis+unix://")
MOST_CALLS = 10**9
LONGEST_WINDOW_SECONDS = 366 * 24 * 3600


@lru_cache(maxsize=1024)
def parse(text: str) -> list[RateLimitItem]:
    try:
        limits = parse_many(text)
    except ValueError:
        limits = []
    if not limits or not all(map(_is_countable, limits)):
        raise invalid(f"`rateLimit` must look like `60/minute` or `5/second;1000/day`, not {text[:80]!r}.")
    # A call that a short window refuses must not use up a long one.
    return sorted(limits, key=lambda limit: limit.get_expiry())


def _is_countable(limit: RateLimitItem) -> bool:
    return 1 <= limit.amount <= MOST_CALLS and limit.get_expiry() <= LONGEST_WINDOW_SECONDS


def _storage_for(redis_url: str) -> MemoryStorage | RedisStorage:
    """Connects only when it is first used."""
    if not redis_url:
        return MemoryStorage()
    if redis_url.startswith(REDIS_SCHEMES):
        with suppress(ValueError, ConfigurationError):
            return RedisStorage(
                f"async+{redis_url}",
                implementation="redispy",
                wrap_exceptions=True,
                socket_timeout=REDIS_SECONDS,
                socket_connect_timeout=REDIS_SECONDS,
            )
    raise SetupError("SPECBRIDGE_REDIS_URL must look like redis://host:6379/0, rediss://host or redis+unix:///path.")


class Windows:
    def __init__(self, redis_url: str) -> None:
        self._storage = _storage_for(redis_url)
        self._windows = MovingWindowRateLimiter(self._storage)

    async def close(self) -> None:
        if isinstance(self._storage, RedisStorage):
            await self._storage.bridge.get_connection().aclose()  # type: ignore[attr-defined]

    async def spend(self, text: str, kind: str, subject: str) -> None:
        try:
            for limit in parse(text):
                if not await self._windows.hit(limit, kind, subject):
                    window = await self._windows.get_window_stats(limit, kind, subject)
                    seconds = max(1, math.ceil(window.reset_time - time.time()))
                    message = f"This {kind} is limited to {limit}. Try again in {seconds} s."
                    raise BridgeError("rate_limited", message, retryable=True, headers={"retry-after": str(seconds)})
        except StorageError as error:
            logs.outage("Redis", str(error.storage_error))
            message = "Redis, which counts calls for rate limits, cannot be reached. Nothing was sent."
            raise BridgeError("unavailable", message, retryable=True) from error
