"""The README and the tutorial, run as they are written."""

import asyncio
import json
import re
import shlex
import shutil
import sysconfig
from pathlib import Path

from mcp import Client, StdioServerParameters

from tests.cli.shell import Shell
from tests.support.api import PETS, Answer, document
from tests.support.server import Server, eventually, ok

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()
TUTORIAL = (ROOT / "docs/tutorial.md").read_text()

TOKEN_AUTH = {"type": "apiKey", "in": "header", "name": "Authorization", "description": 'With the prefix "Token"'}
NOTES = document(
    {
        "GET /notes": {"operationId": "listNotes", "summary": "List notes", "tags": ["notes"]},
        "POST /notes": {"operationId": "addNote", "summary": "Add a note", "tags": ["notes"]},
    },
    title="Notes",
    security=[{"tokenAuth": []}],
    components={"securitySchemes": {"tokenAuth": TOKEN_AUTH}},
)


def steps_of(page):
    """Each command in a page's console blocks, with the output that is shown for it."""
    walk = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    steps = re.findall(r"^\$ specbridge (.*)\n((?:[^$].*\n)*)", walk, re.MULTILINE)
    assert len(steps) == walk.count("$ ") > 0
    return [(shlex.split(command), shown) for command, shown in steps]


def is_shown(printed, shown):
    """A line with only an ellipsis stands for lines left out."""
    return re.fullmatch(".*".join(map(re.escape, shown.split("…\n"))), printed, re.DOTALL)


def test_each_command_prints_what_the_readme_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    serve_arguments = re.search(r"specbridge serve (.*)", README)[1].split()
    with Server(tmp_path / "home", *serve_arguments, admin_key=None) as server:
        assert "Admin key: tbk_" in server.log and "problem" not in server.log
        assert "level=" not in server.log, "A first start has no log lines among its messages."
        for words, shown in steps_of(README):
            printed = Shell(server.environment, ROOT).run(*words).stdout
            assert is_shown(printed, shown), printed


def test_the_tutorial_leads_to_an_agents_real_call(tmp_path, api):
    def answer(request):
        if request.target == "/openapi.json":
            return Answer(NOTES)
        return Answer([{"text": "Buy milk"}]) if request.headers["Authorization"] == "Token s3cret" else Answer({}, 401)

    async def agent(configuration):
        async with Client(StdioServerParameters(**configuration["mcpServers"]["specbridge"])) as client:
            return (await client.call_tool("list_notes", {})).structured_content["body"]

    api.answer = answer
    *steps, (audit, shown_audit) = steps_of(TUTORIAL.replace("http://localhost:8000", api.url))
    with Server(tmp_path / "home", admin_key=None) as server:
        shell = Shell(server.environment, tmp_path)
        for words, shown in steps:
            printed = shell.run(*words, stdin="s3cret").stdout
            assert is_shown(printed, shown), printed
        configuration = json.loads(printed.partition("runs a command):")[2].partition("Or in one line")[0])
        assert asyncio.run(agent(configuration)) == [{"text": "Buy milk"}]
        eventually(lambda: set(shown_audit.split()) - {"…"} <= set(shell.run(*audit).stdout.split()))


def test_the_installed_command_imports_nothing_from_the_working_directory(tmp_path, monkeypatch):
    # `signal` stands for the standard modules that a worker imports before it is given its parent's search path.
    for name in ("app/__init__.py", "ingest/__init__.py", "signal.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"open({str(tmp_path / 'imported')!r}, 'w').close()\nraise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    script = shutil.which("specbridge", path=sysconfig.get_path("scripts"))
    with Server(tmp_path / "home", "--workers", 2, command=[script]) as server:
        ok(server.admin.upload(document(PETS), domain="pets"))
        assert server.admin.catalog("search", query="list pets")["endpoints"]
    assert not (tmp_path / "imported").exists()
