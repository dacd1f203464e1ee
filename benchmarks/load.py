"""Bounded load. Every reply is checked, so that an error cannot pass as speed."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from statistics import median, quantiles
from time import perf_counter
from typing import Any, TypeVar

import aiohttp
import msgspec
import uvloop
from msgspec import Struct
from msgspec.structs import replace

from benchmarks.processes import cpu_seconds

CONNECTIONS = 4
PACED_CONNECTIONS = 100
PACED_PER_SECOND = 200
WARM_UP_SECONDS = 0.2
PATIENCE_SECONDS = 60
JSON_HEADERS = {"accept": "application/json", "content-type": "application/json"}

Name = TypeVar("Name")


class Call(Struct, frozen=True):
    """A POST, or a GET if it has no body. The body is made anew each time, since MCP requests need their own ids."""

    url: str
    headers: dict[str, str]
    body: Callable[[], Any] | None
    is_right: Callable[[Any], bool]
    expect: Callable[[Any], Future[bytes]] | None = None
    """Given a body, the reply to it, for a server that sends replies on another connection."""


class Workload(Struct, frozen=True):
    call: Call
    pids: list[int]


class Answer(Struct, frozen=True):
    value: Any
    headers: Mapping[str, str]


def reconnecting(call: Call) -> Call:
    """The same call, on a new connection each time."""
    return replace(call, headers=call.headers | {"connection": "close"})


def once(call: Call) -> Answer:
    async def run() -> Answer:
        async with aiohttp.ClientSession() as session:
            return await _send(session, call)

    return uvloop.run(run())


def calls_in(seconds: float, call: Call, connections: int = CONNECTIONS) -> int:
    """Repeats the call on each connection, and counts the answers."""
    return uvloop.run(_repeat(call, seconds, connections))


def cpu_per_call(workloads: dict[Name, Workload], rounds: int, seconds: float) -> dict[Name, float]:
    """Median milliseconds. Each round runs every workload, so that a noisy spell falls on all alike."""
    for workload in workloads.values():
        once(workload.call)
        calls_in(WARM_UP_SECONDS, workload.call)
    samples: dict[Name, list[float]] = {name: [] for name in workloads}
    for _ in range(rounds):
        for name, workload in workloads.items():
            before = cpu_seconds(workload.pids)
            count = calls_in(seconds, workload.call)
            samples[name].append((cpu_seconds(workload.pids) - before) * 1000 / count)
    return {name: median(values) for name, values in samples.items()}


def latencies(calls: list[Call]) -> list[float]:
    """Milliseconds for each call, one at a time."""

    async def run() -> list[float]:
        async with aiohttp.ClientSession() as session:
            return [await _timed(session, call) for call in calls]

    return uvloop.run(run())


def latencies_during(work: Callable[[], object], *calls: Call) -> list[float]:
    """Calls leave at a steady rate, answered or not, so that a stall counts for every call that it holds up."""

    async def run() -> list[float]:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=PACED_CONNECTIONS)) as session:
            await _send(session, calls[0])
            working, start = asyncio.create_task(asyncio.to_thread(work)), perf_counter()
            sent = []
            while not working.done():
                sent.append(asyncio.create_task(_timed(session, calls[len(sent) % len(calls)])))
                await asyncio.sleep(start + len(sent) / PACED_PER_SECOND - perf_counter())
            await working
            return await asyncio.gather(*sent)

    return uvloop.run(run())


def percentile(values: Sequence[float], percent: int) -> float:
    return quantiles(values, n=100, method="inclusive")[percent - 1]


async def _repeat(call: Call, seconds: float, connections: int) -> int:
    end = perf_counter() + seconds

    async def caller(session: aiohttp.ClientSession) -> int:
        count = 0
        while perf_counter() < end:
            await _send(session, call)
            count += 1
        return count

    async with aiohttp.ClientSession() as session:
        return sum(await asyncio.gather(*(caller(session) for _ in range(connections))))


async def _timed(session: aiohttp.ClientSession, call: Call) -> float:
    start = perf_counter()
    await _send(session, call)
    return (perf_counter() - start) * 1000


async def _send(session: aiohttp.ClientSession, call: Call) -> Answer:
    message = call.body() if call.body else None
    method, body = ("POST", msgspec.json.encode(message)) if call.body else ("GET", None)
    elsewhere = call.expect(message) if call.expect else None
    async with session.request(method, call.url, headers=call.headers, data=body) as response:
        content = await response.read()
    if elsewhere and response.ok:
        async with asyncio.timeout(PATIENCE_SECONDS):
            content = await asyncio.wrap_future(elsewhere)
    elif response.content_type == "text/event-stream":
        content = content.rpartition(b"\ndata:")[2]
    value = msgspec.json.decode(content) if response.ok and content else None
    if not (response.ok and call.is_right(value)):
        raise RuntimeError(f"Wrong reply from {call.url}: HTTP {response.status} {content[:500]!r}")
    return Answer(value, response.headers)
