"""The npm package `@ivotoby/openapi-mcp-server` serving GitHub's description."""

import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from threading import Thread
from typing import Any

import msgspec
from msgspec.structs import replace

from benchmarks.load import Call
from benchmarks.mcp_calls import HANDSHAKE, McpSession
from benchmarks.operations import GITHUB_LABEL
from benchmarks.processes import CACHE, Running, listening

PACKAGE, VERSION = "@ivotoby/openapi-mcp-server", "1.16.1"
LABEL_TOOL = "issues-get-label"


class NodeSession(McpSession):
    """The peer answers a call's POST with 202, and sends the result on the session's GET stream."""

    def __init__(self, url: str) -> None:
        self._stream = HTTPConnection(url.removeprefix("http://"))
        self._waiting: dict[int, Future[bytes]] = {}
        super().__init__(f"{url}/mcp", HANDSHAKE)

    def label_call(self) -> Call:
        def is_right(result: dict[str, Any]) -> bool:
            return not result.get("isError") and GITHUB_LABEL.is_answer(
                msgspec.json.decode(result["content"][0]["text"])
            )

        call = self._request("tools/call", {"name": LABEL_TOOL, "arguments": GITHUB_LABEL.arguments}, is_right)
        return replace(call, expect=lambda message: self._waiting.setdefault(message["id"], Future()))

    def close(self) -> None:
        self._stream.close()

    def _say_initialized(self) -> None:
        # The stream's headers come only with its first result. Asking for it first has it in place before any call.
        self._stream.request("GET", "/mcp", headers=self._headers)
        Thread(target=self._read_results, daemon=True).start()
        super()._say_initialized()

    def _read_results(self) -> None:
        with suppress(OSError, HTTPException):
            for line in self._stream.getresponse():
                if line.startswith(b"data:"):
                    self._waiting.pop(msgspec.json.decode(line[5:])["id"]).set_result(line[5:])


@contextmanager
def node_peer(github: Path, upstream: str) -> Iterator[tuple[Running, NodeSession]]:
    """Its log is off, which makes its calls cheaper."""
    flags = ["--transport", "http", "--host", "127.0.0.1", "--disable-abbreviation", "--verbose", "false"]
    command = ["node", _program(), "--openapi-spec", github.resolve(), "--api-base-url", upstream, *flags]
    with listening(lambda port: [*command, "--port", port]) as process:
        session = NodeSession(process.url)
        yield process, session
    session.close()


def _program() -> Path:
    """Installs the package on first use."""
    folder = CACHE / f"node-{VERSION}"
    program = folder / "node_modules" / PACKAGE / "bin" / "mcp-server.js"
    if not program.exists():
        print(f"Installing {PACKAGE} in {folder}", file=sys.stderr)
        install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, f"{PACKAGE}@{VERSION}"]
        subprocess.run(install, check=True)
    return program
