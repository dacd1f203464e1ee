"""FastMCP serving GitHub's description."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.load import Call, Workload
from benchmarks.mcp_calls import MODERN, VERSIONS, McpSession
from benchmarks.operations import GITHUB_LABEL
from benchmarks.processes import CACHE, Cost, Running, running

REQUIREMENT = "fastmcp>=4.2,<5"
LABEL_TOOL = "issuesget_label"


class Peer:
    def __init__(self, process: Running) -> None:
        self.process = process
        imported = re.search(r"Imported (\S+) (\S+) (\S+)", process.log.read_text())
        assert imported
        self.version = imported[1]
        self.imports = Cost(float(imported[2]) - process.started, float(imported[3]))

    def list_tools(self) -> Cost:
        """What its first list took, counted from when it began to read the document."""
        McpSession(f"{self.process.url}/mcp").tool_pages()
        return self.process.cost_so_far() - self.imports

    def label_call(self, version: str = MODERN) -> Call:
        session = McpSession(f"{self.process.url}/mcp", version)
        return session.tool_call(LABEL_TOOL, GITHUB_LABEL.arguments, GITHUB_LABEL.is_answer)

    def workloads(self) -> dict[str, Workload]:
        return {version: Workload(self.label_call(version), [self.process.pid]) for version in VERSIONS}


@contextmanager
def fastmcp(github: Path, upstream: str) -> Iterator[Peer]:
    offline = {"FASTMCP_CHECK_FOR_UPDATES": "off"}
    with running("from_openapi.py", upstream, github.resolve(), python=_python(), **offline) as process:
        yield Peer(process)


def _python() -> Path:
    """Installs FastMCP on first use, for the same interpreter as ours."""
    folder = CACHE / f"fastmcp-{sys.implementation.cache_tag}"
    python, installed = folder / "bin" / "python", folder / "installed"
    if not installed.exists():
        print(f"Installing {REQUIREMENT} in {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", REQUIREMENT], check=True)
        installed.touch()
    return python
