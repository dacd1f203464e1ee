"""Gives freed memory back to the system, where the C library is glibc."""

import ctypes
import sys

_M_ARENA_MAX = -8


def share_among_threads() -> None:
    """Otherwise each thread gets a heap of its own, and `trim` leaves the free end of every one."""
    _call("mallopt", _M_ARENA_MAX, 1)


def trim() -> None:
    """Gives back what a large job freed, which can be tens of megabytes."""
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
