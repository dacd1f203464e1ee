"""SIGKILL at seeded moments of an upload, on both databases: `python -m benchmarks.crashes`.

After each kill the service is started again. The run fails unless the collection is wholly old or wholly new, search
agrees with it, and an upload that was answered is there.
"""

import argparse
import random
import tempfile
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

from benchmarks.harness.crashing import PHASES, Crashes
from benchmarks.harness.programs import Postgres


def run(name: str, database_url: str | None, options: argparse.Namespace) -> None:
    moments = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as folder, Crashes(Path(folder, "home"), database_url, options.size) as crashes:
        outcomes = Counter(crashes.crash(phase, moments.random()) for phase in islice(cycle(PHASES), options.kills))
    for (landed, acknowledged, left), count in sorted(outcomes.items()):
        print(f"| {name} | {landed} | {'yes' if acknowledged else 'no'} | wholly {left} | {count} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30, help="on each database")
    parser.add_argument("--size", type=int, default=2000, help="operations in the document")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print("| Database | Killed in | Answered | Collection | Kills |\n|---|---|---|---|---|")
    run("SQLite", None, options)
    with Postgres() as postgres:
        run("PostgreSQL", postgres.new_database(), options)


if __name__ == "__main__":
    main()
