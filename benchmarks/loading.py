"""The scale benchmark's uploads: a whole directory, and one very large document."""

import json
from time import perf_counter

from msgspec import Struct

from benchmarks.documents import Document, operations_of
from benchmarks.operations import GITHUB_LABEL
from benchmarks.ours import Ours, endpoints_of
from benchmarks.processes import MEGABYTE, Cost, memory_samples
from benchmarks.table import Table, progress


class Uploaded(Struct, frozen=True):
    document: Document
    seconds: float
    collection_id: str | None
    refusal: str | None


class Load(Struct, frozen=True):
    uploads: list[Uploaded]
    cost: Cost
    """Until search answers."""
    peak_megabytes: float


def load(ours: Ours, documents: list[Document]) -> Load:
    start = ours.cost_so_far()
    with memory_samples(ours.process.pid, seconds=0.2) as memory:
        uploads = [_upload(ours, document) for document in documents]
        assert ours.admin.catalog("search", query="list")["endpoints"]
    done = Load(uploads, ours.cost_so_far() - start, max(memory))
    progress(f"loaded in {done.cost.wall:.0f} s, with {done.cost.cpu:.0f} s of CPU and {done.peak_megabytes:.0f} MB")
    return done


def add_first_load(table: Table, first: Load, fastmcp: Cost) -> None:
    table.compare("One copy until searchable, elapsed", first.cost.wall, fastmcp.wall, "s", "FastMCP, GitHub", "20")
    table.compare("One copy until searchable, CPU", first.cost.cpu, fastmcp.cpu, "s", "FastMCP, GitHub", "20")
    tenth = len(first.uploads) // 10
    last_pace, first_pace = _pace(first.uploads[-tenth:]), _pace(first.uploads[:tenth])
    table.compare("Last tenth of its uploads", last_pace, first_pace, "ms/MB", "first", "1.5")
    table.figure("Peak memory while loading it", first.peak_megabytes, "MB")


def add_all_loads(table: Table, loads: list[Load], most_megabytes: float) -> None:
    table.figure("All copies until searchable, elapsed", sum(each.cost.wall for each in loads), "s")
    table.figure("All copies until searchable, CPU", sum(each.cost.cpu for each in loads), "s")
    table.compare("The last copy, CPU", loads[-1].cost.cpu, loads[0].cost.cpu, "s", "the first", "1.5")
    table.figure("Peak memory while loading all", max(each.peak_megabytes for each in loads), "MB", most_megabytes)


def count_tools(table: Table, ours: Ours, uploads: list[Uploaded]) -> list[str]:
    """Returns a line for each document that was refused, or whose tools are not as many as its operations."""
    failures, tool_paths = [], set()
    for upload in uploads:
        if upload.collection_id is None:
            failures.append(f"{upload.document.name}: {upload.refusal}")
            continue
        paths = {endpoint["toolPath"] for endpoint in endpoints_of(ours.admin, upload.collection_id)}
        tool_paths |= paths
        if len(paths) != upload.document.operations:
            failures.append(f"{upload.document.name}: {len(paths)} tools for {upload.document.operations} operations")
    table.count("Documents loaded whole", len(uploads) - len(failures), len(uploads), "uploaded")
    table.count("Distinct tool paths", len(tool_paths), sum(u.document.operations for u in uploads), "operations")
    return failures


def load_alone(ours: Ours, content: bytes, upstream: str) -> tuple[Cost, float]:
    """The cost, and the megabytes by which the service grew at its peak."""
    with memory_samples(ours.process.pid, seconds=0.02) as memory:
        _, cost = ours.timed_publish(content, "github", upstream, GITHUB_LABEL)
    [spec] = ours.admin.catalog("spec_list")["specs"]
    [collection] = ours.admin.catalog("spec_by_id", id=spec["id"])["collections"]
    assert collection["countMethods"] == len(list(operations_of(json.loads(content))))
    return cost, max(memory) - memory[0]


def _upload(ours: Ours, document: Document) -> Uploaded:
    content, start = document.file.read_bytes(), perf_counter()
    response = ours.admin.upload(content, domain=document.domain, name=document.name)
    seconds = perf_counter() - start
    if response.is_success:
        return Uploaded(document, seconds, response.json()["collectionId"], None)
    return Uploaded(document, seconds, None, f"HTTP {response.status_code} {response.json()['message']}")


def _pace(uploads: list[Uploaded]) -> float:
    """Milliseconds per megabyte."""
    return 1000 * sum(u.seconds for u in uploads) / (sum(u.document.size for u in uploads) / MEGABYTE)
