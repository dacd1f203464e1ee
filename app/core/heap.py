"""Gives freed memory back to the system."""

import ctypes
import sys


def trim() -> None:
    """Has glibc give back what a large job freed: tens of megabytes for each thread, which it would keep."""
    if sys.platform == "linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        malloc_trim(0)
