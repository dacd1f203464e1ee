"""Specbridge beside the fastest peer, a Node.js server that stores and indexes nothing."""

import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from app.settings import Settings
from benchmarks.load import CONNECTIONS, Workload, cpu_per_call, once, reconnecting
from benchmarks.mcp_calls import HANDSHAKE, VERSIONS
from benchmarks.meaning import wait_for_meaning
from benchmarks.node_peer import PACKAGE, VERSION, node_peer
from benchmarks.operations import GITHUB_LABEL
from benchmarks.ours import Hit, Ours
from benchmarks.processes import resident_megabytes
from benchmarks.table import Table, hardware, progress
from benchmarks.warm_up import warm_up_ours

SCOPE = "apis/github/**"
CALL_SECONDS = 1
CALL_ROUNDS_PER_ROUND = 2
# The peer's calls get cheaper for some seconds, as its code is compiled.
PEER_WARM_UP_SECONDS = 4
# Longer than either waits before it gives memory back.
IDLE_SECONDS = 12

NOTES = """\
{hardware}. {package} {version}. Medians of {rounds} interleaved rounds ({call_rounds} for calls). Meaning is measured once.

- CPU is the user and system time of all of a server's processes, exited children included. Memory is their resident size, {idle} s after the last request.
- Specbridge runs one worker on SQLite, with a scoped key, validation and audit. The peer has no key and no log, and speaks only 2025-11-25.
- A start runs from the start of the process, with bytecode cached, through `initialize` and `tools/list` to the answer of a call. Our empty start also has the upload, a search, a call by tool path, and whatever its children do before they leave.
- Calls fetch one GitHub label, {connections} at a time and each on a new connection. Every reply is checked."""  # noqa: E501


class Comparison:
    def __init__(self, github: Path, folder: Path, upstream: str) -> None:
        self._github, self._folder, self._upstream = github, folder, upstream
        self.samples: dict[str, list[float]] = defaultdict(list)

    def run_round(self, number: int) -> None:
        home = self._folder / f"home-{number}"
        with node_peer(self._github, self._upstream) as (peer, session):
            session.tool_pages()
            once(session.label_call())
            self._note("peer start", peer.cost_so_far().cpu)
            with Ours(home) as ours:
                hit, key = self._load(ours)
                ours.settle()
                self._note("empty start", ours.cost_so_far().cpu)
                time.sleep(IDLE_SECONDS)
                self._note("memory after the upload", resident_megabytes(ours.process.pid))
            with Ours(home) as ours:
                once(ours.invoke_call(key, hit, HANDSHAKE, lists_first=True))
                self._note("restart", ours.cost_so_far().cpu)
                self._note_idle("one call", ours.process.pid, peer.pid)
                theirs = {"peer call": Workload(reconnecting(session.label_call()), [peer.pid])}
                cpu_per_call(theirs, 1, PEER_WARM_UP_SECONDS)
                self._time_calls(theirs | _workloads(ours, key, hit))
                self._note_idle("many calls", ours.process.pid, peer.pid)
        with Ours(home) as ours:
            once(ours.tool_call(key, hit, GITHUB_LABEL))
            self._note("restart by tool path", ours.cost_so_far().cpu)

    def measure_meaning(self) -> None:
        home, model = self._folder / "meaning", Settings().embeddings
        with Ours(home, embeddings=model) as ours:
            hit, key = self._load(ours)
            self._note("meaning: empty start", ours.cost_so_far().cpu)
            wait_for_meaning(ours.admin)
            self._note("meaning: encoded", ours.cost_so_far().cpu)
        with Ours(home, embeddings=model) as ours, Ours(self._folder / "words") as words:
            once(ours.invoke_call(key, hit, HANDSHAKE, lists_first=True))
            self._note("meaning: restart", ours.cost_so_far().cpu)
            time.sleep(IDLE_SECONDS)
            self._note("meaning: memory", resident_megabytes(ours.process.pid))
            calls = {"meaning: call": (ours, key), "words: call": (words, self._load(words)[1])}
            self._time_calls(
                {
                    name: Workload(reconnecting(server.invoke_call(held, hit, HANDSHAKE)), server.pids)
                    for name, (server, held) in calls.items()
                }
            )
            ours.admin.catalog("search", query="give the buyer their money back")
            self._note("meaning: memory after a search", resident_megabytes(ours.process.pid))

    def _load(self, ours: Ours) -> tuple[Hit, str]:
        hit = ours.publish(self._github.read_bytes(), "github", self._upstream, GITHUB_LABEL)
        key = ours.new_key(SCOPE)
        once(ours.invoke_call(key, hit, HANDSHAKE, lists_first=True))
        return hit, key

    def _time_calls(self, workloads: dict[str, Workload]) -> None:
        for _ in range(CALL_ROUNDS_PER_ROUND):
            for name, milliseconds in cpu_per_call(workloads, 1, CALL_SECONDS).items():
                self._note(name, milliseconds)

    def _note_idle(self, after: str, ours: int, peer: int) -> None:
        time.sleep(IDLE_SECONDS)
        self._note(f"memory after {after}", resident_megabytes(ours))
        self._note(f"peer memory after {after}", resident_megabytes(peer))

    def _note(self, name: str, value: float) -> None:
        self.samples[name].append(value)


