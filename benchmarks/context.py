"""What finding an endpoint costs a model, in bytes, in one catalog of GitHub's and Stripe's operations."""

import argparse
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

from msgspec import Struct

from benchmarks.harness.service import Client, ok
from benchmarks.load import percentile
from benchmarks.mcp_calls import VERSIONS, McpSession
from benchmarks.ours import Hit, Ours, endpoints_of
from benchmarks.table import Table

DOCUMENTS = {"github": "github.json", "stripe": "stripe.yaml"}
HITS = 10
LOOKUP_BYTES = 8_000
LISTS = (("lean", "/~mcp?tools=lean", 6_000), ("code", "/~mcp?tools=code", 3_000), ("catalog", "/~mcp", 14_000))

NOTES = f"""\
- A lookup is one `search` ({HITS} hits, across both APIs, the operation's summary as the query) and one `inspect` of \
that operation. Its size is that of the two results as compact JSON. Operations that share a summary compete for first.
- A `tools/list` is measured as compact JSON, on the protocol version where it is larger."""


class Lookup(Struct, frozen=True):
    search_bytes: int
    inspect_bytes: int
    rank: int | None


def look_up(client: Client, endpoint: Hit) -> Lookup:
    search = client.call("/catalog/search", query=endpoint["summary"], limit=HITS)
    inspection = client.call("/catalog/inspect", endpointId=endpoint["id"])
    assert ok(inspection)["id"] == endpoint["id"]
    ranks = {hit["id"]: rank for rank, hit in enumerate(ok(search)["endpoints"], 1)}
    return Lookup(len(search.content), len(inspection.content), ranks.get(endpoint["id"]))


def add_lists(table: Table, ours: Ours) -> None:
    for name, path, most in LISTS:
        size = max(McpSession(ours.url + path, version, ours.admin.key).list_bytes() for version in VERSIONS)
        table.figure(f"`tools/list`, {name}", size, "bytes", most)


def add_lookups(table: Table, name: str, lookups: list[Lookup], most: int | None = None) -> None:
    sizes = [lookup.search_bytes + lookup.inspect_bytes for lookup in lookups]
    table.figure(f"{name}: median lookup of {len(lookups):,}", median(sizes), "bytes", most)
    table.figure(f"{name}: p95 lookup", percentile(sizes, 95), "bytes")
    table.figure(f"{name}: median `search`", median(lookup.search_bytes for lookup in lookups), "bytes")
    table.figure(f"{name}: median `inspect`", median(lookup.inspect_bytes for lookup in lookups), "bytes")
    table.figure(f"{name}: first hit", 100 * fmean(lookup.rank == 1 for lookup in lookups), "%")
    table.figure(f"{name}: among the hits", 100 * fmean(lookup.rank is not None for lookup in lookups), "%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS", help="a folder holding github.json and stripe.yaml")
    corpus = parser.parse_args().corpus
    table, lookups = Table(), {}
    with TemporaryDirectory() as folder, Ours(Path(folder, "home")) as ours:
        client = ours.admin
        reports = [ok(client.upload((corpus / file).read_bytes(), domain=domain)) for domain, file in DOCUMENTS.items()]
        add_lists(table, ours)
        for report in reports:
            lookups[report["domain"]] = [look_up(client, e) for e in endpoints_of(client, report["collectionId"])]
    add_lookups(table, "Both", [lookup for some in lookups.values() for lookup in some], LOOKUP_BYTES)
    for domain, some in lookups.items():
        add_lookups(table, DOCUMENTS[domain], some)
    print(f"{table}\n\n{NOTES}")


if __name__ == "__main__":
    main()
