"""Starting the servers in `servers/`, and measuring a process together with its children."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event, Thread

import psutil
from msgspec import Struct
from platformdirs import user_cache_path

from benchmarks.harness.programs import free_port

SERVERS = Path(__file__).parent / "servers"
MEGABYTE = 1 << 20
POLL_SECONDS = 0.02
CACHE = user_cache_path("specbridge-benchmarks")


class Cost(Struct, frozen=True):
    wall: float
    cpu: float

    def __sub__(self, other: "Cost") -> "Cost":
        return Cost(self.wall - other.wall, self.cpu - other.cpu)


def median_cost(costs: list[Cost]) -> Cost:
    return Cost(median(cost.wall for cost in costs), median(cost.cpu for cost in costs))


def family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def cpu_seconds(pids: list[int]) -> float:
    """User and system time of these processes and their children, running or exited."""
    while True:
        # A child that ends meanwhile moves its time to its parent, so the sum starts again.
        with suppress(psutil.NoSuchProcess):
            return sum(sum(process.cpu_times()[:4]) for pid in pids for process in family(pid))
        if not all(map(psutil.pid_exists, pids)):
            raise RuntimeError("A server under measurement has ended.")


def resident_megabytes(pid: int) -> float:
    total = 0
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / MEGABYTE


@contextmanager
def memory_samples(pid: int, seconds: float) -> Iterator[list[float]]:
    """Resident megabytes at this interval, from the start of the block to its end."""
    samples, done = [resident_megabytes(pid)], Event()

    def sample() -> None:
        while not done.wait(seconds):
            samples.append(resident_megabytes(pid))

    sampler = Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        done.set()
        sampler.join()


class Running(Struct):
    pid: int
    url: str
    log: Path
    started: float

    def cost_so_far(self) -> Cost:
        return Cost(time.time() - self.started, cpu_seconds([self.pid]))


def running(
    script: str, *arguments: object, python: object = sys.executable, **variables: str
) -> AbstractContextManager[Running]:
    """Runs a script of `servers/`, which takes its port first."""
    return listening(lambda port: [python, SERVERS / script, port, *arguments], **variables)


@contextmanager
def listening(command_for: Callable[[int], list[object]], **variables: str) -> Iterator[Running]:
    """Runs a command on a free port, and yields once it listens."""
    port = free_port()
    command = [str(part) for part in command_for(port)]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FASTMCP_")} | variables
    with TemporaryDirectory() as folder, (log := Path(folder, "log")).open("wb") as output:
        started = time.time()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        try:
            while not _listens(port):
                if process.poll() is not None:
                    raise RuntimeError(f"{command[1]} did not start:\n{log.read_text()}")
                time.sleep(POLL_SECONDS)
            yield Running(process.pid, f"http://127.0.0.1:{port}", log, started)
        finally:
            process.kill()
            process.wait()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
