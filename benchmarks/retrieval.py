"""Recall of the catalog's search on labelled requests: `python benchmarks/retrieval.py FOLDER`.

Each subfolder of FOLDER holds OpenAPI documents (`*.json`) and `queries.jsonl`, whose lines are
`{"query": ..., "relevant": ["GET /path", ...]}`. It gets an index of its own. Subfolders whose names agree up to the
first hyphen are one data set.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from tests.search.catalog import MemoryCatalog, found

CUTOFFS = (5, 10)


def recalls(folder: Path) -> list[list[float]]:
    """For each request, its recall at each cutoff."""
    catalog = MemoryCatalog()
    for number, file in enumerate(sorted(folder.glob("*.json"))):
        catalog.put(file.read_bytes(), f"api-{number}", file.stem)
    scores = []
    with TemporaryDirectory() as directory:
        index = catalog.index(Path(directory))
        for line in (folder / "queries.jsonl").read_text("utf-8").splitlines():
            request = json.loads(line)
            ranked, relevant = found(index, request["query"], limit=max(CUTOFFS)), set(request["relevant"])
            scores.append([len(relevant.intersection(ranked[:cutoff])) / len(relevant) for cutoff in CUTOFFS])
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    data_sets = defaultdict(list)
    for queries in sorted(parser.parse_args().folder.glob("*/queries.jsonl")):
        data_sets[queries.parent.name.partition("-")[0]] += recalls(queries.parent)
    if not data_sets:
        parser.error("no subfolder holds a queries.jsonl")
    for name, scores in data_sets.items():
        means = [fmean(column) for column in zip(*scores, strict=True)]
        figures = "  ".join(f"recall@{cutoff} {mean:.3f}" for cutoff, mean in zip(CUTOFFS, means, strict=True))
        print(f"{name:12} {len(scores):4} requests  {figures}")


if __name__ == "__main__":
    main()
