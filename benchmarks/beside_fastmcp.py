"""Specbridge beside FastMCP's `from_openapi`, on the same documents and the same loopback upstream."""

import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.fastmcp_peer import Peer, fastmcp
from benchmarks.load import (
    CONNECTIONS,
    JSON_HEADERS,
    PACED_PER_SECOND,
    Call,
    Workload,
    cpu_per_call,
    latencies_during,
    once,
    percentile,
)
from benchmarks.mcp_calls import MODERN, VERSIONS, McpSession
from benchmarks.operations import GITHUB_LABEL, STRIPE_COUPON
from benchmarks.ours import Hit, Ours
from benchmarks.processes import Cost, median_cost, resident_megabytes, running
from benchmarks.table import Table, hardware, progress
from benchmarks.warm_up import warm_up

CALL_SECONDS = 1
CALL_ROUNDS_PER_ROUND = 2
QUIET_SECONDS = 3
SCOPE = "apis/github/**"

NOTES = """\
{hardware}. FastMCP {version}. Medians of {rounds} interleaved rounds ({call_rounds} for calls).

- CPU is the user and system time of all of a server's processes, exited children included. Memory is their resident size. The client and the upstream are not counted.
- Specbridge runs one worker on SQLite, with a scoped key, validation and audit. FastMCP runs as `pip` installs it, with default settings (no key; reply validation and access log on), over Streamable HTTP.
- A load of ours runs from the upload to an empty service until a search has found an operation and a call to it is answered. FastMCP's runs from reading the file until its first `tools/list` is answered, and leaves out its start and imports ({imports:.1f} s of CPU).
- A restart runs from the start of the process, for both, with bytecode cached. An MCP client lists tools before it calls one; "call alone" spares FastMCP that list.
- Calls fetch one GitHub label over {connections} connections, and every reply is checked. A call by tool path is compared with the cheaper of FastMCP's two protocol versions.
- p99 is of {rate} calls a second, sent whether or not earlier ones were answered, while a second copy of GitHub's description is uploaded and indexed."""  # noqa: E501


class Comparison:
    """Each measuring method adds one round of samples."""

    def __init__(self, corpus: Path, folder: Path, upstream: str) -> None:
        self._github, self._stripe = corpus / "github.json", corpus / "stripe.yaml"
        self._folder, self._upstream = folder, upstream
        self.costs: dict[str, list[Cost]] = defaultdict(list)
        self.values: dict[str, list[float]] = defaultdict(list)
        self.fastmcp_version = ""

    def run_round(self, number: int) -> None:
        home = self._folder / f"github-{number}"
        with fastmcp(self._github, self._upstream) as peer:
            self._load_peer(peer)
            with Ours(home) as ours:
                hit, key = self._load_github(ours)
                self._call(ours, key, hit, peer)
        with fastmcp(self._github, self._upstream) as peer:
            self.values["FastMCP unused"].append(resident_megabytes(peer.process.pid))
            once(peer.label_call())
            self.costs["FastMCP restart"].append(peer.process.cost_so_far())
        self._restart(home, key, hit)
        with Ours(home) as ours:
            self._call_during_upload(ours, ours.tool_call(key, hit, GITHUB_LABEL))
        with Ours(self._folder / f"stripe-{number}") as ours:
            _, cost = ours.timed_publish(self._stripe.read_bytes(), "stripe", self._upstream, STRIPE_COUPON)
            self.costs["Stripe"].append(cost)

    def _load_peer(self, peer: Peer) -> None:
        self.fastmcp_version = peer.version
        self.costs["FastMCP"].append(peer.list_tools())
        self.costs["FastMCP imports"].append(peer.imports)
        once(peer.label_call())
        self.costs["FastMCP restart, listed"].append(peer.process.cost_so_far())
        self.values["FastMCP used"].append(resident_megabytes(peer.process.pid))

    def _load_github(self, ours: Ours) -> tuple[Hit, str]:
        hit, cost = ours.timed_publish(self._github.read_bytes(), "github", self._upstream, GITHUB_LABEL)
        self.costs["GitHub"].append(cost)
        self.values["unused"].append(ours.idle_megabytes())
        key = ours.new_key(SCOPE)
        McpSession(f"{ours.url}/~mcp", key=key).tool_pages()
        once(ours.invoke_call(key, hit, MODERN))
        self.values["used"].append(ours.idle_megabytes())
        McpSession(f"{ours.url}/~mcp?tools=all", key=key).tool_pages()
        self.values["all listed"].append(ours.idle_megabytes())
        return hit, key

    def _call(self, ours: Ours, key: str, hit: Hit, peer: Peer) -> None:
        with running("bare_proxy.py", self._upstream) as bare:
            proxied = Call(f"{bare.url}/label", JSON_HEADERS, lambda: GITHUB_LABEL.arguments, GITHUB_LABEL.is_answer)
            workloads = {
                "bare": Workload(proxied, [bare.pid]),
                "tool path": Workload(ours.tool_call(key, hit, GITHUB_LABEL), ours.pids),
            }
            for version, workload in peer.workloads().items():
                workloads[f"FastMCP {version}"] = workload
                workloads[f"endpoint tool {version}"] = Workload(ours.endpoint_tool_call(key, hit, version), ours.pids)
                workloads[f"`invoke` {version}"] = Workload(ours.invoke_call(key, hit, version), ours.pids)
            for _ in range(CALL_ROUNDS_PER_ROUND):
                for name, milliseconds in cpu_per_call(workloads, 1, CALL_SECONDS).items():
                    self.values[name].append(milliseconds)

    def _restart(self, home: Path, key: str, hit: Hit) -> None:
        with Ours(home) as ours:
            once(ours.tool_call(key, hit, GITHUB_LABEL))
            self.costs["by tool path"].append(ours.cost_so_far())
        with Ours(home) as ours:
            McpSession(f"{ours.url}/~mcp", key=key).tool_pages()
            once(ours.invoke_call(key, hit, MODERN))
            self.costs["over MCP"].append(ours.cost_so_far())
            self.values["restarted"].append(ours.idle_megabytes())

    def _call_during_upload(self, ours: Ours, call: Call) -> None:
        document = self._github.read_bytes()
        quiet = latencies_during(lambda: time.sleep(QUIET_SECONDS), call)
        busy = latencies_during(lambda: ours.publish(document, "second", self._upstream, GITHUB_LABEL), call)
        self.values["quiet p99"].append(percentile(quiet, 99))
        self.values["busy p99"].append(percentile(busy, 99))


