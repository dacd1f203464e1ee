"""Devices, on both databases: `python -m benchmarks.devices kills|idle|calls`.

`kills` sends SIGKILL to the service or to `specbridge connect` while they work off a Mailbox. It fails if an operation
is lost, runs twice, or says what is not so. `idle` measures the memory of a service that holds many sockets, and
`calls` the time of a live call through the replica that holds the socket and through another.
"""

import argparse
import asyncio
import json
import random
import resource
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from statistics import median

import psutil
from websockets.asyncio.client import connect

from benchmarks.harness.devices import Kills
from benchmarks.harness.programs import Postgres
from benchmarks.harness.service import Server, ok, scope
from benchmarks.processes import MEGABYTE, family

SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}, "limit": {"type": "integer"}}}
COMMANDS = [
    {"name": f"read_{each}", "description": f"Read sensor {each}", "inputSchema": SCHEMA, "delivery": "both"}
    for each in range(10)
]
EXPOSE = {"nodes": [{"path": "sensors", "kind": "tool", "description": "Sensors", "cmds": COMMANDS}]}
# Longer than child processes stay when idle, and than the time between two pings.
SETTLE_SECONDS = 35
HEADINGS = {
    "kills": "| Database | Kills of the service | Of the device | Operations | Succeeded, run once "
    "| Unknown, run once | Unknown, not run | Run twice |",
    "idle": "| Database | Devices | Connected in | Memory before | With them | More | Processor while idle |",
    "calls": "| Database | Through its replica | Through another, in a row | Through another, after a pause |",
}


def kills(folder: Path, database_url: str | None, options: argparse.Namespace) -> list[object]:
    sides = random.Random(options.seed)
    with Kills(folder, database_url, options.seed) as run:
        for _ in range(options.kills):
            run.kill(sides.choice(["service", "device"]))
        found = run.outcomes()
    states = found["succeeded", 1], found["result_unknown", 1], found["result_unknown", 0]
    twice = sum(runs > 1 for runs in run.runs.values())
    return [run.killed["service"], run.killed["device"], len(run.queued), *states, twice]


@asynccontextmanager
async def device(server: Server, key: str, name: str) -> AsyncIterator[None]:
    async def answer() -> None:
        async for text in socket:
            await socket.send(json.dumps({"type": "result", "id": json.loads(text)["id"], "ok": True, "value": name}))

    url, headers = f"ws{server.url[4:]}/system/device/ws?deviceId={name}", {"Authorization": f"Bearer {key}"}
    async with connect(url, additional_headers=headers, proxy=None, ping_interval=None) as socket:
        await socket.send(json.dumps({"type": "hello", "deviceId": name, "expose": EXPOSE}))
        assert json.loads(await socket.recv())["type"] == "ready"
        answering = asyncio.create_task(answer())
        yield
        answering.cancel()


def idle(folder: Path, database_url: str | None, options: argparse.Namespace) -> list[object]:
    def megabytes() -> float:
        return sum(each.memory_info().rss for each in family(server.process.pid)) / MEGABYTE

    async def hold() -> list[object]:
        await asyncio.sleep(5)
        before, started = megabytes(), time.monotonic()
        async with AsyncExitStack() as stack:
            for number, key in enumerate(keys):
                await stack.enter_async_context(device(server, key, f"d{number}"))
            seconds, process = time.monotonic() - started, psutil.Process(server.process.pid)
            await asyncio.sleep(15)
            process.cpu_percent()
            await asyncio.sleep(SETTLE_SECONDS)
            after, busy = megabytes(), process.cpu_percent()
            for number in range(len(keys)):
                called = await asyncio.to_thread(server.admin.call, f"/device/d{number}/sensors/read_0")
                assert ok(called) == f"d{number}"
        sizes = (f"{each:.0f} MB" for each in (before, after, after - before))
        return [len(keys), f"{seconds:.0f} s", *sizes, f"{busy:.1f}% of a core"]

    with Server(folder / "home", database_url=database_url) as server:
        scopes = ([scope(f"device/d{number}/**", "register")] for number in range(options.devices))
        keys = [ok(server.admin.call("/system/sk/write", owner="device", scopes=each))["secret"] for each in scopes]
        return asyncio.run(hold())


def calls(folder: Path, database_url: str | None, options: argparse.Namespace) -> list[object]:
    def timed(server: Server, count: int, pause: float) -> str:
        seconds = []
        for _ in range(count):
            time.sleep(pause * random.uniform(1, 1.1))
            started = time.perf_counter()
            ok(server.admin.call("/device/one/sensors/read_0"))
            seconds.append(time.perf_counter() - started)
        return f"{median(seconds) * 1000:.1f} ms"

    async def measure() -> list[object]:
        async with device(near, near.admin.key, "one"):
            await asyncio.sleep(1)
            return [await asyncio.to_thread(timed, *each) for each in ((near, 200, 0), (far, 200, 0), (far, 15, 1.2))]

    shared = {"database_url": database_url or f"sqlite:///{folder}/shared.db", "secret_key": "calls"}
    with Server(folder / "near", **shared) as near, Server(folder / "far", **shared) as far:
        return asyncio.run(measure())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=HEADINGS)
    parser.add_argument("--kills", type=int, default=50, help="on each database")
    parser.add_argument("--devices", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, options.devices + 1024), most_files))
    measure, heading = {"kills": kills, "idle": idle, "calls": calls}[options.what], HEADINGS[options.what]
    print(heading, "|---" * (heading.count("|") - 1) + "|", sep="\n")
    with Postgres() as postgres:
        for name, url in {"SQLite": None, "PostgreSQL": postgres.new_database()}.items():
            with tempfile.TemporaryDirectory() as folder:
                print("|", " | ".join(map(str, [name, *measure(Path(folder), url, options)])), "|", flush=True)


if __name__ == "__main__":
    main()
