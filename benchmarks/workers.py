"""Calls a second with one worker and with two, on PostgreSQL, and what each worker asks of the database."""

import argparse
import re
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import psutil
import psycopg
from msgspec import Struct

from benchmarks.harness.programs import Postgres
from benchmarks.harness.service import eventually
from benchmarks.installations import Installations, installations_on
from benchmarks.load import Call, calls_in, reconnecting
from benchmarks.operations import GITHUB_LABEL
from benchmarks.ours import Hit, Ours
from benchmarks.processes import cpu_seconds, family, running
from benchmarks.table import Table, hardware, progress

ROUNDS = 5
SECONDS = 3
COUNTED_SECONDS = 10
QUIET_SECONDS = 1.2
CONNECTIONS = 32
STATEMENT = re.compile(r"LOG:  (?:statement|execute [^:]*): (INSERT INTO audit)?")


class Round(Struct, frozen=True):
    calls_a_second: float
    service: float
    """Milliseconds of CPU for a call, as are the next two."""
    database: float
    others: float
    busiest_share: float
    """Of the service's CPU, the part that one process used. Workers take connections as they come."""


def one_round(call: Call, ours: Ours, upstream_pid: int) -> Round:
    def spent() -> list[float]:
        service, database = ours.pids
        return [cpu_seconds([service]), cpu_seconds([database]), cpu_seconds([upstream_pid]) + time.process_time()]

    processes = {each: sum(each.cpu_times()[:2]) for each in family(ours.process.pid)}
    before, start = spent(), time.perf_counter()
    count = calls_in(SECONDS, call, CONNECTIONS)
    seconds = time.perf_counter() - start
    wait_until_quiet(ours)
    service, database, others = (1000 * (now - then) / count for now, then in zip(spent(), before, strict=True))
    used = [sum(each.cpu_times()[:2]) - then for each, then in processes.items()]
    return Round(count / seconds, service, database, others, max(used) / sum(used))


def wait_until_quiet(ours: Ours) -> None:
    """Waits until every worker has started, and has written its audit records."""

    def is_quiet() -> bool:
        before = cpu_seconds([ours.process.pid])
        time.sleep(QUIET_SECONDS)
        return cpu_seconds([ours.process.pid]) - before < QUIET_SECONDS / 20

    eventually(is_quiet, 60)


def compare_workers(table: Table, installations: Installations, hit: Hit, key: str, upstream_pid: int) -> None:
    """Only one service runs at a time, so that all of the database's CPU is its own."""
    rounds: dict[str, list[Round]] = defaultdict(list)
    for _ in range(ROUNDS):
        for workers in (1, 2):
            with installations.start("service", "--workers", str(workers)) as ours:
                call = ours.tool_call(key, hit, GITHUB_LABEL)
                wait_until_quiet(ours)
                calls_in(1, call, CONNECTIONS)
                wait_until_quiet(ours)
                for connections, each in (("kept", call), ("new", reconnecting(call))):
                    rounds[f"workers: {workers}, {connections} connections"].append(one_round(each, ours, upstream_pid))
    for way, done in rounds.items():
        table.figure(f"Calls a second, {way}", median(each.calls_a_second for each in done), "")
        table.figure("The busiest worker's share", 100 * median(each.busiest_share for each in done), "%")
        table.figure("The service's CPU for a call", median(each.service for each in done), "ms")
        table.figure("PostgreSQL's", median(each.database for each in done), "ms")
        table.figure("The client's and the upstream's", median(each.others for each in done), "ms")


def measure_idling(table: Table, ours: Ours) -> None:
    ours.settle()
    before = [cpu_seconds([pid]) for pid in ours.pids]
    time.sleep(COUNTED_SECONDS)
    for whose, pid, then in zip(("The service's", "PostgreSQL's"), ours.pids, before, strict=True):
        table.figure(f"{whose} CPU in an idle second", 1000 * (cpu_seconds([pid]) - then) / COUNTED_SECONDS, "ms")


def count_statements(table: Table, state: str, postgres: Postgres, work: Callable[[], int | None]) -> None:
    """Counts them in the server's log, with BEGIN and COMMIT. `work` tells how many calls it made."""
    start = postgres.log.stat().st_size
    calls = work()
    audits = STATEMENT.findall(postgres.log.read_bytes()[start:].decode())
    table.figure(f"Statements a second, {state}, but for audit rows", audits.count("") / COUNTED_SECONDS, "")
    if calls:
        time.sleep(QUIET_SECONDS)
        audits = STATEMENT.findall(postgres.log.read_bytes()[start:].decode())
        table.figure("Statements that insert an audit row, for a call", sum(map(bool, audits)) / calls, "")
    backends = [each for each in psutil.Process(postgres.pid).children() if " service " in " ".join(each.cmdline())]
    table.figure(f"Connections, {state}", len(backends), "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS", help="a folder holding github.json")
    table, github = Table(), (parser.parse_args().corpus / "github.json").read_bytes()
    with installations_on("postgresql") as installations, running("upstream.py") as upstream:
        postgres = installations.postgres
        assert postgres
        with installations.start("service") as ours:
            hit = ours.publish(github, "github", upstream.url, GITHUB_LABEL)
            key = ours.new_key("apis/github/**")
            measure_idling(table, ours)
        progress("calls")
        compare_workers(table, installations, hit, key, upstream.pid)
        progress("statements")
        with psycopg.connect(postgres.database("service")) as connection:
            connection.execute("ALTER DATABASE service SET log_statement = 'all'")
        with installations.start("service") as ours:
            wait_until_quiet(ours)
            count_statements(table, "idle", postgres, partial(time.sleep, COUNTED_SECONDS))
            call = ours.tool_call(key, hit, GITHUB_LABEL)
            calls_in(1, call, CONNECTIONS)
            wait_until_quiet(ours)
            count_statements(table, "under load", postgres, partial(calls_in, COUNTED_SECONDS, call, CONNECTIONS))
    print(f"{hardware()}. Medians of {ROUNDS} alternating rounds, over {CONNECTIONS} connections.\n\n{table}")


if __name__ == "__main__":
    main()
