"""What search by meaning costs in the catalog that `benchmarks.scale --copies N --keep FOLDER` has left.

Encoding it all takes long, so the model encodes a sample, and the other texts get those vectors with noise added.
That shows times and memory, and nothing about the quality of the hits.
"""

import argparse
import json
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from typing import Any

import numpy as np
from sqlalchemy import Connection, delete, select
from tantivy import Index

from app.search.documents import SCHEMA
from app.search.filters import ENDPOINTS, Scope
from app.search.ranking import CANDIDATES
from app.search.snapshot import Marker, Snapshot
from app.search.vectors import Table as VectorTable
from app.settings import Settings
from app.storage import tables, vectors
from app.storage.database import Database, database_url
from benchmarks.documents import SEED
from benchmarks.harness.memory_catalog import document
from benchmarks.harness.service import eventually, ok
from benchmarks.installations import Installations, installations_on
from benchmarks.load import latencies, percentile
from benchmarks.meaning import REQUESTS, wait_for_meaning
from benchmarks.meaning_cost import MODEL
from benchmarks.ours import Ours
from benchmarks.processes import MEGABYTE, memory_samples
from benchmarks.scale import ALL, search_call
from benchmarks.table import Table, hardware, progress

SAMPLE = 1000
BATCH = 1000
NOISE = 20
DISTINCT = 1_000_000
PATIENCE_SECONDS = 1800


@contextmanager
def writing(installations: Installations) -> Iterator[Connection]:
    assert installations.postgres
    url = database_url(Settings(database_url=installations.postgres.database(ALL)))
    with closing(Database(url)) as database, database.transaction(writing=True) as connection:
        yield connection


def measure_encoding(table: Table, installations: Installations) -> None:
    """Texts are encoded in the order of their hashes, so the first are a random sample."""
    with installations.start(ALL, embeddings=MODEL) as ours:

        def encoded_beyond(count: int) -> int:
            def look() -> int:
                encoded = ours.admin.catalog("info")["search"].get("encoded", 0)
                return int(encoded) if encoded > count else 0

            return int(eventually(look, PATIENCE_SECONDS, pause=0.5))

        first, start = encoded_beyond(0), ours.cost_so_far()
        count, cost = encoded_beyond(first + SAMPLE) - first, ours.cost_so_far() - start
        table.figure(f"CPU to encode a text, over {count:,}", 1000 * cost.cpu / count, "ms")
        table.figure("Distinct texts", ours.admin.catalog("info")["search"]["total"], "")


def stand_ins(real: Any, count: int, random: np.random.Generator) -> list[bytes]:
    noisy = real[random.integers(len(real), size=count)] + random.integers(-NOISE, NOISE, (count, real.shape[1]))
    return [bytes(row) for row in noisy.clip(-127, 127).astype(np.int8)]


def store_stand_ins(installations: Installations) -> Any:
    """Returns the real vectors."""
    searcher = Index(SCHEMA, str(installations.folder / ALL / "index" / "tantivy")).searcher()
    hashes = set(Snapshot(searcher, Marker(0, "", 0), []).text_hashes(ENDPOINTS))
    with writing(installations) as connection:
        rows = connection.execute(select(tables.vectors)).all()
        real = np.array([np.frombuffer(row.vector, np.int8) for row in rows])
        missing, random = sorted(hashes - {row.text_hash for row in rows}), np.random.default_rng(SEED)
        for start in range(0, len(missing), BATCH):
            some = missing[start : start + BATCH]
            vectors.store(connection, rows[0].model, dict(zip(some, stand_ins(real, len(some), random), strict=True)))
    return real


def compare_searches(table: Table, installations: Installations) -> None:
    queries = [json.loads(line)["query"] for file in REQUESTS for line in file.read_text("utf-8").splitlines()]
    with installations.start(ALL, embeddings=MODEL) as ours, memory_samples(ours.process.pid, 0.2) as memory:
        wait_for_meaning(ours.admin)
        table.figure("From a restart until the vectors are back, elapsed", ours.cost_so_far().wall, "s")
        table.figure("Its CPU", ours.cost_so_far().cpu, "s")
        with installations.start(ALL) as words:
            calls = [search_call(each, each.admin.key, query) for query in ["warm", *queries] for each in (ours, words)]
            times = latencies(calls)[2:]
        table.compare("Search p95", percentile(times[::2], 95), percentile(times[1::2], 95), "ms", "words", "3")
        table.compare("Search median", median(times[::2]), median(times[1::2]), "ms", "words")
        with_meaning = search_after_upload(ours)
        table.figure("Peak memory", max(memory), "MB")
    with installations.start(ALL) as words:
        table.compare("A small upload and a search, CPU", with_meaning, search_after_upload(words), "s", "words")


def search_after_upload(ours: Ours) -> float:
    ours.admin.catalog("search", query="list")
    start = ours.cost_so_far()
    ok(ours.admin.upload(document({"GET /llamas": "List llamas"}), domain="added"))
    assert ours.admin.catalog("search", query="list llamas", spec="added")["endpoints"]
    cost = ours.cost_so_far() - start
    ok(ours.admin.delete("/admin/specs/added"))
    ours.admin.catalog("search", query="list")
    return cost.cpu


def measure_vectors(table: Table, real: Any, count: int) -> None:
    """The vectors alone, in this process, since the copies of a directory share their texts."""
    texts: Any = SimpleNamespace(text_hashes=lambda _: range(count))
    held, random = VectorTable(texts, real.shape[1], 0), np.random.default_rng(SEED)
    for start in range(0, count, 50 * BATCH):
        some = range(start, min(start + 50 * BATCH, count))
        held.fill(dict(zip(some, stand_ins(real, len(some), random), strict=True)))
    times = []
    for vector in stand_ins(real, 50, random):
        start_time = time.process_time()
        assert len(held.near(vector, held.rows_in(Scope(), None)).nearest(CANDIDATES)) == CANDIDATES
        times.append(1000 * (time.process_time() - start_time))
    table.figure(f"CPU to find the nearest of {count:,} vectors", median(times), "ms")
    size = sum(each.nbytes for each in vars(held).values() if isinstance(each, np.ndarray))
    table.figure("Their memory", size / MEGABYTE, "MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="kept by benchmarks.scale, on PostgreSQL")
    folder, table = parser.parse_args().folder, Table()
    if not ((folder / ALL).is_dir() and (folder / "postgres").is_dir()):
        parser.error("that folder holds no catalog of several copies on PostgreSQL")
    with installations_on("postgresql", folder) as installations:
        try:
            progress("encoding")
            measure_encoding(table, installations)
            real = store_stand_ins(installations)
            progress("searches")
            compare_searches(table, installations)
        finally:
            with writing(installations) as connection:
                connection.execute(delete(tables.vectors))
    for count in (DISTINCT // 10, DISTINCT):
        measure_vectors(table, real, count)
    print(f"{hardware()}\n\n{table}")


if __name__ == "__main__":
    main()
