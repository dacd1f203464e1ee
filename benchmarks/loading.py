"""The scale benchmark's uploads: a whole directory, and one very large document."""

import json
from statistics import median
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


def load_directory(table: Table, ours: Ours, documents: list[Document], fastmcp: Cost) -> list[Uploaded]:
    start, tenths = ours.cost_so_far(), []
    with memory_samples(ours.process.pid, seconds=0.5) as memory:
        for tenth in range(10):
            some = documents[len(documents) * tenth // 10 : len(documents) * (tenth + 1) // 10]
            tenths.append([_upload(ours, document) for document in some])
            megabytes = sum(document.size for document in some) / MEGABYTE
            progress(f"tenth {tenth + 1}: {megabytes:.0f} MB at {_pace(tenths[-1]):.0f} ms/MB")
        stored = ours.cost_so_far()
        assert ours.admin.catalog("search", query="list")["endpoints"]
        searchable = ours.cost_so_far()
    whole = searchable - start
    table.compare("Load until searchable, elapsed", whole.wall, fastmcp.wall, "s", "FastMCP, GitHub", "20")
    table.compare("Load until searchable, CPU", whole.cpu, fastmcp.cpu, "s", "FastMCP, GitHub", "20")
    table.figure("Of that, the first search's wait for the index", (searchable - stored).wall, "s")
    table.compare("Last tenth of the uploads", _pace(tenths[-1]), _pace(tenths[0]), "ms/MB", "first", "1.5")
    last, first = (median(_pace([upload]) for upload in tenths[at]) for at in (-1, 0))
    table.compare("Last tenth's median document", last, first, "ms/MB", "first")
    table.figure("Peak memory while loading", max(memory), "MB")
    return [upload for tenth in tenths for upload in tenth]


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
