"""Plugins, and the `tool` and `context` nodes that they serve."""

import json

import pytest

from tests.support.api import Answer
from tests.support.mounts import PluginServer, decoded, names, reason, register, tool
from tests.support.people import App
from tests.support.server import eventually, ok, scope

NOTES = {"id": "notes", "profile": "context/v1", "methods": ["List", "Get", "Write"], "capabilities": ["search"]}


@pytest.fixture
def plugin():
    with PluginServer(tool("Send", effect="write")) as server:
        yield server


def test_a_plugin_is_probed_and_gets_its_token_the_caller_and_the_mounts_secret(server, plugin, domain):
    admin = server.admin
    written = ok(admin.call("/system/plugin/write", plugin.manifest(domain)))
    assert not any("Authorization" in each.headers for each in plugin.received) and written["exports"] == plugin.exports
    token = written.pop("pluginToken")
    assert ok(admin.call("/system/plugin/get", id=domain)) == written in ok(admin.call("/system/plugin/list"))["items"]

    ok(admin.call("/system/secret/set", name=domain, value="mailbox-password"))
    ok(register(admin, domain, "tool", provider=domain, authRef=domain, providerConfig={"box": "a"}))
    agent = admin.holder(scope(f"{domain}/**"))
    assert ok(agent.call(f"/{domain}/send", to="mailbox-password")) == {"name": "Send", "args": {"to": "***"}}
    sent = plugin.received[-1]
    assert (sent.headers["Authorization"], decoded(sent, "X-TB-Upstream-Auth")) == (
        f"Bearer {token}",
        "mailbox-password",
    )
    context = decoded(sent, "X-TB-Context", json.loads)
    assert context.pop("traceId") and context == {
        "keyId": agent.key_id,
        "owner": "agent:test",
        "scopes": [scope(f"{domain}/**")],
        "mountPath": domain,
        "exportId": "actions",
        "mountConfig": {"box": "a"},
    }
    assert ok(agent.call(f"/{domain}/send", {"~dry_run": True}))["headers"]["X-TB-Upstream-Auth"] == "***"

    assert "pluginToken" not in ok(admin.call("/system/plugin/update", id=domain, patch={"enabled": False}))
    assert reason(agent.call(f"/{domain}/send")) == (400, "plugin_disabled")
    plugin.tools.append(tool("new"))
    ok(admin.call("/system/plugin/update", id=domain, patch={"enabled": True}))
    eventually(lambda: names(admin, domain) == ["send", "new"])
    assert plugin.received[-1].headers["Authorization"] == f"Bearer {token}"
    ok(admin.call("/system/plugin/delete", id=domain))
    assert reason(agent.call(f"/{domain}/send")) == (400, "no_plugin")
    ok(admin.call("/system/registry/delete", path=domain))


def test_what_is_not_a_healthy_plugin_or_one_of_its_exports_is_refused(admin, plugin, domain):
    def write(**more):
        return admin.call("/system/plugin/write", plugin.manifest(domain, **more))

    assert {
        write(**each).status_code for each in ({"endpoint": "x"}, {"auth": {"kind": "bearer"}}, {"healthPath": "@x"})
    } == {400}
    assert reason(write(id="storage")) == reason(write(id="s3")) == (400, "bad_setting")
    plugin.healthy = False
    assert reason(write()) == (503, "plugin_unhealthy")
    plugin.healthy, exports, plugin.exports = True, plugin.exports, [{"id": "a", "profile": "other/v9"}]
    assert reason(write()) == (400, "bad_plugin")
    plugin.exports = [*exports, NOTES | {"credentialFields": [{"key": "token"}]}]
    ok(write())
    for kind, config in (("tool", {}), ("tool", {"export": "notes"}), ("context", {"export": "notes"})):
        assert reason(register(admin, domain, kind, provider=domain, **config)) == (400, "bad_config")
    assert reason(register(admin, domain, "tool", provider="nothing")) == (400, "no_plugin")
    plugin.healthy = False
    assert ok(admin.call("/system/plugin/health", id=domain))["healthy"] is False
    keeper = admin.holder(scope("system/plugin", "admin"))
    assert (
        keeper.call("/system/plugin/write", plugin.manifest("x", auth={"kind": "bearer", "secretRef": "a"})).status_code
        == 403
    )


