"""Compiling Python source would double a start, and only some installers do it beforehand."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.fastmcp_peer import fastmcp
from benchmarks.load import once
from benchmarks.mcp_calls import McpSession
from benchmarks.operations import GITHUB_LABEL
from benchmarks.ours import Ours
from benchmarks.processes import CACHE
from benchmarks.table import progress


def warm_up(github: Path, upstream: str) -> None:
    """Runs Specbridge and FastMCP unmeasured."""
    warm_up_ours(github, upstream)
    with fastmcp(github, upstream) as peer:
        once(peer.label_call())


def warm_up_ours(github: Path, upstream: str) -> None:
    """Runs Specbridge unmeasured. It, and every process started later, keeps its bytecode in our cache."""
    progress("warming up")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(CACHE / "bytecode")
    with TemporaryDirectory() as folder, Ours(Path(folder, "home")) as ours:
        ours.publish(github.read_bytes(), "github", upstream, GITHUB_LABEL)
        McpSession(f"{ours.url}/~mcp", key=ours.admin.key).tool_pages()
