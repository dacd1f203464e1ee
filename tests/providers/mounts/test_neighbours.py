"""What a dead, slow or lying mount leaves to the other tools, and one caller to the others."""

import threading

import pytest

from benchmarks.harness.mcp import Mcp
from benchmarks.harness.programs import free_port
from tests.support.api import Answer
from tests.support.mounts import McpServer, events, found, health, mount_remote, names, register, text, tool
from tests.support.server import eventually, ok, scope

NAMES = [f"pet{number}" for number in range(4)]
PING = {"name": "ping", "description": "Ping", "method": "GET", "pathTemplate": "/ping"}


@pytest.fixture
def far(admin, api, domain):
    """A gateway at `<domain>/far`, beside the tool `<domain>/near/ping`. `api.on_tool` answers for a tool's help."""
    commands = [{"name": name, "path": f"/box/{name}", "h": "Pet"} for name in NAMES]
    schema = {"type": "object", "properties": {"body": {"type": "object"}}}
    pages = {
        "/~help": {"node": {"path": "", "kind": "directory"}, "children": [{"path": "box", "kind": "mcp"}]},
        "/box/~help": {"node": {"path": "box", "kind": "mcp"}, "cmds": commands},
    }
    of_tools = {
        f"{each['path']}/~help": {
            "node": {"path": each["path"][1:], "kind": "mcp"},
            "cmds": [each | {"inputSchema": schema}],
        }
        for each in commands
    }
    api.on_tool = Answer
    api.answer = lambda sent: (
        api.on_tool(of_tools[sent.target]) if sent.target in of_tools else Answer(pages.get(sent.target, "purr"))
    )
    mount_remote(admin, f"{domain}/far", api.url)
    ok(register(admin, f"{domain}/near", "http", endpoint=api.url, tools=[PING]))
    yield api
    ok(admin.call("/system/registry/delete", path=f"{domain}/far"))


def arguments_by_name(client):
    return {each.name: list(each.input_schema.get("properties", ())) for page in client.pages() for each in page.tools}


@pytest.mark.parametrize("reason", ["cycle", "absent_or_hidden"])
def test_no_error_of_a_tree_fails_a_list_of_tools(admin, domain, far, reason):
    far.on_tool = lambda _: Answer({"code": "unavailable", "message": "No.", "retryable": False, "reason": reason}, 503)
    assert {"ping", *NAMES} <= set(Mcp(admin, f"/{domain}/~mcp").tools())


def test_a_list_asks_a_tree_for_its_tools_together(admin, domain, far):
    together = threading.Barrier(len(NAMES), timeout=10)
    far.on_tool = lambda page: (together.wait(), Answer(page))[1]
    listed = arguments_by_name(Mcp(admin, f"/{domain}/~mcp"))
    assert ["body" in listed[name] for name in NAMES] == [True] * len(NAMES)


def test_a_tree_that_failed_a_list_is_asked_again_for_a_call(admin, domain, far):
    far.on_tool = lambda _: Answer({}, 503)
    assert "body" not in arguments_by_name(Mcp(admin, f"/{domain}/~mcp"))["pet1"]
    far.on_tool = Answer
    assert "body" in admin.catalog("inspect", toolPath=f"/{domain}/far/box/pet2")["inputSchema"].get("properties", ())
    admin.catalog("invoke", toolPath=f"/{domain}/far/box/pet1", requestBody={"name": "Rex"})
    assert far.received[-1].body == b'{"body":{"name":"Rex"}}'


@pytest.mark.parametrize(("pattern", "kept"), [("dead/look", []), ("far/box/**", NAMES), ("far/other/look", [])])
def test_a_tool_set_outlives_a_dead_mount(admin, domain, far, pattern, kept):
    ok(register(admin, f"{domain}/dead", "mcp", url=f"http://127.0.0.1:{free_port()}/mcp"))
    far.answer = Answer({}, 503)
    ok(admin.call("/system/toolset/write", name=domain, tools=[f"{domain}/near/ping", f"{domain}/{pattern}"]))
    assert {"ping", *kept} == {"ping", "look", *NAMES} & set(Mcp(admin, f"/~mcp?set={domain}").tools())


def test_the_first_account_brings_a_mounts_tools_to_search_and_mcp(admin, domain):
    with McpServer(tool("wombat")) as server:
        ok(register(admin, domain, "mcp", url=server.url, perUser=True))
        ok(admin.call("/system/account/set", domain=domain, value="right-token"))
        assert found(admin, "wombat") == [f"/{domain}/wombat"] and "wombat" in Mcp(admin, f"/{domain}/~mcp").tools()


def test_one_persons_refused_account_is_no_warning_to_the_others(admin, domain):
    with McpServer(tool("look")) as server:
        server.answer = lambda sent: Answer({}, 401) if "wrong" in sent.headers["Authorization"] else server.speak(sent)
        ok(register(admin, domain, "mcp", url=server.url, perUser=True))
        other = admin.holder(scope(f"{domain}/**"))
        for client, token in ((admin, "right-token"), (other, "wrong-token")):
            ok(client.call("/system/account/set", domain=domain, value=token))
            assert names(client, domain, "?refresh=1") == ["look"]
        assert health(admin, domain)["state"] == "ok" and other.call(f"/{domain}/look").status_code == 403


def test_a_change_of_tools_that_closely_follows_another_is_not_missed(admin, domain):
    def on_call(message):
        server.tools = [*server.tools, tool(message["params"]["arguments"]["name"])]
        return events({"method": "notifications/tools/list_changed"}, {"id": message["id"], "result": text("")})

    with McpServer(tool("add")) as server:
        server.on_call = on_call
        ok(register(admin, domain, "mcp", url=server.url))
        for name in ("one", "two"):
            ok(admin.call(f"/{domain}/add", name=name))
            eventually(lambda name=name: name in names(admin, domain))


def test_the_registry_shows_no_tool_that_is_hidden_or_denied(admin, api, domain):
    def shown(client):
        return ok(client.call("/system/registry/get", path=domain))["config"].get("tools")

    ok(register(admin, domain, "http", endpoint=api.url, tools=[PING]))
    reader = admin.holder(scope("**", "read"))
    denied = admin.holder(scope("**", "read"), scope(f"{domain}/ping", effect="deny"))
    assert (shown(reader), shown(denied)) == ([PING], None)
    as_read = {"updatedAt": ok(admin.call("/system/registry/get", path=domain))["updatedAt"]}
    ok(admin.call("/system/registry/update", path=domain, patch={"virtualize": {"hide": ["ping"]}}, expect=as_read))
    assert (
        admin.call("/system/registry/update", path=domain, patch={"virtualize": {}}, expect=as_read).status_code == 409
    )
    assert (shown(admin), shown(reader)) == ([PING], None)
