"""Specbridge under measurement: a real `specbridge serve` with its default settings."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from benchmarks.harness.service import Client, Server, eventually, ok
from benchmarks.load import JSON_HEADERS, Call, once
from benchmarks.mcp_calls import McpSession
from benchmarks.operations import GITHUB_LABEL, Operation
from benchmarks.processes import Cost, cpu_seconds, family, resident_megabytes

LONGEST_UPLOAD_SECONDS = 900
QUIET_SECONDS = 0.5

Hit = dict[str, Any]


class Ours(Server):
    def __init__(self, home: object, *arguments: str, database_pid: int | None = None, **settings: object) -> None:
        self.started = time.time()
        super().__init__(home, *arguments, **settings)
        self.pids = [self.process.pid, *filter(None, [database_pid])]
        self._cpu_before = cpu_seconds(self.pids[1:])

    def __enter__(self) -> "Ours":
        super().__enter__()
        self.admin.timeout = LONGEST_UPLOAD_SECONDS
        return self

    def cost_so_far(self) -> Cost:
        return Cost(time.time() - self.started, cpu_seconds(self.pids) - self._cpu_before)

    def settle(self) -> None:
        """Waits until the processes that read documents have left."""
        eventually(lambda: len(family(self.process.pid)) == 1)
        time.sleep(QUIET_SECONDS)

    def idle_megabytes(self) -> float:
        self.settle()
        return resident_megabytes(self.process.pid)

    def publish(self, document: bytes, domain: str, upstream: str, operation: Operation) -> Hit:
        """Uploads the document, finds the operation by search, and calls it."""
        ok(self.admin.upload(document, domain=domain, baseUrl=upstream))
        hits = self.admin.catalog("search", query=operation.query, spec=domain, limit=50)["endpoints"]
        hit: Hit = next(hit for hit in hits if hit["method"] == "GET" and hit["path"].endswith(operation.path))
        once(self.tool_call(self.admin.key, hit, replace(operation, path=hit["path"])))
        return hit

    def timed_publish(self, document: bytes, domain: str, upstream: str, operation: Operation) -> tuple[Hit, Cost]:
        """The CPU time includes whatever is left to do after the call is answered."""
        before = self.cost_so_far()
        hit = self.publish(document, domain, upstream, operation)
        answered = self.cost_so_far()
        self.settle()
        return hit, Cost(answered.wall, self.cost_so_far().cpu) - before

    def new_key(self, pattern: str) -> str:
        with self.admin.holder({"pattern": pattern, "actions": ["read", "call"]}) as holder:
            return str(holder.key)

    def call(self, key: str, path: str, arguments: Any, is_right: Callable[[Any], bool]) -> Call:
        """A GET if there are no arguments."""
        headers = JSON_HEADERS | {"authorization": f"Bearer {key}"}
        return Call(self.url + path, headers, None if arguments is None else lambda: arguments, is_right)

    def tool_call(self, key: str, hit: Hit, operation: Operation) -> Call:
        return self.call(key, hit["toolPath"], operation.arguments, operation.is_answer)

    def endpoint_tool_call(self, key: str, hit: Hit, version: str) -> Call:
        """Calls GitHub's label over MCP, by its own tool."""
        session = McpSession(f"{self.url}/~mcp?tools=all", version, key)
        return session.tool_call(hit["toolPath"].rpartition("/")[2], GITHUB_LABEL.arguments, GITHUB_LABEL.is_invocation)

    def invoke_call(self, key: str, hit: Hit, version: str, *, lists_first: bool = False) -> Call:
        """Calls GitHub's label over MCP, by `invoke`."""
        session = McpSession(f"{self.url}/~mcp", version, key)
        if lists_first:
            session.tool_pages()
        arguments = {"endpointId": hit["id"], "parameters": GITHUB_LABEL.arguments}
        return session.tool_call("invoke", arguments, GITHUB_LABEL.is_invocation)


def endpoints_of(client: Client, collection_id: str) -> Iterator[Hit]:
    paging: dict[str, Any] = {"limit": 1000}
    while True:
        page = client.catalog("endpoint_by_collection", collectionId=collection_id, **paging)
        yield from page["endpoints"]
        if "cursor" not in page:
            return
        paging["cursor"] = page["cursor"]
