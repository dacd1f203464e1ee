"""What a mounted MCP tool costs beside an endpoint, and 200 mounts beside none: `python -m benchmarks.mounts`."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from app.settings import Settings
from app.storage.database import Database, database_url
from benchmarks.harness.samples import document, parameter
from benchmarks.harness.service import ok
from benchmarks.load import Workload, cpu_per_call, once
from benchmarks.mcp_calls import McpSession
from benchmarks.ours import Ours
from benchmarks.processes import Cost, median_cost, running
from benchmarks.table import Table, hardware, progress

MOUNTS = 200
STARTS = 5
ENDPOINT = "/apis/labels/api/all/get_label"
ERAS = {"newer": "2026-07-28, JSON", "older": "2025-06-18, a session and events"}


def mount(server: Ours, path: str, url: str) -> None:
    config = {"kind": "mcp", "url": url, "authRef": "token"}
    ok(server.admin.call(f"/{path}/~register", path=path, kind="mcp", description="Labels", config=config))
    assert ok(server.admin.get(f"/{path}/~help"))["cmds"]


def add_endpoint(server: Ours, upstream: str) -> None:
    operation = {"operationId": "getLabel", "tags": ["all"], "parameters": [parameter("name", type="string")]}
    ok(server.admin.upload(document({"GET /label": operation}), domain="labels", name="api", baseUrl=upstream))
    server.admin.configure("labels", auth={"default": {"secret": "token"}}, **{"~secrets": {"token": "a-long-token"}})


def measure_calls(table: Table, home: Path, upstream: str) -> None:
    progress("Calls")
    with Ours(home) as server:
        add_endpoint(server, upstream)
        for era in ERAS:
            mount(server, era, f"{upstream}/{era}")
        server.settle()
        key, work, arguments = server.new_key("**"), {}, {"name": "slow"}
        for name, tool in {"endpoint": ENDPOINT, **{era: f"/{era}/get_label" for era in ERAS}}.items():
            by_path = server.call(key, tool, arguments, lambda reply: reply["id"] == 7)
            session = McpSession(f"{server.url}{tool.rpartition('/')[0]}/~mcp", key=key)
            over_mcp = session.tool_call("get_label", arguments, lambda reply: reply.get("body", reply)["id"] == 7)
            work[name, "by tool path"], work[name, "over MCP"] = (
                Workload(each, server.pids) for each in (by_path, over_mcp)
            )
        cpu = cpu_per_call(work, rounds=7, seconds=0.7)
    for (name, entrance), ours in cpu.items():
        if name in ERAS:
            table.compare(
                f"CPU per call {entrance} ({ERAS[name]})", ours, cpu["endpoint", entrance], "ms", "an endpoint", "2"
            )


def measure_starts(table: Table, folder: Path, upstream: str) -> None:
    homes = {count: folder / f"home-{count}" for count in (MOUNTS, 0)}
    for count, home in homes.items():
        progress(f"{count} mounts")
        with Ours(home) as server:
            add_endpoint(server, upstream)
            for number in range(count):
                mount(server, f"tools/m{number}", f"{upstream}/newer")
            server.admin.catalog("search", query="label")
        make_all_due(home)
    costs: dict[int, list[Cost]] = {count: [] for count in homes}
    for _ in range(STARTS):
        for count, home in homes.items():
            with Ours(home) as server:
                once(server.call(server.admin.key, ENDPOINT, {}, lambda reply: reply["id"] == 7))
                costs[count].append(server.cost_so_far())
            make_all_due(home)
    many, none = (median_cost(costs[count]) for count in homes)
    table.compare(f"Start with {MOUNTS} mounts until a call is answered", many.wall, none.wall, "s", "none", "11/10")
    table.compare("The same, CPU", many.cpu, none.cpu, "s", "none", "11/10")


def make_all_due(home: Path) -> None:
    """Makes it the worst case, as after a long stop."""
    with (
        closing(Database(database_url(Settings(home=str(home))))) as database,
        database.transaction(writing=True) as connection,
    ):
        connection.exec_driver_sql("UPDATE mounts SET due_at = '2000-01-01 00:00:00.000000'")


def main() -> None:
    table = Table()
    with running("labels.py") as upstream, TemporaryDirectory() as folder:
        measure_calls(table, Path(folder, "calls"), upstream.url)
        measure_starts(table, Path(folder), upstream.url)
    print(f"{hardware()}\n\n{table}")


if __name__ == "__main__":
    main()
