"""For how many of the list endpoints of real documents the paging is inferred.

An endpoint is taken to page if it only reads, and one of its parameters, by its name or its description, moves through
a list. That test shares no code with the inference. Paths below `/watch/` are streams, and are left out.
"""

import argparse
import random
import re
from collections import Counter
from pathlib import Path

import msgspec

from app.schemas.paging import infer_pagination
from benchmarks.documents import SEED
from ingest.model import Operation
from ingest.pipeline import ingest
from ingest.rows import Source

DOCUMENTS = (
    "github.json",
    "stripe.yaml",
    "slack.json",
    "twilio-api-v2010.yaml",
    "google-drive.json",
    "box.json",
    "kubernetes.json",
)
BY_NAME = re.compile(r"page|cursor|offset|marker|^continue$|^start(ing)?_?(after|index)$|^skip$|_position$", re.I)
BY_DESCRIPTION = re.compile(r"paginat|next page|cursor", re.I)


def report(file: Path, sample: int) -> None:
    rows = ingest(Source(content=file.read_bytes()), "api", "api")
    schemas, found, missed = msgspec.json.decode(rows.schemas), [], []
    for row in rows.endpoints:
        operation = msgspec.json.decode(row.operation, type=Operation)
        query = [each for each in operation.parameters if each.location == "query"]
        signs = [p.name for p in query if BY_NAME.search(p.name) or BY_DESCRIPTION.search(p.description)]
        if row.effect == "read" and signs and "/watch/" not in row.path:
            paging = infer_pagination(operation, schemas)
            (found if paging else missed).append((f"{row.method} {row.path}", signs, paging))
    kinds = ", ".join(f"{kind} {count}" for kind, count in Counter(each[2].type for each in found).most_common())
    print(f"{file.name}: {len(found)} of {len(found) + len(missed)} ({kinds})")
    for label, signs, _ in missed:
        print(f"  missed {label}: {', '.join(signs)}")
    for label, signs, paging in random.Random(SEED).sample(found, min(sample, len(found))):
        print(f"  sample {label}: {', '.join(signs)} -> {paging}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS", help=f"a folder holding {', '.join(DOCUMENTS)}")
    parser.add_argument("--sample", type=int, default=8, help="how many of each document's to print, for checking")
    arguments = parser.parse_args()
    for name in DOCUMENTS:
        report(arguments.corpus / name, arguments.sample)


if __name__ == "__main__":
    main()
