"""What `specbridge serve` reads, and what it leaves unloaded."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import typer

from app.cli.commands import cli
from app.cli.serving import plain_options
from benchmarks.harness.mcp import Mcp
from tests.support.api import PETS, document
from tests.support.server import Server, ok

UNUSED = {
    "alembic",
    "cryptography",
    "limits",
    "litestar",
    "mcp",
    "numpy",
    "pydantic",
    "typer",
    "yaml",
    "app.admin.parts",
}


def as_typer_reads(words):
    command = typer.main.get_command(cli).commands["serve"]
    read = command.make_context("serve", list(words)).params
    return read | {"paths": list(read["paths"] or [])}


@pytest.mark.parametrize(
    "words",
    ["", "--port 0", "--port=1 --workers 2 --host ::", "specs docs --mock", "--prune specs"],
)
def test_a_plain_command_is_read_as_typer_reads_it(words):
    assert plain_options(["serve", *words.split()]) == as_typer_reads(words.split())


@pytest.mark.parametrize(
    "words",
    [
        "-h",
        "--help",
        "--json",
        "--port",
        "--port x",
        "--port 65536",
        "--workers 0",
        "--mock=no",
        "--po 1",
        "absent",
    ],
)
def test_help_and_mistakes_are_left_to_typer(words):
    assert plain_options(["serve", *words.split()]) is None


def test_a_name_that_the_outputs_encoding_lacks_does_not_stop_a_start(tmp_path):
    (file := tmp_path / "café.json").write_text(json.dumps(document(PETS)))
    with Server(tmp_path / "home", file, launcher=["env", "PYTHONIOENCODING=ascii"]) as server:
        assert "café.json: 5 endpoints" in server.log


def test_a_restart_answers_mcp_without_loading_what_that_does_not_need(tmp_path, api):
    with Server(tmp_path / "home") as server:
        ok(server.admin.upload(document(PETS), domain="pets", baseUrl=api.url))
    with Server(tmp_path / "home", command=[sys.executable, "-X", "importtime", "-m", "app.cli"]) as server:
        assert "list_pets" in Mcp(server.admin).tools()
        assert not Mcp(server.admin).call("list_pets").is_error
        ok(server.admin.get("/readyz"))
        # A console that was left open sends this, and the gate would load its library on the event loop.
        from_console = {"authorization": "", "x-specbridge-session": "1", "cookie": "other=1"}
        assert server.admin.post("/~mcp", headers=from_console).status_code == 401
        loaded = {line.rpartition("|")[2].strip() for line in server.log.splitlines()}
    assert "sqlalchemy" in loaded and not UNUSED & loaded


def test_first_requests_that_come_together_each_get_their_part_loaded(tmp_path):
    paths = ["/ui", "/admin/specs", "/~help", "/~oauth/options", "/~access", "/admin/openapi.json"] * 2
    with Server(tmp_path / "home") as server, ThreadPoolExecutor(len(paths)) as pool:
        assert {response.status_code for response in pool.map(server.admin.get, paths)} == {200}
