import json

from tests.support.mounts import McpServer, tool
from tests.support.server import ok


def test_an_mcp_server_is_mounted_called_noted_and_unmounted(shell, admin, domain):
    path = f"{domain}-tools/docs"
    with McpServer(tool("Look Up", "Look up a \x1b[31mquokka")) as mcp:
        failing = shell.run("mount", path, mcp.url, "--secret", domain, "--virtualize", '{"prefix": "a_"}')
        assert "failing" in failing.stdout and f"specbridge secret set {domain}" in failing.stdout
        ok(admin.call("/system/secret/set", name=domain, value="the-token"))
        shown = shell.run("mounts", path, "--refresh")
        assert "ok" in shown.stdout and "is named `look_up` here" in shown.stderr
        assert [path, "mcp", "ok", "1", mcp.url] in [line.split() for line in shell.run("mounts").stdout.splitlines()]

        assert json.loads(shell.run("call", f"{path}/a_look_up", '{"n": [7]}', "--select", "n").stdout) == [7]
        shell.run("note", f"{path}/a_look_up", "Be brief.")
        described = shell.run("help", f"{path}/a_look_up").stdout
        assert "Be brief." in described and "\x1b" not in described
        mcp.on_call = lambda _: {"content": [{"type": "text", "text": "No."}], "isError": True}
        assert "The tool failed: No." in shell.error("call", f"{path}/a_look_up")
        assert f"specbridge mount tools/NAME {mcp.url}" in shell.error("upload", f"{mcp.url}/mcp")
        shell.run("unmount", path)
    assert "Nothing is mounted there" in shell.error("unmount", path)


def test_the_other_kinds_and_a_spec_of_the_same_name(shell, admin, api, pets, domain):
    tools = shell.write("tools.json", [{"name": "ping", "description": "Ping", "method": "GET", "pathTemplate": "/"}])
    assert shell.json("mount", domain, api.url, "--tools", tools)["health"]["tools"] == 1
    assert shell.json("ls", domain)[0]["path"] == f"apis/{domain}/pets"
    assert "does not use OAuth" in shell.error("authorize", domain)
    assert "whole URL" in shell.error("mount", domain, "example.com", "--kind", "mcp")
    assert "--allow-host" in shell.error("mount", domain, api.url, "--kind", "remote")
    assert (
        shell.json("mount", domain, api.url, "--kind", "remote", "--allow-host")["health"]["error"]["reason"]
        == "bad_reply"
    )
    ok(admin.call("/system/registry/delete", path=domain))
    ok(admin.call("/system/federation/remove", host="127.0.0.1"))
