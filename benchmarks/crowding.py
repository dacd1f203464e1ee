"""What one costly caller does to another: `python -m benchmarks.crowding CORPUS`."""

import argparse
import asyncio
import itertools
import os
import resource
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
import uvloop
from msgspec import Struct
from msgspec.structs import replace

from benchmarks.harness.samples import document
from benchmarks.harness.service import Client, ok
from benchmarks.load import JSON_HEADERS, latencies_during, percentile
from benchmarks.meaning import wait_for_meaning
from benchmarks.ours import Ours
from benchmarks.processes import memory_samples, running
from benchmarks.table import hardware, progress

TOOLS = "/apis/costly/api/all"
REPLIES = ("quick", "medium", "rows", "digits", "table", "hanging")
BACKTRACKING = r"^(?:(\w+\s?)*(?<!\s)|.*!)$"
PROSE = ", ".join(f"give buyer # the money back for the broken lamp of order {number} in full" for number in range(24))
# The other caller makes this many calls for each search.
CALLS_PER_SEARCH = 9


class Flood(Struct):
    """One request, repeated over many connections. A GET if it has no body."""

    path: str
    body: Any
    connections: int
    patience: float = 60
    """Seconds after which it hangs up."""
    varies: bool = False
    """Whether each `#` in its body becomes a new number each time, so that no cache has the answer."""


def costly_api() -> dict[str, Any]:
    def taking(items: dict[str, Any], **rules: bool) -> dict[str, Any]:
        schema = {"type": "array", "items": items, **rules}
        return {"requestBody": {"content": {"application/json": {"schema": schema}}}}

    operations = {f"GET /{name}": {} for name in REPLIES} | {
        "POST /unique": taking({"type": "integer"}, uniqueItems=True),
        "POST /patterns": taking({"type": "string", "pattern": BACKTRACKING}),
        "POST /anything": taking({}),
    }
    return document(
        {label: each | {"operationId": label.split("/")[1], "tags": ["all"]} for label, each in operations.items()}
    )


def floods(caller: Client) -> dict[str, list[Flood]]:
    def dry_run(tool: str, body: Any) -> Flood:
        return Flood(f"{TOOLS}/{tool}", {"body": body, "~dry_run": True}, 16)

    def invoke(tool: str) -> dict[str, str]:
        return {"toolPath": f"{TOOLS}/{tool}"}

    def mcp(method: str, **params: Any) -> dict[str, Any]:
        return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}

    rows, table = (caller.catalog("invoke", **invoke(name))["fileRef"]["path"] for name in ("rows", "table"))
    millions = msgspec.Raw(b"[" + b"[]," * 5_000_000 + b"[]]")
    in_full = {"query": "create", "opts": {"detail": "full", "limit": 200}}
    each = {
        "2,000 large integers that must be unique": [dry_run("unique", [10**20 + n for n in range(2000)])],
        "200 strings against a backtracking pattern": [dry_run("patterns", ["a" * 16 + "!"] * 200)],
        "15 MB of arguments, to search and to an endpoint": [
            Flood("/catalog/search", {"query": millions}, 16),
            dry_run("anything", millions),
        ],
        "15 MB of arguments over MCP": [
            Flood("/~mcp", mcp("tools/call", name="search", arguments={"query": millions}), 16)
        ],
        "A selection of 300 steps on 1 MB, hanging up after 0.5 s": [
            Flood(f"{TOOLS}/medium", {"~select": "@" + "|[*]" * 300}, 16, patience=0.5)
        ],
        "`~search` for 200 of Stripe's tools in full": [Flood("/~search", in_full, 16)],
        "Listing all of Stripe's tools over MCP, and their help": [
            Flood("/~mcp?tools=all", mcp("tools/list"), 16),
            Flood("/apis/stripe/stripe/customers/~help?schemas=1", None, 16),
        ],
        "Searches of 300 words with wildcards and typos": [
            Flood("/catalog/search", {"query": "c* charje~ refund " * 100, "limit": 50}, 64)
        ],
        "New searches of five long phrasings": [
            Flood("/catalog/search", {"queries": [f"{PROSE} {number}" for number in range(5)]}, 16, varies=True)
        ],
        "Scripts that loop": [Flood("/catalog/run", {"code": "while True: pass"}, 8)],
        "Scripts that flood calls": [Flood("/catalog/run", {"code": f"while True: await call('{TOOLS}/quick')"}, 8)],
        "1,100 calls to an upstream that hangs": [Flood(f"{TOOLS}/hanging", {}, 1100)],
        "Replies of 32 MB, by tool path and `invoke`": [
            Flood(f"{TOOLS}/rows", {}, 16),
            Flood("/catalog/invoke", invoke("rows"), 16),
            Flood("/catalog/invoke", invoke("digits"), 16),
        ],
        "Reading stored replies of 32 MB and a 4 MB CSV": [
            Flood("/catalog/response_slice", {"path": rows, "jsonPath": "-"}, 16),
            Flood("/catalog/response_filter", {"path": rows, "search": "bergen"}, 16),
            Flood("/catalog/response_filter", {"path": table, "search": "oslo"}, 16),
        ],
        "Small calls over 500 connections": [Flood(f"{TOOLS}/quick", {}, 500)],
    }
    return each | {"All of these at once": list(itertools.chain(*each.values()))}


