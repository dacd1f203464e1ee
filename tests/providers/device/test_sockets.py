"""The WebSocket protocol, and a device as a part of the tree."""

import pytest
from websockets.exceptions import InvalidStatus

from benchmarks.harness.mcp import Mcp
from tests.support.devices import COMMANDS, EXPOSE, Device, device_key, operation, presence, queued
from tests.support.hosted import Hosted
from tests.support.mounts import found, names, reason, register
from tests.support.server import Client, eventually, ok, scope
from tests.support.steps import audit

pytestmark = pytest.mark.parametrize("server", ["sqlite"], indirect=True)


def node(path, kind="tool", **more):
    return {"path": path, "kind": kind, "description": "A node", "cmds": [{"name": "go"}]} | more


def test_a_call_goes_to_the_device_and_its_value_comes_back_bare(admin, device, agent):
    frame, response = device.answering(agent.call, f"{device.path}/tools/print", n="7", value={"big": 2**70})
    assert (ok(response), response.headers["x-tb-delivery"]) == ({"big": 2**70}, "realtime")
    assert (frame["type"], frame["path"], frame["arguments"]) == ("call", "tools/Print", {"n": 7})
    assert frame["context"]["caller"] == {"keyId": agent.key_id, "owner": f"agent:{device.name}"}
    assert frame["context"]["traceId"] == response.headers["x-request-id"]
    assert reason(agent.call(f"{device.path}/tools/print", n="many")) == (400, "bad_arguments")
    assert reason(admin.holder(scope("apis/**")).call(f"{device.path}/tools/print")) == (404, "absent_or_hidden")
    assert device.is_quiet()
    assert [each["outcome"] for each in audit(admin, keyId=agent.key_id)] == ["invalid_argument", "ok"]


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ({"code": "permission_denied", "message": "Not allowed", "retryable": False}, (403, "device_error")),
        ({"code": "conflict", "message": "Jammed", "reason": "paper_jam"}, (409, "paper_jam")),
        ({"code": "permission_denied", "message": "Go here", "reason": "approval_required"}, (403, "upstream_refused")),
        ("broken", (503, "bad_reply")),
    ],
)
def test_a_devices_error_keeps_its_status_and_the_first_result_counts(device, agent, error, expected):
    calling = device.meanwhile(agent.call, f"{device.path}/tools/peek")
    call_id = device.receive()["id"]
    device.send("result", id=call_id, ok=False, error=error)
    device.send("result", id=call_id, ok=True, value=1)
    assert reason(calling.result()) == expected
    assert device.is_quiet()


def test_a_value_that_nests_too_deep_fails_its_call_alone(device, agent):
    calling = device.meanwhile(agent.call, f"{device.path}/tools/peek")
    device.socket.send(f'{{"type":"result","id":"{device.receive()["id"]}","ok":true,"value":{"[" * 300}{"]" * 300}}}')
    assert reason(calling.result()) == (503, "reply_too_deep")
    assert device.is_quiet()


def test_a_handshake_needs_an_id_and_a_key_that_may_register(server, admin):
    wrong, caller = Client(server.url, "tbk_wrong"), admin.holder(scope("**"))
    for client, name, status in [(wrong, "a", 401), (caller, "a", 403), (admin, "a%20b", 400), (admin, "", 400)]:
        with pytest.raises(InvalidStatus) as refusal, Device(client, name):
            pass
        assert refusal.value.response.status_code == status
    assert [each["outcome"] for each in audit(admin, keyId=caller.key_id)] == ["permission_denied"]


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"deviceId": "another"}, "bad_frame"),
        ({"expose": []}, "bad_frame"),
        ({"mountPath": "system/mine"}, "reserved_path"),
        ({"mountPath": "elsewhere"}, "may_not_register"),
        ({"expose": {"nodes": [node("../out")]}}, "bad_path"),
        ({"expose": {"nodes": [node("")]}}, "bad_path"),
        ({"expose": {"nodes": [node("a"), node("A")]}}, "bad_path"),
        ({"expose": {"nodes": [node("a"), node("a/b")]}}, "bad_path"),
        ({"expose": {"nodes": [node("a", "mcp")]}}, "bad_frame"),
        ({"expose": {"nodes": [node("a", "context", cmds=[{"name": "get", "delivery": "both"}])]}}, "bad_frame"),
        ({"expose": {"shell": {}}}, "may_not_register"),
    ],
)
def test_a_bad_hello_gets_an_error_and_mounts_nothing(admin, domain, fields, why):
    key = admin.holder(scope("device/**", "register"), scope("**/shell", "register", effect="deny"))
    with Device(key, domain) as device:
        assert device.hello(**fields)["error"]["reason"] == why
        assert device.close_code() == 1008
    assert admin.get(f"{device.path}/~help").status_code == 404


