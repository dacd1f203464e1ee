import asyncio
import os
from contextlib import closing

import psutil
import pytest

from app.core.children import ChildPool
from benchmarks.harness.service import eventually


def pid_of_next(pool):
    return asyncio.run(pool.run(60, os.getpid))


def test_a_thread_uses_the_idle_child_and_drops_one_that_failed():
    with closing(ChildPool(1, idle_seconds=60)) as pool:
        first = pid_of_next(pool)
        assert pool.run_now(sum, stream=[1, 2]) == 3
        assert pid_of_next(pool) == first
        with pytest.raises(TypeError):
            pool.run_now(sum, stream=["a"])
        assert not psutil.pid_exists(first)
        second = pid_of_next(pool)
    assert not psutil.pid_exists(second)


def test_idle_children_leave():
    with closing(ChildPool(1, idle_seconds=0.05)) as pool:
        for _ in range(2):
            pid = pid_of_next(pool)
            eventually(lambda pid=pid: not psutil.pid_exists(pid))
