import os
import subprocess

from tests.support.api import Answer
from tests.support.server import COMMAND, scope


def test_without_a_service_the_error_says_how_to_start_one(alone):
    error = alone.json("ls", status=1)
    assert error["code"] == "unavailable" and "specbridge serve" in error["message"]


def test_the_admin_key_goes_to_no_address_but_the_local_service(shell, api):
    assert "SPECBRIDGE_KEY" in shell.error("ls", "--url", api.url)
    assert "SPECBRIDGE_KEY" in shell.using(SPECBRIDGE_URL=api.url, SPECBRIDGE_ADMIN_KEY="k").error("mcp")
    assert api.received == []


def test_the_local_service_may_be_called_localhost_and_options_may_come_first(shell, local):
    listed = shell.run("--json", "--url", local.url.replace("127.0.0.1", "localhost") + "/", "ls", "system").stdout
    assert '"system/sk"' in listed


def test_a_named_key_is_used_in_place_of_the_admins(shell, admin, pets, domain):
    holder = shell.using(SPECBRIDGE_KEY=admin.holder(scope(f"apis/{domain}/**")).key)
    assert [node["path"] for node in holder.json("ls")] == [f"apis/{domain}"]


def test_a_refused_key_is_named_by_where_it_came_from(shell):
    assert "the key in SPECBRIDGE_ADMIN_KEY" in shell.using(SPECBRIDGE_ADMIN_KEY="wrong").error("ls")


def test_a_redirect_is_not_followed(alone, api):
    api.answer = Answer(b"", 302, {"Location": f"{api.url}/elsewhere"})
    assert "does not answer as Specbridge" in alone.using(SPECBRIDGE_KEY="k").error("ls", "--url", api.url)
    assert api.targets == ["/apis/~help"]


def test_an_address_with_no_scheme_is_refused(alone):
    assert "must be like http://" in alone.error("ls", "--url", "127.0.0.1:8787")


def test_a_mistake_in_the_command_line_is_json_too(alone):
    error = alone.json("tree", "--depth", "0", status=2)
    assert error["code"] == "invalid_argument" and "specbridge tree --help" in error["message"]


def test_a_closed_pipe_ends_the_command_quietly(shell):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, "tree"], env=shell.environment, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")


def test_help_loads_nothing_that_is_slow_to_import(alone):
    imports = alone.using(PYTHONPROFILEIMPORTTIME=1).run("--help").stderr
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in imports.splitlines()}
    assert "typer" in loaded and not loaded & {"rich", "sqlalchemy", "litestar", "aiohttp", "mcp", "yaml"}


def test_the_shell_completes_tree_paths(shell, pets):
    words = {"_SPECBRIDGE_COMPLETE": "complete_bash", "COMP_WORDS": f"specbridge call {pets}/li", "COMP_CWORD": 2}
    assert shell.using(**words).run().stdout.split() == [f"{pets}/list_pets"]
