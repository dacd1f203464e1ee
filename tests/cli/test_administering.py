import stat

from tests.cli.shell import Shell
from tests.support.api import PETS, Answer, Api, document
from tests.support.server import Client, Server, ok, refused

KEY_SCHEME = {"components": {"securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}}}


def test_a_read_only_key_reads_one_spec_until_it_is_disabled_or_revoked(shell, local, pets, domain):
    issued = shell.json("key", "create", "reader", "--spec", domain, "--read-only", "--deny", f"{pets}/get_pet")
    server, key_id = issued["mcp"]["mcpServers"]["specbridge"], issued["key"]["id"]
    assert server["url"] == f"{local.url}/~mcp"
    with Client(local.url, server["headers"]["Authorization"].removeprefix("Bearer ")) as reader:
        assert [tool["name"] for tool in ok(reader.get(f"/{pets}/~help"))["cmds"]] == ["list_pets"]
        shell.run("key", "disable", key_id)
        refused(reader.call(f"/{pets}/list_pets"), 401, "permission_denied")
        shell.run("key", "enable", key_id)
        ok(reader.call(f"/{pets}/list_pets"))
        assert [record["tool"] for record in shell.json("audit", domain, "--since", "1h")] == [f"/{pets}/list_pets"]
        shell.run("key", "rm", key_id)
        refused(reader.call(f"/{pets}/list_pets"), 401, "permission_denied")


def test_a_key_takes_full_scopes_and_an_expiry(shell):
    shown = shell.run("key", "create", "--scope", "system/audit:read,admin", "--expires", "30d").stdout
    assert "system/audit:read,admin" in shown and "active until" in shown and "SPECBRIDGE_KEY" in shown


def test_a_mistyped_key_id_does_not_pass_for_a_revoked_key(shell):
    assert "specbridge key ls" in shell.error("key", "rm", "sk_typo")


def test_a_secret_is_typed_unseen_and_sent_as_the_document_says(shell, admin, api, domain):
    described = document(PETS, security=[{"key": []}], **KEY_SCHEME)
    path = ok(admin.upload(described, domain=domain, baseUrl=api.url))["path"]
    assert "opensesame" not in shell.terminal("secret", "set", domain, prompt="(hidden): ", answer="opensesame")
    shell.run("set", domain, "--secret", domain)
    ok(admin.call(f"/{path}/pets/list_pets"))
    assert api.received[0].headers["X-Key"] == "opensesame"


def test_a_credential_is_tested_with_a_read_and_never_against_a_mock(shell, admin, api, domain):
    ok(admin.upload(document(PETS, security=[{"key": []}], **KEY_SCHEME), domain=domain, baseUrl=api.url))
    shell.run("secret", "set", domain, stdin="opensesame")
    shell.run("set", domain, "--secret", domain)
    assert f"{api.url} accepted GET /pets with `key`" in shell.run("secret", "test", domain).stdout
    api.answer = Answer({}, 401)
    assert "401" in shell.error("secret", "test", domain)
    shell.run("set", domain, "--mock")
    assert "mock" in shell.error("secret", "test", domain).lower()
    assert [request.headers["X-Key"] for request in api.received] == ["opensesame"] * 2


def test_what_a_preview_printed_stores_that_document_and_no_other(shell, domain):
    file = shell.write_api(f"{domain}.json", PETS)
    flags = shell.run("upload", file, "--preview").stdout.partition("To store it")[2].splitlines()[0].split()
    shell.write_api(f"{domain}.json", {"GET /other": {}})
    assert "not the one that was previewed" in shell.error("upload", file, *flags)
    shell.write_api(f"{domain}.json", PETS)
    assert shell.json("upload", file, *flags)["results"][0]["revision"] == 1


def test_a_secret_given_as_an_argument_is_refused_and_not_repeated(shell):
    assert "opensesame" not in shell.error("secret", "set", "name", "opensesame")
    assert "opensesame" not in shell.error("secret", "set", "name", "--opensesame")


def test_a_new_base_url_replaces_the_one_given_at_upload_and_takes_the_secret_along(shell, admin, pets, domain):
    shell.run("secret", "set", domain, stdin="opensesame\n")
    with Api() as moved:
        binding = "--secret", domain, "--secret-as", "query:token"
        shell.run("set", domain, '{"headers": {"X-Version": "2"}}', "--base-url", moved.url, *binding)
        ok(admin.call(f"/{pets}/list_pets"))
    assert (moved.targets, moved.received[0].headers["X-Version"]) == (["/pets?token=opensesame"], "2")


def test_an_export_is_private_and_another_service_imports_it(shell, local, pets, tmp_path):
    shell.run("export", "catalog.db")
    assert stat.S_IMODE((tmp_path / "catalog.db").stat().st_mode) == 0o600
    with Server(tmp_path / "other", secret_key=(local.home / "secret.key").read_text().strip()) as other:
        assert Shell(other.environment, tmp_path).json("import", "catalog.db")["specs"] >= 1
        ok(other.admin.call(f"/{pets}/list_pets"))


def test_a_refused_export_leaves_the_last_one_as_it_was(shell):
    shell.using(SPECBRIDGE_KEY="wrong").error("export", shell.write("catalog.db", "earlier"))
    assert {file.name: file.read_text() for file in shell.folder.iterdir()} == {"catalog.db": "earlier"}


def test_the_services_advice_is_given_as_commands(shell, api, domain):
    file = shell.write_api(f"{domain}.json", PETS, security=[{"key": []}], **KEY_SCHEME)
    tool = f"{domain}/{domain}/pets/list_pets"
    for shown in shell.run("upload", file).stdout, shell.run("set", domain).stderr:
        assert "`specbridge set SPEC --base-url URL`" in shown and "`specbridge set SPEC --secret NAME`" in shown
    assert f"`specbridge set {domain} --base-url URL`" in shell.error("call", tool)
    shell.run("set", domain, "--base-url", api.url, "--secret", "never-stored", "--secret-as", "key")
    assert "with `specbridge secret set`" in shell.error("call", tool)
