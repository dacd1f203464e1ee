"""How soon a change reaches another replica, and how soon an excess is refused: `python -m benchmarks.reactions`."""

import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness.excesses import EXCESSES, beside_other_calls, capped_service
from benchmarks.harness.programs import Postgres
from benchmarks.harness.samples import found, herd
from benchmarks.harness.service import Client, Server, ok, scope

ROUNDS = 20
OPERATIONS = 1000
REPEATS = 3


def seconds_until(condition: Callable[[], object]) -> float:
    started = time.perf_counter()
    while not condition():
        time.sleep(0.002)
    return time.perf_counter() - started


def one_round(here: Client, there: Client) -> dict[str, float]:
    """Each delay runs from the answer to the change on one replica until the other acts on it."""
    delays = {}
    ok(here.upload(herd("llamas", OPERATIONS), domain="zoo", name="herd"))
    delays["Upload, in help"] = seconds_until(lambda: there.get("/apis/zoo/~help").is_success)
    delays["Upload, in search"] = delays["Upload, in help"] + seconds_until(lambda: found(there, "llamas"))
    agent = here.holder(scope("apis/**"))
    remote = Client(there.url, agent.key)
    ok(remote.get("/~help"))
    ok(here.call("/system/sk/delete", id=agent.key_id))
    delays["Key revocation"] = seconds_until(lambda: remote.get("/~help").status_code == 401)
    ok(here.delete("/admin/specs/zoo"))
    delays["Delete, in help and search"] = seconds_until(
        lambda: there.get("/apis/zoo/~help").status_code == 404 and not found(there, "llamas")
    )
    return delays


def propagation(folder: Path) -> None:
    delays = defaultdict(list)
    with Postgres() as postgres:
        url = postgres.new_database()
        with Server(folder / "one", database_url=url) as one, Server(folder / "two", database_url=url) as two:
            for _ in range(ROUNDS):
                for change, seconds in one_round(one.admin, two.admin).items():
                    delays[change].append(seconds)
    print("| Change | Median | Slowest |\n|---|---|---|")
    for change, all_seconds in delays.items():
        print(f"| {change} | {statistics.median(all_seconds):.2f} s | {max(all_seconds):.2f} s |")


def refusals(folder: Path) -> None:
    print("\n| Input | Refused in | Slowest other call |\n|---|---|---|")
    with capped_service(folder / "capped") as server:
        for name, (send, setting, _) in EXCESSES.items():
            runs = [beside_other_calls(server, send) for _ in range(REPEATS)]
            assert all(setting in response.text for response, _ in runs), name
            slowest = max(response.elapsed for response, _ in runs).total_seconds()
            slowest_other = max(ok_call.elapsed for _, others in runs for ok_call in others).total_seconds()
            print(f"| {name} | {slowest:.2f} s | {slowest_other:.2f} s |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        propagation(Path(scratch))
        refusals(Path(scratch))
