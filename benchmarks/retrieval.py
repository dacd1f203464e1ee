"""Recall and speed of the catalog's search on labelled requests.

Each subfolder of FOLDER holds OpenAPI documents (`*.json`) and `queries.jsonl`, whose lines are
`{"query": ..., "relevant": ["GET /path", ...]}`. It gets an index of its own. Subfolders whose names agree up to the
first hyphen are one data set.
"""

import argparse
import json
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean, median, quantiles
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

from benchmarks.harness.memory_catalog import MemoryCatalog, found
from benchmarks.processes import cpu_seconds

CUTOFFS = (5, 10)


def catalog_of(files: Iterable[Path]) -> MemoryCatalog:
    catalog = MemoryCatalog()
    for number, file in enumerate(sorted(files)):
        catalog.put(file.read_bytes(), f"api-{number}")
    return catalog


def requests_in(folder: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (folder / "queries.jsonl").read_text("utf-8").splitlines()]


def recalls(folder: Path) -> list[list[float]]:
    """For each request, its recall at each cutoff."""
    scores = []
    with TemporaryDirectory() as directory:
        index = catalog_of(folder.glob("*.json")).index(Path(directory))
        for request in requests_in(folder):
            ranked, relevant = found(index, request["query"], limit=max(CUTOFFS)), set(request["relevant"])
            scores.append([len(relevant.intersection(ranked[:cutoff])) / len(relevant) for cutoff in CUTOFFS])
    return scores


def report_recall(data_sets: dict[str, list[Path]]) -> None:
    for name, folders in data_sets.items():
        scores = [score for folder in folders for score in recalls(folder)]
        means = [fmean(column) for column in zip(*scores, strict=True)]
        figures = "  ".join(f"recall@{cutoff} {mean:.3f}" for cutoff, mean in zip(CUTOFFS, means, strict=True))
        print(f"{name:12} {len(scores):4} requests  {figures}")


def report_speed(data_sets: dict[str, list[Path]], documents: Path) -> None:
    catalog = catalog_of(documents.rglob("[!_]*.json"))
    with TemporaryDirectory() as directory:
        # A child process writes the index.
        start = cpu_seconds([os.getpid()])
        index = catalog.index(Path(directory))
        print(f"{index.snapshot().size} endpoints indexed in {cpu_seconds([os.getpid()]) - start:.1f} s of CPU")
        for name, folders in data_sets.items():
            times = []
            for request in (request for folder in folders for request in requests_in(folder)):
                start = process_time()
                found(index, request["query"], limit=max(CUTOFFS))
                times.append((process_time() - start) * 1000)
            print(f"{name:12} median {median(times):.1f} ms  p95 {quantiles(times, n=20)[-1]:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--among", type=Path, help="also time the requests in one index of all documents below here")
    arguments = parser.parse_args()
    data_sets = defaultdict(list)
    for queries in sorted(arguments.folder.glob("*/queries.jsonl")):
        data_sets[queries.parent.name.partition("-")[0]].append(queries.parent)
    if not data_sets:
        parser.error("no subfolder holds a queries.jsonl")
    report_recall(data_sets)
    if arguments.among:
        report_speed(data_sets, arguments.among)


if __name__ == "__main__":
    main()
