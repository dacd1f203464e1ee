"""Keeps Python's collector of reference cycles from stopping every call for long.

A full collection looks at every object, which with a warm catalog takes over 100 ms. So whatever survives one is set
aside, and the next looks only at newer objects. What is set aside is still freed when nothing refers to it, unless it
is in a cycle. Those are collected at a quiet moment, or else once a minute.
"""

import gc
from math import inf
from time import monotonic
from typing import Any

OLDEST_GENERATION = 2
LONGEST_WAIT_SECONDS = 60


class Collector:
    """Only for a process that does nothing but serve."""

    def __init__(self) -> None:
        self._due = inf
        gc.freeze()
        gc.callbacks.append(self._set_survivors_aside)

    def collect_if_due(self, *, is_quiet: bool) -> None:
        if self._due < (inf if is_quiet else monotonic()):
            gc.unfreeze()
            gc.collect()
            self._due = inf

    def _set_survivors_aside(self, phase: str, info: dict[str, Any]) -> None:
        if phase == "stop" and info["generation"] == OLDEST_GENERATION:
            gc.freeze()
            self._due = min(self._due, monotonic() + LONGEST_WAIT_SECONDS)
