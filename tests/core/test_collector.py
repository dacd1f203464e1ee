import subprocess
import sys

# In a process of its own, since it changes the whole interpreter.
PROGRAM = """
import gc, weakref
from app.core.collector import Collector

class Cycle:
    def __init__(self):
        self.itself = self

collector, cycle = Collector(), Cycle()
watched = weakref.ref(cycle)
gc.collect()
del cycle
gc.collect()
collector.collect_if_due(is_quiet=False)
print(watched() is not None)
collector.collect_if_due(is_quiet=True)
print(watched() is not None)
"""


def test_a_cycle_that_was_set_aside_is_collected_at_a_quiet_moment():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["True", "False"]
