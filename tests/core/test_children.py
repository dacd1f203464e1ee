import asyncio
import os
import sys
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


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a child's size")
def test_a_child_that_stays_large_is_not_used_again():
    with closing(ChildPool(1, idle_seconds=60, most_idle_bytes=60 << 20)) as pool:
        first = pid_of_next(pool)
        assert pid_of_next(pool) == first
        asyncio.run(pool.run(60, exec, "import sys; sys.kept = b'x' * (60 << 20)"))
        assert pid_of_next(pool) != first
        eventually(lambda: not psutil.pid_exists(first))
