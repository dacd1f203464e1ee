"""How well search finds endpoints from everyday words, by words alone and with a model.

CORPUS holds the documents that the requests name. Each line of a requests file is
`{"document": ..., "query": ..., "anyOf": ["GET /path", ...]}`. Each file gets a catalog of its own documents.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

from app.settings import Settings
from benchmarks.harness.service import Client, eventually, ok
from benchmarks.ours import Ours, endpoints_of
from benchmarks.table import progress

REQUESTS = sorted(Path(__file__).with_name("requests").glob("*.jsonl"))
ENCODING_SECONDS = 4 * 3600
DESCRIPTIONS = (".json", ".yaml")


def domain_of(document: str) -> str:
    return document.rpartition(".")[0].replace(".", "-")


def wait_for_meaning(client: Client) -> None:
    eventually(lambda: client.catalog("info")["search"]["meaning"] != "indexing", ENCODING_SECONDS, pause=1)
    status = client.catalog("info")["search"]
    assert status.get("reason") != "model_unavailable", status["message"]


def found_shares(client: Client, requests: list[dict[str, Any]]) -> tuple[float, float]:
    """The share with a right endpoint in the first ten: among all the APIs, and within its own."""

    def is_found(request: dict[str, Any], **narrowed: str) -> bool:
        hits = client.catalog("search", query=request["query"], **narrowed)["endpoints"]
        own = [hit for hit in hits if hit["specDomain"] == domain_of(request["document"])]
        return any(f"{hit['method']} {hit['path']}" in request["anyOf"] for hit in own)

    within = fmean(is_found(request, spec=domain_of(request["document"])) for request in requests)
    return fmean(map(is_found, requests)), within


def report_requests(ours: Ours, corpus: Path, file: Path) -> str:
    requests = [json.loads(line) for line in file.read_text("utf-8").splitlines()]
    documents = sorted({request["document"] for request in requests})
    for name in documents:
        ok(ours.admin.upload((corpus / name).read_bytes(), domain=domain_of(name)))
    wait_for_meaning(ours.admin)
    among, within = found_shares(ours.admin, requests)
    for name in documents:
        ok(ours.admin.delete(f"/admin/specs/{domain_of(name)}"))
    return f"{file.stem}: {len(requests)} requests, {among:.2f} among {len(documents)} APIs, {within:.2f} within one"


def report_summaries(ours: Ours, corpus: Path) -> str:
    """Searches one catalog of all the documents for each endpoint's own summary."""
    client = ours.admin
    files = sorted(file for file in corpus.iterdir() if file.suffix in DESCRIPTIONS)
    uploads = [client.upload(file.read_bytes(), domain=domain_of(file.name)) for file in files]
    ids = [upload.json()["collectionId"] for upload in uploads if upload.is_success]
    wait_for_meaning(client)
    endpoints = [endpoint for id in ids for endpoint in endpoints_of(client, id)]
    summaries = [each["summary"] for each in endpoints if each["summary"] != f"{each['method']} {each['path']}"]
    answers = [client.call("/catalog/search", query=summary, brief=True) for summary in summaries]
    firsts = [next((hit["summary"] for hit in ok(answer)["endpoints"]), None) for answer in answers]
    share = fmean(first == summary for first, summary in zip(firsts, summaries, strict=True))
    sizes = [len(answer.content) for answer in answers]
    return (
        f"own summary first: {share:.2%} of {len(summaries):,} in {len(ids)} documents; "
        f"a brief search is {median(sizes):,.0f} bytes at the median, and {max(sizes):,} at most"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("requests", type=Path, nargs="*", default=REQUESTS)
    parser.add_argument("--model", action="append", help="as SPECBRIDGE_EMBEDDINGS; by default `off` and the default")
    parser.add_argument("--summaries", action="store_true", help="also search for every summary in CORPUS")
    arguments = parser.parse_args()
    for model in arguments.model or ["off", Settings().embeddings]:
        progress(model)
        with TemporaryDirectory() as folder, Ours(Path(folder, "home"), embeddings=model) as ours:
            for file in arguments.requests:
                print(f"{model}, {report_requests(ours, arguments.corpus, file)}", flush=True)
            if arguments.summaries:
                print(f"{model}, {report_summaries(ours, arguments.corpus)}", flush=True)


if __name__ == "__main__":
    main()
