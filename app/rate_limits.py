"""Optional limits on how often a key or a spec is called."""

import math
import time
from functools import cached_property, lru_cache

from limits import RateLimitItem, parse_many
from limits.aio.storage import MemoryStorage, RedisStorage
from limits.aio.strategies import MovingWindowRateLimiter
from limits.errors import StorageError

from app.errors import BridgeError, invalid

REDIS_SECONDS = 2


@lru_cache(maxsize=1024)
def parse(text: str) -> list[RateLimitItem]:
    try:
        limits = parse_many(text)
    except ValueError:
        limits = []
    if not limits or any(limit.amount < 1 for limit in limits):
        raise invalid(f"`rateLimit` must look like `60/minute` or `5/second;1000/day`, not {text[:80]!r}.")
    return limits


class RateLimiter:
    def __init__(self, redis_url: str) -> None:
        self._redis_url = redis_url

    @cached_property
    def _windows(self) -> MovingWindowRateLimiter:
        if not self._redis_url:
            return MovingWindowRateLimiter(MemoryStorage())
        storage = RedisStorage(
            f"async+{self._redis_url}",
            implementation="redispy",
            wrap_exceptions=True,
            socket_timeout=REDIS_SECONDS,
            socket_connect_timeout=REDIS_SECONDS,
        )
        return MovingWindowRateLimiter(storage)

    async def spend(self, text: str, kind: str, subject: str) -> None:
        """Count one call against the limit of a `key`, a `spec` or a `collection`."""
        try:
            for limit in parse(text):
                if not await self._windows.hit(limit, kind, subject):
                    window = await self._windows.get_window_stats(limit, kind, subject)
                    seconds = max(1, math.ceil(window.reset_time - time.time()))
                    message = f"This {kind} is limited to {limit}. Try again in {seconds} s."
                    raise BridgeError("rate_limited", message, retryable=True, headers={"retry-after": str(seconds)})
        except StorageError as error:
            message = "Redis, which counts calls for rate limits, cannot be reached. Nothing was sent."
            raise BridgeError("unavailable", message, retryable=True) from error