def _workloads(ours: Ours, key: str, hit: Hit) -> dict[str, Workload]:
    ways = {"endpoint tool": ours.endpoint_tool_call, "`invoke`": ours.invoke_call}
    return {
        f"{version}, {way}": Workload(reconnecting(call(key, hit, version)), ours.pids)
        for version in VERSIONS
        for way, call in ways.items()
    }


def table_of(value: dict[str, float]) -> Table:
    table, start = Table(), value["peer start"]
    table.compare("Empty start to the first MCP call, CPU", value["empty start"], start, "s", "peer", "3")
    table.compare("Restart to the first MCP call, CPU", value["restart"], start, "s", "peer", "1")
    table.compare("Restart to the first call by tool path, CPU", value["restart by tool path"], start, "s", "peer")
    for name in (name for name in value if name.startswith(VERSIONS)):
        table.compare(f"CPU per MCP call, {name}", value[name], value["peer call"], "ms", "peer", "0.7")
    for ours, theirs in (("the upload", "one call"), ("one call", "one call"), ("many calls", "many calls")):
        memory = value[f"memory after {ours}"], value[f"peer memory after {theirs}"]
        table.compare(f"Idle memory after {ours}", *memory, "MB", "peer", "0.85")
    for work, name, words, unit in (
        ("empty start to the first MCP call, CPU", "empty start", "empty start", "s"),
        ("the same until every endpoint has its vector", "encoded", "empty start", "s"),
        ("restart to the first MCP call, CPU", "restart", "restart", "s"),
        ("CPU per MCP call", "call", "words: call", "ms"),
        ("idle memory after one call", "memory", "memory after one call", "MB"),
        ("memory after a search", "memory after a search", "memory after one call", "MB"),
    ):
        table.compare(f"With meaning: {work}", value[f"meaning: {name}"], value[words], unit, "without")
    return table


def compare(corpus: Path, folder: Path, upstream: str, rounds: int) -> str:
    warm_up_ours(corpus / "github.json", upstream)
    comparison = Comparison(corpus / "github.json", folder, upstream)
    for number in range(rounds):
        progress(f"the Node peer, round {number + 1} of {rounds}")
        comparison.run_round(number)
    progress("meaning")
    comparison.measure_meaning()
    notes = NOTES.format(
        hardware=hardware(),
        package=PACKAGE,
        version=VERSION,
        rounds=rounds,
        call_rounds=rounds * CALL_ROUNDS_PER_ROUND,
        idle=IDLE_SECONDS,
        connections=CONNECTIONS,
    )
    return f"{table_of({name: median(each) for name, each in comparison.samples.items()})}\n\n{notes}"