def flood(url: str, key: str, encoded: list[Flood], seconds: float) -> Counter[str]:
    """Runs in a process of its own, and counts the answers by status."""
    outcomes: Counter[str] = Counter()
    end = time.monotonic() + seconds
    numbers = itertools.count(time.monotonic_ns() % 10**6)

    async def repeat(session: aiohttp.ClientSession, each: Flood) -> None:
        # A cancellation that meets a request's own timeout can be lost.
        while time.monotonic() < end:
            try:
                timeout = aiohttp.ClientTimeout(each.patience)
                body = each.body.replace(b"#", b"%d" % next(numbers)) if each.varies else each.body
                request = session.request("POST" if body else "GET", each.path, data=body, timeout=timeout)
                async with request as response:
                    async for _ in response.content.iter_any():
                        pass
                outcomes[str(response.status)] += 1
            except TimeoutError:
                outcomes["hung up"] += 1
            except aiohttp.ClientError:
                outcomes["cut off"] += 1

    async def run() -> None:
        headers = JSON_HEADERS | {"authorization": f"Bearer {key}", "accept": "application/json, text/event-stream"}
        async with aiohttp.ClientSession(url, headers=headers, connector=aiohttp.TCPConnector(limit=0)) as session:
            tasks = [asyncio.create_task(repeat(session, each)) for each in encoded for _ in range(each.connections)]
            await asyncio.sleep(seconds)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    uvloop.run(run())
    return outcomes


def _prepare_flooding() -> None:
    # A real costly caller has processors of its own.
    os.nice(10)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)


def main(corpus: Path, seconds: float, only: str) -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        running("costly.py") as upstream,
        Ours(Path(scratch, "home"), embeddings=None) as ours,
        ProcessPoolExecutor(1, get_context("spawn"), _prepare_flooding) as pool,
    ):
        ok(ours.admin.upload(costly_api(), domain="costly", name="api", baseUrl=upstream.url))
        stripe = (corpus / "stripe.yaml").read_bytes()
        ok(ours.admin.upload(stripe, domain="stripe", name="stripe", baseUrl=upstream.url))
        other, costly = ours.new_key("apis/**"), Client(ours.url, ours.new_key("apis/**"))
        call = ours.call(other, f"{TOOLS}/quick", {}, lambda reply: reply == {"ok": True})
        numbers = itertools.count()
        search = ours.call(other, "/catalog/search", {}, lambda reply: reply["endpoints"])
        search = replace(search, body=lambda: {"query": f"refund charge {next(numbers)}"})
        wait_for_meaning(ours.admin)
        costly.catalog("search", query="refund")
        # The first MCP client of a process has the SDK imported, which is no cost that a caller can repeat.
        costly.post("/~mcp", json={})
        pool.submit(int).result()

        print(f"{hardware()}\n\n| The costly caller sends | Its answers | Other's p50 | p99 | Peak memory |")
        print("|---|---|---|---|---|")
        for name, sent in ({"Nothing": []} | floods(costly)).items():
            if only.lower() not in name.lower():
                continue
            progress(name)
            encoded = [
                each if each.body is None else replace(each, body=msgspec.json.encode(each.body)) for each in sent
            ]
            with memory_samples(ours.process.pid, 0.1) as memory:
                flooding = pool.submit(flood, ours.url, costly.key, encoded, seconds)
                delays = latencies_during(flooding.result, *[call] * CALLS_PER_SEARCH, search)
            answers = ", ".join(f"{count:,} × {status}" for status, count in sorted(flooding.result().items()))
            figures = f"{percentile(delays, 50):.1f} ms | {percentile(delays, 99):.1f} ms | {max(memory):.0f} MB"
            print(f"| {name} | {answers} | {figures} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--only", default="", help="Run only the rows whose name holds this text.")
    main(**vars(parser.parse_args()))
