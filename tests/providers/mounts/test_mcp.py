"""`mcp` nodes, against a server that misbehaves on request."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.harness.mcp import Mcp
from benchmarks.harness.programs import free_port
from tests.support.api import Answer
from tests.support.hosted import Hosted
from tests.support.mounts import SSE, McpServer, events, found, health, names, reason, register, text, tool
from tests.support.server import eventually, ok, scope


@pytest.fixture
def mcp(admin, domain):
    with McpServer(tool("look", annotations={"readOnlyHint": True}), tool("act")) as server:
        ok(register(admin, domain, "mcp", url=server.url))
        yield server
        ok(admin.call("/system/registry/delete", path=domain))


def error(message, code, **more):
    return Answer({"jsonrpc": "2.0", "id": message["id"], "error": {"code": code, "message": "No."}}, **more)


IMAGE = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
WORDS = [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]


@pytest.mark.parametrize(
    ("result", "value"),
    [
        ({"content": WORDS}, "ab"),
        ({"content": []}, []),
        ({"content": [*WORDS, IMAGE]}, [*WORDS, IMAGE]),
        ({"content": WORDS, "structuredContent": {"n": 10**30}}, {"n": 10**30}),
        ({"content": [IMAGE], "structuredContent": {"n": 1}}, {"content": [IMAGE], "structuredContent": {"n": 1}}),
    ],
)
def test_a_result_is_a_value_in_the_tree_and_itself_over_mcp(admin, domain, mcp, result, value):
    mcp.on_call = lambda message: events({"method": "notifications/message"}, {"id": message["id"], "result": result})
    assert ok(admin.call(f"/{domain}/act")) == value
    given = Mcp(admin, f"/{domain}/~mcp").call("act").model_dump(by_alias=True, exclude_none=True)
    assert {name: given[name] for name in result} == result and not given["isError"]
    invoked = Mcp(admin).call("invoke", {"toolPath": f"/{domain}/act"})
    assert invoked.structured_content["body"] == value
    assert [each.type for each in invoked.content[1:]] == ["image"] * (IMAGE in result["content"])


def test_text_that_is_json_stays_text_unless_it_is_selected_from(admin, domain, mcp):
    assert ok(admin.call(f"/{domain}/act", n=[1, None])) == '{"n": [1, null]}'
    assert ok(admin.call(f"/{domain}/act", {"n": [1, 2], "~select": "n[1]"})) == 2


def test_a_tools_failure_is_an_error_through_every_entrance(admin, domain, mcp):
    mcp.on_call = lambda _: {"content": [*WORDS, IMAGE], "isError": True}
    for failed in (admin.call(f"/{domain}/act"), admin.call("/catalog/invoke", toolPath=f"/{domain}/act")):
        assert (*reason(failed), failed.json()["message"]) == (400, "tool_error", "The tool failed: ab")
    client = Mcp(admin, f"/{domain}/~mcp")
    for result in (client.call("act"), Mcp(admin).call("invoke", {"toolPath": f"/{domain}/act"})):
        assert result.is_error and [each.type for each in result.content] == ["text", "text", "image"]


@pytest.mark.parametrize(
    ("answer", "expected", "is_retryable"),
    [
        (lambda message: error(message, -32602), (400, "mcp_error"), False),
        (lambda message: error(message, -32602, status=400), (400, "mcp_error"), False),
        (lambda message: error(message, -32603), (503, "mcp_error"), False),
        (lambda _: Answer({}, 401), (403, "upstream_refused"), False),
        (lambda _: Answer({}, 429), (429, "upstream_refused"), True),
        (lambda _: Answer({}, 502), (503, "upstream_refused"), False),
        (lambda _: Answer({}, 400), (400, "upstream_refused"), False),
        (lambda _: Answer(b"<html>", headers={"Content-Type": "text/html"}), (503, "bad_reply"), False),
        (lambda _: events({"id": 999, "result": {}}), (503, "bad_reply"), False),
        (lambda _: {"content": "words"}, (503, "bad_reply"), False),
        (lambda _: {"resultType": "input_required", "inputRequests": {}}, (503, "input_required"), False),
    ],
)
def test_a_failure_keeps_its_meaning_and_a_write_is_sent_once(admin, domain, mcp, answer, expected, is_retryable):
    mcp.on_call = answer
    failed = admin.call(f"/{domain}/act")
    assert (reason(failed), failed.json()["retryable"]) == (expected, is_retryable)
    assert len(mcp.messages("tools/call")) == 1


def test_each_caller_keeps_a_session_which_is_opened_again_when_lost(admin, domain, mcp):
    one, other = (admin.holder(scope(f"{domain}/**")) for _ in range(2))
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda client: ok(client.call(f"/{domain}/act")), [one, other] * 3))
    # One more is the service's own, for the list.
    assert (len(mcp.sessions), len(mcp.messages("server/discover"))) == (3, 1)
    mcp.sessions.clear()
    assert ok(one.call(f"/{domain}/act", n=1)) == '{"n": 1}'
    ok(register(admin, domain, "mcp", url=mcp.url, timeout=5))
    eventually(lambda: [each.method for each in mcp.received].count("DELETE") == 3)


def test_a_call_that_waits_for_a_session_outlasts_its_mounts_provider(admin, domain, mcp, monkeypatch):
    monkeypatch.setattr("app.providers.mcp.client.CLOSING_SECONDS", 0.01)
    release, caller = threading.Event(), admin.holder(scope(f"{domain}/**"))
    mcp.received.clear()
    mcp.answer = lambda request: (request.method == "DELETE" or release.wait(20)) and mcp.speak(request)
    with ThreadPoolExecutor() as pool, McpServer(tool("act")) as successor:
        calling = pool.submit(caller.call, f"/{domain}/act", n=1)
        eventually(lambda: mcp.received)
        ok(register(admin, domain, "mcp", url=successor.url))
        eventually(lambda: mcp.received[-1].method == "DELETE")
        time.sleep(0.2)
        release.set()
        assert ok(calling.result()) == '{"n": 1}'


def test_a_sign_in_at_an_address_that_is_blocked_is_explained_for_a_mount(admin, domain, api):
    unnamed = api.url.replace("127.0.0.1", "localhost")
    api.answer = lambda sent: Answer({"authorization_servers": [unnamed]}, 401 if sent.method == "POST" else 200)
    ok(register(admin, domain, "mcp", url=api.url, auth="oauth"))
    refused = admin.post(f"/{domain}/~authorize")
    assert (reason(refused), refused.json()["details"]["mount"]) == ((403, "address_blocked"), domain)
    assert "baseUrl" not in refused.text
    ok(admin.call("/system/registry/delete", path=domain))


def test_a_server_is_answered_and_resumed_in_the_middle_of_a_call(admin, domain, mcp):
    def on_call(message):
        mcp.on_resume = lambda request: events({"id": message["id"], "result": text(request.headers["Last-Event-ID"])})
        asked = events({"id": "p", "method": "ping"}, {"id": "r", "method": "roots/list"}).body
        return Answer((piece for piece in [*asked, b"id: e7\ndata:\n\n"]), headers=SSE)

    mcp.on_call = on_call
    assert ok(admin.call(f"/{domain}/act")) == "e7"
    answers = {each["id"]: each for each in mcp.messages(None)}
    assert (answers["p"]["result"], answers["r"]["error"]["code"]) == ({}, -32601)


@pytest.mark.parametrize("is_stream", [False, True])
def test_a_slow_call_ends_in_time_and_is_cancelled(admin, domain, mcp, is_stream):
    done = threading.Event()
    endless = (b": wait\n\n" for _ in iter(lambda: done.wait(0.05), True))
    mcp.on_call = lambda _: Answer(endless, headers=SSE) if is_stream else done.wait(20) and text("late")
    failed = admin.call(f"/{domain}/act", {"~timeout": 0.3})
    assert reason(failed) == (503, "upstream_timeout") and "may have taken effect" in failed.text
    [cancelled] = eventually(lambda: mcp.messages("notifications/cancelled"))
    done.set()
    assert cancelled["params"]["requestId"] == mcp.messages("tools/call")[0]["id"]


def test_its_list_is_refreshed_and_the_last_good_one_is_kept(admin, domain, mcp):
    mcp.tools = [tool("quokka")]
    assert (names(admin, domain), names(admin, domain, "?refresh=1")) == (["look", "act"], ["quokka"])
    assert found(admin, "quokka") == [f"/{domain}/quokka"] and admin.call(f"/{domain}/act").status_code == 404

    mcp.on_list = lambda _: Answer({}, 500)
    page = ok(admin.get(f"/{domain}/~help?refresh=1"))
    assert (page["cmds"][0]["name"], "500" in page["warning"], health(admin, domain)["state"]) == (
        "quokka",
        True,
        "stale",
    )
    ok(admin.call(f"/{domain}/quokka"))

    mcp.on_list = lambda _: {"tools": [tool("new")]}
    mcp.on_call = lambda message: events(
        {"method": "notifications/tools/list_changed"}, {"id": message["id"], "result": text("")}
    )
    ok(admin.call(f"/{domain}/quokka"))
    eventually(lambda: names(admin, domain) == ["new"])
    assert health(admin, domain)["state"] == "ok"


def test_bad_tools_cost_only_themselves(admin, domain, mcp):
    looping = {"properties": {"a": {"$ref": "#/definitions/A"}}, "definitions": {"A": {"$ref": "#/definitions/A"}}}
    foreign = {"properties": {"a": {"$ref": f"{mcp.url}/schema.json"}, "b": {"type": 7, "pattern": "(["}}}
    mcp.tools = [
        *map(tool, ["Get Page", "../system/sk/write", "~help", "Echo", "echo", "echo", "///", "x" * 5000]),
        *(7, None, {"name": ["a"]}),
        tool("odd", "Nul\0\nline", inputSchema="none", annotations=3),
        tool("looping", inputSchema=looping),
        tool("foreign", inputSchema=foreign),
    ]
    listed = names(admin, domain, "?refresh=1")
    assert listed[:3] == ["get_page", "system_sk_write", "help"] and listed[4:] == [
        "echo",
        "x" * 128,
        "odd",
        "looping",
        "foreign",
    ]
    for name in listed:
        ok(admin.call(f"/{domain}/{name}", a=1))
        ok(admin.get(f"/{domain}/{name}/~help"))
    assert [each["params"]["name"] for each in mcp.messages("tools/call")][:5] == [
        each["name"] for each in mcp.tools[:5]
    ]
    assert len(Mcp(admin, f"/{domain}/~mcp").tools()) > len(listed) and "/schema.json" not in mcp.targets
    assert sum("left out" in each for each in health(admin, domain)["warnings"]) == 4


def test_huge_and_endless_lists_are_cut_or_refused(home):
    with Hosted(home, max_mount_tools=30, max_reply_bytes=20_000) as server, McpServer() as mcp:
        admin = server.admin

        def endless(message):
            page = int(message.get("params", {}).get("cursor", 0))
            return {"tools": [tool(f"t{page}_{n}") for n in range(20)], "nextCursor": str((page + 1) % pages)}

        mcp.on_list, pages = endless, 3
        state = ok(register(admin, "big", "mcp", url=mcp.url))["health"]
        assert (
            state["tools"] == 30
            and ["first 30" in state["warnings"][0], "leads back" in state["warnings"][1]] == [True] * 2
        )
        pages = 10**9
        assert len(names(admin, "big", "?refresh=1")) == 30
        assert "SPECBRIDGE_MAX_REPLY_BYTES" in health(admin, "big")["error"]["message"]
        mcp.on_call = lambda message: events({"id": message["id"], "result": text("x" * 30_000)})
        assert reason(admin.call("/big/t0_0")) == (503, "reply_too_large")


def test_a_dead_mount_says_why_and_costs_only_itself(admin, domain, mcp):
    dead, port = f"{domain}-dead", free_port()
    assert ok(register(admin, dead, "mcp", url=f"http://127.0.0.1:{port}/mcp"))["health"]["state"] == "failing"
    assert reason(admin.get(f"/{dead}/~help")) == reason(admin.call(f"/{dead}/x")) == (503, "no_connection")
    assert reason(admin.holder(scope("apis/**")).call(f"/{dead}/x")) == (404, "absent_or_hidden")
    assert dead in admin.get("/~tree?depth=3").text and "act" in Mcp(admin, "/~mcp?tools=all").tools()

    ok(register(admin, dead, "mcp", url=mcp.url, authRef=dead, authHeader="X-Key", authScheme=""))
    assert reason(admin.call(f"/{dead}/act")) == (503, "secret_missing")
    ok(admin.call("/system/secret/set", name=dead, value="key-of-the-mount"))
    mcp.on_call = lambda message: events({"id": message["id"], "result": text(mcp.received[-1].headers["X-Key"])})
    assert ok(admin.call(f"/{dead}/act")) == "***" and mcp.received[-1].headers["X-Key"] == "key-of-the-mount"
    ok(admin.call("/system/registry/delete", path=dead))


def test_large_arguments_arrive_whole(admin, domain, mcp):
    mcp.on_call = lambda message: text(str(sum(message["params"]["arguments"]["numbers"])))
    assert ok(admin.call(f"/{domain}/act", numbers=list(range(20_000)))) == str(sum(range(20_000)))
    assert json.loads(ok(admin.call(f"/{domain}/act", {"a": 1, "~dry_run": True}))["body"])["params"] == {
        "name": "act",
        "arguments": {"a": 1},
    }