@pytest.mark.parametrize("frame", ["{", b"{}", '{"type":"call"}', '{"type":"hello","deviceId":"x","expose":{}}'])
def test_a_malformed_or_untimely_frame_ends_the_connection(admin, device, frame):
    device.socket.send(frame)
    assert (device.receive()["error"]["reason"], device.close_code()) == ("bad_frame", 1008)
    eventually(lambda: presence(admin, device.name) == "offline")


def test_another_key_cannot_take_a_devices_path_or_its_id(admin, device):
    for fields in ({}, {"mountPath": f"device/{device.name}-2"}):
        with Device(admin.holder(scope("device/**", "register")), device.name) as rival:
            assert rival.hello(**fields)["error"]["reason"] == "registered_by_another"
    assert device.is_quiet()
    assert reason(register(admin, "device/made-up", "device", deviceId="made-up")) == (400, "bad_config")


def test_a_late_hello_does_not_displace_a_newer_connection(admin, domain):
    with Device(admin, domain) as older:
        assert older.is_quiet()
        with Device(admin, domain) as newer:
            newer.ready()
            assert (older.hello()["error"]["reason"], older.close_code(), newer.is_quiet()) == ("overtaken", 1012, True)


def test_a_device_may_move_and_change_and_keeps_what_an_admin_hid(admin, domain):
    key = admin.holder(scope("**", "register"))
    with Device(key, domain) as first, Device(key, domain) as second, Device(key, domain) as third:
        first.ready()
        ok(admin.call("/system/registry/update", path=first.path, patch={"virtualize": {"hide": ["peek"]}}))
        assert names(admin, f"device/{domain}/tools", "?refresh=1") == ["print", "later"]
        second.ready({"nodes": [node("tools", cmds=[*COMMANDS[:2], {"name": "scan"}])]})
        assert (first.close_code(), names(admin, f"device/{domain}/tools")) == (1000, ["print", "scan"])
        assert third.hello(mountPath=f"Lab/{domain}") == {"type": "ready", "mountPath": f"lab/{domain}"}
        assert (second.close_code(), admin.get(f"{first.path}/~help").status_code) == (1000, 404)
        ok(admin.call("/system/registry/delete", path=f"lab/{domain}"))
        assert (third.receive()["error"]["reason"], third.close_code()) == ("unmounted", 1008)


def test_it_shows_in_help_the_tree_the_registry_and_search_also_when_offline(admin, device, agent):
    tools = f"{device.path}/tools"
    assert ok(agent.get(f"{device.path}/~tree"))["children"] == [
        {"path": tools[1:], "kind": "tool", "description": "The lab's tools"}
    ]
    registered = ok(admin.call("/system/registry/get", path=device.path))
    assert (registered["deviceId"], registered["online"], presence(agent, device.name)) == (device.name, True, "online")
    device.socket.close()
    eventually(lambda: presence(agent, device.name) == "offline")
    page = ok(agent.get(f"{tools}/~help"))
    assert ([each["delivery"] for each in page["cmds"]], "offline" in page["warning"]) == (
        ["realtime", "both", "mailbox"],
        True,
    )
    assert "  scope call\n  delivery both\n" in agent.get(f"{tools}/print/~help", headers={"accept": "text/plain"}).text
    assert "delivery" in agent.catalog("inspect", toolPath=f"{tools}/print")["controls"]
    assert ok(agent.get(f"{tools}/~describe")) == {"kind": "tool", "capabilities": ["mailbox"]}
    assert found(agent, "print a label")[0] == f"{tools}/print"
    [listed] = ok(admin.holder(scope("system/device"), scope(device.path)).call("/system/device/list"))["items"]
    assert (listed["deviceId"], listed["presence"]["state"], listed["tools"]) == (device.name, "offline", 3)
    offline = agent.call(f"{tools}/print")
    assert (reason(offline), offline.json()["retryable"]) == ((503, "device_offline"), True)


def test_an_update_expects_and_gives_a_device_as_get_does(admin, device):
    shown = ok(admin.call("/system/registry/get", path=device.path))
    expect = {name: shown[name] for name in ("config", "deviceId")}
    changed = ok(admin.call("/system/registry/update", path=device.path, patch={"description": "Lab"}, expect=expect))
    assert (changed["config"], changed["online"]) == (shown["config"], True)


