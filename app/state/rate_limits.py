"""Optional limits on how often a key or a spec is called. The library that counts is loaded for the first limit."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from app.state.call_windows import Windows


def parse(text: str) -> None:
    """Refuses a text that is no limit."""
    from app.state import call_windows

    call_windows.parse(text)


class RateLimiter:
    def __init__(self, redis_url: str) -> None:
        """Refuses a URL that is not one of Redis."""
        self._windows = _windows(redis_url) if redis_url else None

    async def spend(self, text: str, kind: str, subject: str) -> None:
        """Counts one call against the limit of a `key`, a `spec` or a `collection`."""
        self._windows = self._windows or _windows("")
        await self._windows.spend(text, kind, subject)

    async def close(self) -> None:
        if self._windows:
            await self._windows.close()


def _windows(redis_url: str) -> "Windows":
    from app.state.call_windows import Windows

    return Windows(redis_url)