@pytest.mark.parametrize(
    ("answer", "expected", "tries"),
    [
        (Answer({"code": "conflict", "message": "Taken", "retryable": False}, 409), (409, "conflict"), 1),
        (Answer({"code": "unavailable", "message": "Busy", "retryable": True}, 503), (503, "unavailable"), 2),
        (Answer(b"oops", 404), (503, "unavailable"), 1),
        (Answer(b"oops", 500), (503, "unavailable"), 1),
        (Answer([]), (503, "unavailable"), 1),
        (Answer({"content": "x" * 1_100_000}), (503, "unavailable"), 1),
        (Answer({"content": "No such box", "isError": True}), (400, "invalid_argument"), 1),
    ],
)
def test_its_errors_pass_through_and_one_that_it_calls_retryable_is_tried_again(
    admin, plugin, domain, answer, expected, tries
):
    ok(admin.call("/system/plugin/write", plugin.manifest(domain)))
    ok(register(admin, domain, "tool", provider=domain))
    plugin.on_call, before = lambda _: answer, len(plugin.received)
    failed = admin.call(f"/{domain}/send")
    assert (failed.status_code, failed.json()["code"]) == expected
    ids = [each.headers["X-TB-Request-Id"] for each in plugin.received[before:]]
    assert (len(ids), len(set(ids))) == (tries, 1)


def test_a_context_export_gets_the_commands_that_it_declares(admin, plugin, domain):
    plugin.exports, plugin.on_call = [NOTES], Answer
    ok(admin.call("/system/plugin/write", plugin.manifest(domain)))
    ok(register(admin, domain, "context", provider=domain))
    page = ok(admin.get(f"/{domain}/~help"))
    assert [(each["name"], each["scope"]) for each in page["cmds"] if each["inputSchema"]] == [
        ("list", "read"),
        ("get", "read"),
        ("search", "read"),
        ("write", "write"),
    ]
    assert ok(admin.get(f"/{domain}/~describe")) == {"kind": "context", "capabilities": ["search"]}

    reader, writer = admin.holder(scope(domain, "read")), admin.holder(scope(domain, "read write"))
    entry = {"path": "A.md", "entry": {"content": {"a": 1}}}
    assert ok(reader.call(f"/{domain}/get", path="A.md")) == {"tool": "get", "arguments": {"path": "A.md"}}
    assert reader.call(f"/{domain}/write", entry).status_code == writer.call(f"/{domain}/delete").status_code == 404
    assert ok(writer.call(f"/{domain}/write", entry))["arguments"] == entry
    for arguments in ({"path": "a/../../b"}, {"path": "a", "more": 1}, {}):
        assert reason(reader.call(f"/{domain}/get", arguments)) == (400, "bad_arguments")
    ok(register(admin, domain, "context", provider=domain, readOnly=True))
    assert reason(writer.call(f"/{domain}/write", entry)) == (403, "read_only")


def test_a_plugin_is_told_of_no_more_scopes_than_its_caller_has(server, plugin, domain):
    plugin.tools.append(tool("look", effect="read"))
    ok(server.admin.call("/system/plugin/write", plugin.manifest(domain)))
    ok(register(server.admin, domain, "tool", provider=domain))
    everything, deny = scope("**", "read call admin"), scope("apis/payroll/**", effect="deny")
    key = server.admin.holder(everything, deny, scope("**", "call write", effect="approve", effects=["destructive"]))

    def told(caller):
        ok(caller.call(f"/{domain}/look"))
        return decoded(plugin.received[-1], "X-TB-Context", json.loads)["scopes"]

    assert told(key) == [everything, deny]
    client = App(server.url).acting_for(key, {"paths": [domain], "effects": ["read"]})
    assert told(client) == [scope(f"{domain}/**", effects=["read"]), deny]