def test_a_shell_files_and_nested_nodes_follow_scopes_and_their_own_rules(admin, domain):
    expose = {"shell": {"allow": ["ls"]}, "fs": {"roots": ["/srv"], "readOnly": True}, "nodes": [node("a/b/c")]}
    with Device(admin, domain) as device:
        at = device.ready(expose).path
        kinds = {each["path"].split("/")[-1]: each["kind"] for each in ok(admin.get(f"{at}/~help"))["children"]}
        assert kinds == {"a": "directory", "fs": "context", "shell": "device"}
        assert ok(admin.get(f"{at}/fs/~describe")) == {"kind": "context", "capabilities": ["search", "delete"]}
        assert ok(admin.get(f"{at}/shell/~help"))["cmds"][0]["effect"] == "destructive"
        assert device.answering(admin.call, f"{at}/a/b/c/go")[0]["path"] == "a/b/c/go"
        reader = admin.holder(scope(f"{at}/fs", "read"))
        assert [each["path"] for each in ok(reader.get(f"{at}/~help"))["children"]] == [f"{at[1:]}/fs"]
        assert device.answering(reader.call, f"{at}/fs/get", {"path": "srv/a"})[0]["path"] == "fs/get"
        assert reason(reader.call(f"{at}/shell/exec", command="ls")) == (404, "absent_or_hidden")
        assert reason(admin.call(f"{at}/fs/delete", {"path": "srv/a"})) == (403, "read_only")
        assert reason(admin.call(f"{at}/fs/get", {"path": "../a"})) == (400, "bad_arguments")
        assert reason(admin.call(f"{at}/shell/exec", {"command": "ls", "~delivery": "realtime"})) == (
            400,
            "bad_delivery",
        )
        assert device.is_quiet()


def test_an_mcp_client_calls_queues_and_follows(admin, device, agent):
    def result(name, **arguments):
        return Mcp(agent).call(name, arguments).structured_content

    offered = Mcp(agent).tools()
    assert {"device_operation_get", "device_operation_cancel"} <= set(offered)
    assert ["delivery" in offered[name].input_schema["properties"] for name in ("print", "peek")] == [True, False]
    assert "device_operation_get" not in Mcp(admin.holder(scope("apis/**"))).tools()
    ok(admin.call("/system/toolset/write", name=device.name, tools=[f"{device.path}/**/print", "system/operation/get"]))
    assert set(Mcp(agent, f"/~mcp?set={device.name}").tools()) == {"print", "device_operation_get"}
    assert device.answering(result, "peek")[1]["body"] == "done"
    first = result("print", delivery="mailbox", text="a")["body"]
    terms = {"mode": "mailbox", "ttlSeconds": 60, "idempotencyKey": "k"}
    second, again = (result("invoke", toolPath=f"{device.path}/tools/later", delivery=terms) for _ in range(2))
    assert (second["statusCode"], second["body"]) == (202, again["body"])
    ok(device.complete(device.claim(), result={"printed": 1}))
    assert result("device_operation_get", operationId=first["operationId"])["result"] == {"printed": 1}
    assert result("device_operation_cancel", operationId=second["body"]["operationId"])["state"] == "cancelled"


def test_idle_sockets_do_not_use_up_their_keys_requests_and_absent_devices_are_unmounted(server, home):
    with Hosted(home, caller_requests=2, device_offline_seconds=0.3) as small:
        admin = small.admin
        with Device(admin, "a") as a, Device(a.ready().client, "b") as b, Device(b.ready().client, "c") as c:
            c.ready()
            waiting = queued(admin.call("/device/a/tools/later", {"~delivery": "mailbox"}))
            a.socket.close()
            b.socket.close()
            eventually(lambda: admin.get("/device/b/~help").status_code == 404)
            assert [each["deviceId"] for each in ok(admin.call("/system/device/list"))["items"]] == ["a", "c"]
            ok(admin.call("/system/operation/cancel", operationId=waiting["operationId"]))
            eventually(lambda: admin.get("/device/a/~help").status_code == 404)
            assert (operation(admin, waiting)["state"], c.is_quiet()) == ("cancelled", True)


def test_an_export_brings_a_device_along_as_offline(server, home, tmp_path):
    with Hosted(home) as source, Hosted(tmp_path / "other") as target:
        key = device_key(source.admin, "lab")
        with Device(key, "lab") as device:
            device.ready()
            ok(target.admin.post("/admin/import", content=source.admin.get("/admin/export").content))
        assert (presence(target.admin, "lab"), len(names(target.admin, "device/lab/tools"))) == ("offline", 3)
        with Device(key, "lab", target.url) as device:
            assert ok(device.ready(EXPOSE).answering(target.admin.call, "/device/lab/tools/peek")[1]) == "done"