def add_starts(table: Table, cost: dict[str, Cost]) -> None:
    for name, most in (("GitHub", "1/5"), ("Stripe", "1/4")):
        table.compare(f"Load {name}, CPU", cost[name].cpu, cost["FastMCP"].cpu, "s", "FastMCP, GitHub", most)
        table.compare(f"Load {name}, elapsed", cost[name].wall, cost["FastMCP"].wall, "s", "FastMCP, GitHub")
    for way, theirs, whose in (
        ("by tool path", cost["FastMCP restart, listed"], "FastMCP, list and call"),
        ("over MCP", cost["FastMCP restart, listed"], "FastMCP, list and call"),
        ("by tool path", cost["FastMCP restart"], "FastMCP, call alone"),
    ):
        table.compare(f"Restart until a call {way}, elapsed", cost[way].wall, theirs.wall, "s", whose, "1/5")
        table.compare(f"Restart until a call {way}, CPU", cost[way].cpu, theirs.cpu, "s", whose)


def add_calls(table: Table, value: dict[str, float]) -> None:
    cheapest = min(value[f"FastMCP {version}"] for version in VERSIONS)
    table.compare("CPU per call by tool path", value["tool path"], cheapest, "ms", "FastMCP", "1/5")
    table.compare("CPU per call by tool path", value["tool path"], value["bare"], "ms", "bare proxy", "2")
    for version in VERSIONS:
        for tool in ("endpoint tool", "`invoke`"):
            ours, theirs = value[f"{tool} {version}"], value[f"FastMCP {version}"]
            table.compare(f"CPU per MCP call, {version}, {tool}", ours, theirs, "ms", "FastMCP", "1/2")
    table.compare("p99 during an upload", value["busy p99"], value["quiet p99"], "ms", "quiet", "3", or_within=50)


def add_memory(table: Table, value: dict[str, float]) -> None:
    for when, ours, theirs in (
        ("before any MCP client", "unused", "FastMCP unused"),
        ("after `tools/list` and a call", "used", "FastMCP used"),
        ("after a restart, `tools/list` and a call", "restarted", "FastMCP used"),
        ("after listing every endpoint as a tool", "all listed", "FastMCP used"),
    ):
        table.compare(f"Idle memory {when}", value[ours], value[theirs], "MB", "FastMCP", "1/2")


def report(comparison: Comparison, rounds: int) -> str:
    cost = {name: median_cost(samples) for name, samples in comparison.costs.items()}
    value = {name: median(samples) for name, samples in comparison.values.items()}
    table = Table()
    add_starts(table, cost)
    add_calls(table, value)
    add_memory(table, value)
    notes = NOTES.format(
        hardware=hardware(),
        version=comparison.fastmcp_version,
        rounds=rounds,
        call_rounds=rounds * CALL_ROUNDS_PER_ROUND,
        imports=cost["FastMCP imports"].cpu,
        connections=CONNECTIONS,
        rate=PACED_PER_SECOND,
    )
    return f"{table}\n\n{notes}"


def compare(corpus: Path, folder: Path, upstream: str, rounds: int) -> str:
    warm_up(corpus / "github.json", upstream)
    comparison = Comparison(corpus, folder, upstream)
    for number in range(rounds):
        progress(f"FastMCP, round {number + 1} of {rounds}")
        comparison.run_round(number)
    return report(comparison, rounds)
