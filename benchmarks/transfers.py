"""The memory that a large file takes on its way, and the time that a script adds to a call."""

import argparse
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.harness.programs import Postgres
from benchmarks.harness.samples import document, parameter
from benchmarks.harness.service import ok
from benchmarks.load import latencies
from benchmarks.ours import Ours
from benchmarks.processes import memory_samples, running
from benchmarks.servers.bulk import BLOCK
from benchmarks.table import Table, hardware

BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
OPERATIONS = {
    "GET /file": {"parameters": [parameter("megabytes", type="integer")], "responses": {"200": BYTES}},
    "PUT /file": {"requestBody": BYTES},
}
MOST_MEGABYTES = 50
CALLS = 300


def publish(ours: Ours, upstream: str) -> dict[str, str]:
    report = ok(ours.admin.upload(document(OPERATIONS), domain="bulk", baseUrl=upstream))
    # With a credential, a saved reply is also searched for it.
    ours.admin.configure("bulk", auth={"default": {"secret": "bulk"}}, **{"~secrets": {"bulk": "a made-up token"}})
    return ours.admin.tools(report)


def transfer(table: Table, where: str, first: Ours, second: Ours, upstream: str, megabytes: int) -> None:
    """What `first` stores, `second` reads."""
    tools, expected = publish(first, upstream), hashlib.sha256()
    for block in repeat(BLOCK, megabytes):
        expected.update(block)

    @contextmanager
    def measured(step: str, ours: Ours) -> Iterator[None]:
        ours.settle()
        start = perf_counter()
        with memory_samples(ours.process.pid, 0.05) as memory:
            yield
        work = f"{where}: {step}, in {perf_counter() - start:.0f} s"
        table.figure(work, max(memory) - memory[0], "MB", MOST_MEGABYTES)

    with measured("up", first):
        stored = ok(first.admin.post("/~files", content=repeat(BLOCK, megabytes)))
    with measured("down", second), second.admin.stream("GET", f"/~files/{stored['path']}") as response:
        digest = hashlib.sha256()
        for piece in response.iter_bytes():
            digest.update(piece)
    assert digest.digest() == expected.digest()
    with measured("from an API", first):
        saved = ok(first.admin.call(tools["GET /file"], {"megabytes": megabytes, "~save": True}))["fileRef"]
    with measured("to an API", second):
        assert ok(second.admin.call(tools["PUT /file"], body=f"ref:{saved['path']}")) == expected.hexdigest()


def compare_script(table: Table, ours: Ours, upstream: str) -> None:
    tool, arguments, key = publish(ours, upstream)["PUT /file"], {"body": "AA=="}, ours.admin.key
    direct = ours.call(key, tool, arguments, bool)
    code = {"code": f"await call({tool!r}, {arguments!r})"}
    scripted = ours.call(key, "/catalog/run", code, lambda reply: reply["calls"] == 1)
    times = latencies([direct, scripted] * CALLS)[20:]
    alone, in_script = median(times[::2]), median(times[1::2])
    table.compare("A script of one call, median", in_script, alone, "ms", "the call alone")
    table.figure("What the script adds", in_script - alone, "ms", 10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1024)
    megabytes, table = parser.parse_args().megabytes, Table()
    with TemporaryDirectory() as folder, running("bulk.py") as upstream:
        with Ours(Path(folder, "alone")) as ours:
            compare_script(table, ours, upstream.url)
        with Ours(Path(folder, "alone")) as ours:
            transfer(table, "SQLite", ours, ours, upstream.url, megabytes)
        with Postgres() as postgres:
            shared = {"database_url": postgres.new_database(), "secret_key": "a made-up secret key"}
            with Ours(Path(folder, "one"), **shared) as one, Ours(Path(folder, "two"), **shared) as two:
                transfer(table, "Two replicas on PostgreSQL", one, two, upstream.url, megabytes)
    print(f"{hardware()}\n\n{table}")


if __name__ == "__main__":
    main()
