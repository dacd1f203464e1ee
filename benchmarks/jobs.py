"""What ten jobs on real servers cost a model: with single calls, and with pages, waiting, files and scripts."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness.jobs import JOBS, Agent, do
from benchmarks.harness.real_servers import connect, real_servers
from benchmarks.harness.service import Server, scope

COUNTS = ("calls", "bytes_read", "bytes_written")


def row(label: str, singly: list[Agent], at_once: list[Agent]) -> str:
    totals = [[sum(getattr(agent, name) for agent in way) for way in (singly, at_once)] for name in COUNTS]
    return " | ".join([f"| {label}", *(f"{before:,} → {after:,}" for before, after in totals)]) + " |"


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with TemporaryDirectory() as folder, Server(Path(folder, "home")) as ours, real_servers() as servers:
        tools = {name: connect(ours.admin, name, server) for name, server in servers.items()}
        client, singly, at_once = ours.admin.holder(scope("apis/**")), [], []
        print("| Job | Calls | Bytes read | Bytes written |\n|---|---|---|---|")
        for job in JOBS:
            for agents in (singly, at_once):
                agents.append(Agent(client, tools))
                do(job, servers, agents[-1], singly=agents is singly)
            print(row(job.__doc__, singly[-1:], at_once[-1:]), flush=True)
        print(row("All ten", singly, at_once))


if __name__ == "__main__":
    main()
