"""Who may register what, and how a mount reaches other replicas, later starts and other installations."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.hosted import Hosted
from tests.support.mounts import McpServer, PluginServer, found, health, names, reason, register, tool
from tests.support.server import eventually, ok, scope
from tests.support.steps import add_pets

PING = [{"name": "ping", "description": "Ping the lighthouse", "method": "GET", "pathTemplate": "/ping"}]


@pytest.fixture
def mount(api, admin, domain):
    """Mounts an `http` node below the test's domain. All that is there is removed afterwards."""
    yield lambda client, name, **more: register(
        client, f"{domain}/{name}", "http", **{"endpoint": api.url, "tools": PING} | more
    )
    for node in reversed(ok(admin.call("/system/registry/list", prefix=domain))["items"]):
        admin.call("/system/registry/delete", path=node["path"])


def registry(client, name, **arguments):
    return client.call(f"/system/registry/{name}", arguments)


def test_a_node_is_written_listed_updated_and_deleted(admin, mount, domain):
    path, first = f"{domain}/a/b", ok(mount(admin, "a/b"))
    assert (first["registeredBy"], first["health"]["tools"]) == ("admin", 1) and ok(
        registry(admin, "get", path=path)
    ) == first
    listed = ok(registry(admin, "list", prefix=domain, opts={"limit": 2}))
    assert [(each["path"], each["registeredBy"]) for each in listed["items"]] == [
        (domain, "system:auto"),
        (f"{domain}/a", "system:auto"),
    ]
    assert ok(registry(admin, "list", prefix=domain, opts={"cursor": listed["cursor"]}))["items"] == [first]

    second = ok(registry(admin, "update", path=path, patch={"description": "New", "virtualize": {"prefix": "x_"}}))
    assert (
        second["createdAt"]
        == first["createdAt"]
        == ok(mount(admin, "a/b", timeout=3))["createdAt"]
        < second["updatedAt"]
    )
    assert registry(admin, "update", path=path, patch={"path": "other"}).status_code == 400
    assert reason(registry(admin, "delete", path=domain)) == reason(mount(admin, "a")) == (409, "has_children")
    assert reason(mount(admin, "a/b/c")) == (409, "below_a_mount")

    ok(registry(admin, "write", path=f"{domain}/a", kind="directory", description="Lights"))
    assert ok(registry(admin, "delete", path=path)) == {"ok": True} and f"/{path}/ping" not in found(
        admin, "lighthouse"
    )
    assert ok(admin.get(f"/{domain}/~help"))["children"] == [
        {"path": f"{domain}/a", "kind": "directory", "description": "Lights"}
    ]
    ok(registry(admin, "delete", path=f"{domain}/a"))
    assert {each.status_code for each in (admin.get(f"/{domain}/~help"), registry(admin, "delete", path=path))} == {404}


def test_a_bad_node_or_a_reserved_path_is_refused(admin, api):
    good = {
        "path": "a",
        "kind": "http",
        "description": "A",
        "config": {"kind": "http", "endpoint": api.url, "tools": []},
    }
    faults = [{"path": "b"}, {"description": " "}, {"config": None}, {"kind": "mcp"}, {"kind": "device"}, {"more": 1}]
    assert {admin.post("/a/~register", json=good | each).status_code for each in faults} == {400}
    assert {
        registry(admin, "write", **good | {"path": each}).status_code
        for each in ("", "a//b", "a/../b", "*", "~a", "a/" * 20)
    } == {400}
    for path in ("apis/x", "catalog", "System/x", "admin", "ui/x", "healthz", "metrics", ".well-known/x"):
        assert reason(registry(admin, "write", **good | {"path": path})) == (403, "reserved_path")
    for path in ("system/x", "admin/x", "ui/x", "healthz", "apis"):
        assert admin.post(f"/{path}/~register", json=good | {"path": path}).status_code == 403


def test_rights_decide_where_a_key_registers_and_what_its_mount_may_reach(admin, mount, api, domain):
    rights = scope(f"{domain}/**", "read call register"), scope("system/registry", "read register")
    one, other = admin.holder(*rights, registerPaths=[f"{domain}/one"]), admin.holder(*rights)
    assert reason(mount(admin.holder(scope("**")), "one")) == (403, "may_not_register")
    assert mount(admin.holder(*rights, scope("**", "register", effect="approve")), "one").status_code == 403
    assert reason(mount(one, "ones")) == (403, "outside_register_paths")
    for guarded in ({"authRef": "token"}, {"network": {"proxy": api.url}}):
        assert reason(mount(one, "one", **guarded)) == (403, "may_not_use_secrets")

    path = ok(mount(one, "one/a", headers={"X-Key": "plain"}))["path"]
    assert reason(one.call(f"/{path}/ping")) == (403, "address_blocked") and api.received == []
    assert "SPECBRIDGE_ALLOW_HOSTS" in health(one, path)["warnings"][0]
    assert (
        reason(mount(other, "one/a")) == reason(registry(other, "delete", path=path)) == (409, "registered_by_another")
    )
    assert [ok(registry(each, "get", path=path))["config"]["headers"]["X-Key"] for each in (one, other)] == [
        "plain",
        "***",
    ]
    assert ok(registry(admin.holder(scope("system/registry")), "list")) == {"items": []}

    # An admin's word holds for the config that the admin gave, and for no other.
    config = {"kind": "http", "endpoint": api.url, "tools": PING, "authRef": domain}
    ok(admin.call("/system/secret/set", name=domain, value="token-of-the-mount"))
    assert ok(registry(admin, "update", path=path, patch={"config": config}))["registeredBy"] == one.key_id
    ok(registry(one, "update", path=path, patch={"description": "Mine"}))
    ok(one.call(f"/{path}/ping"))
    assert registry(one, "update", path=path, patch={"config": config | {"timeout": 1}}).status_code == 403
    add_pets(admin, domain, baseUrl=api.url)
    taking = {"auth": {"default": {"secret": domain}}, "~secrets": {domain: "token-of-the-spec"}}
    assert admin.patch(f"/admin/specs/{domain}", json=taking).json()["details"] == {"mount": path}
    assert admin.call("/system/secret/delete", name=domain, ifUnused=True).status_code == 409
    assert ok(admin.call("/system/secret/delete", name=domain))["warnings"][0]["details"]["mount"] == path


def test_a_patch_replaces_no_secret_that_a_plugin_or_a_mounts_proxy_uses(admin, api, domain):
    def take(name):
        taking = {"auth": {"default": {"secret": name}}, "~secrets": {name: "token-of-the-spec"}}
        return admin.patch(f"/admin/specs/{domain}", json=taking).json().get("details")

    add_pets(admin, domain, baseUrl=api.url)
    for name in ("plugin", "proxy"):
        ok(admin.call("/system/secret/set", name=f"{domain}-{name}", value="user:password"))
    with PluginServer() as plugin:
        auth = {"kind": "bearer", "secretRef": f"{domain}-plugin"}
        ok(admin.call("/system/plugin/write", plugin.manifest(domain, auth=auth)))
    network = {"proxy": api.url, "proxySecret": f"{domain}-proxy"}
    ok(register(admin, domain, "http", endpoint=api.url, tools=PING, network=network))
    assert (take(f"{domain}-plugin"), take(f"{domain}-proxy")) == ({"plugin": domain}, {"mount": domain})
    ok(admin.call("/system/registry/delete", path=domain))
    ok(admin.call("/system/plugin/delete", id=domain))


def test_a_mount_that_this_release_cannot_read_stops_no_deletion_of_a_secret(home, api):
    with Hosted(home) as server:
        ok(server.admin.call("/system/secret/set", name="spare", value="token"))
        ok(register(server.admin, "newer", "http", endpoint=api.url, tools=PING))
        with closing(sqlite3.connect(home / "specbridge.db")) as database, database:
            changed = database.execute("UPDATE mounts SET record = json_set(record, '$.config.fromLater', 1)")
            assert changed.rowcount == 1
        ok(server.admin.call("/system/secret/delete", name="spare", ifUnused=True))


def test_a_note_is_shown_in_the_help_of_its_path(admin, mount, domain):
    def call(client, name, **arguments):
        return client.call(f"/system/annotation/{name}", arguments)

    ok(mount(admin, "a"))
    note = ok(call(admin, "set", path=f"/{domain}/A", text=" Ring twice.\n"))
    assert (note["path"], note["text"], note["updatedBy"]) == (f"{domain}/a", "Ring twice.", "admin")
    assert ok(admin.get(f"/{domain}/a/~help"))["note"] == "Ring twice." and "note" not in ok(
        admin.get(f"/{domain}/~help")
    )
    assert ok(call(admin, "list", prefix=domain)) == {"items": [ok(call(admin, "get", path=note["path"]))]}
    assert ok(call(admin.holder(scope("system/annotation")), "list", prefix=domain)) == {"items": []}
    assert [
        call(admin, "set", path=path, text=text).status_code
        for path, text in (("nowhere", "a"), ("", " "), ("", "a" * 2001))
    ] == [404, 400, 400]
    ok(call(admin, "set", path="", text="Welcome."))
    assert 'note "Welcome."' in admin.get("/~help", headers={"accept": "text/plain"}).text
    assert [call(admin, "remove", path="").status_code for _ in range(2)] == [200, 404]


def test_a_note_is_changed_only_if_it_is_as_expected(admin, mount, domain):
    def change(name, **arguments):
        return admin.call(f"/system/annotation/{name}", path=f"{domain}/a", **arguments)

    ok(mount(admin, "a"))
    first = ok(change("set", text="First.", expect={}))
    second = ok(change("set", text="Second.", expect=first))
    for stale in ({}, first):
        assert reason(change("set", text="Third.", expect=stale)) == (409, "not_as_expected")
        assert reason(change("remove", expect=stale)) == (409, "not_as_expected")
    assert ok(change("get")) == second
    ok(change("remove", expect=second))
    assert reason(change("set", text="Third.", expect=second)) == (409, "not_as_expected")


def test_replicas_share_mounts_and_one_list_of_tools(tmp_path, database_url):
    shared = {
        "database_url": database_url or f"sqlite:///{tmp_path}/shared.db",
        "secret_key": "k",
        "mount_refresh_seconds": 1,
    }
    with (
        McpServer(tool("quokka")) as mcp,
        Hosted(tmp_path / "one", **shared) as one,
        Hosted(tmp_path / "two", **shared) as two,
    ):
        ok(register(one.admin, "docs", "mcp", url=mcp.url))
        eventually(lambda: found(two.admin, "quokka") == ["/docs/quokka"])
        ok(two.admin.call("/docs/quokka"))
        mcp.tools = [tool("wombat")]
        for each in (one, two):
            eventually(lambda each=each: names(each.admin, "docs") == ["wombat"] and found(each.admin, "wombat"))
        ok(register(two.admin, "gone", "mcp", url=mcp.url))
        eventually(lambda: one.admin.call("/gone/wombat").status_code == 200)
        ok(one.admin.call("/system/registry/delete", path="gone"))
        eventually(lambda: two.admin.call("/gone/wombat").status_code == 404)
    # Its server has gone, and a new replica still has its tools.
    with Hosted(tmp_path / "three", **shared) as three:
        assert names(three.admin, "docs") == ["wombat"] and found(three.admin, "wombat") == ["/docs/wombat"]
        # A replica that stopped in the middle of a listing keeps its claim on it for a minute.
        eventually(lambda: health(three.admin, "docs")["state"] == "stale", seconds=90)


def test_they_are_exported(tmp_path, database_url, api):
    with PluginServer(tool("send")) as plugin, Hosted(tmp_path / "old") as old:
        token = ok(old.admin.call("/system/plugin/write", plugin.manifest("mail")))["pluginToken"]
        ok(register(old.admin, "tools/mail", "tool", provider="mail"))
        ok(old.admin.call("/system/annotation/set", path="tools", text="Ours."))
        ok(old.admin.call("/system/federation/add", host="example.com"))
        export, key = old.admin.get("/admin/export").content, (old.home / "secret.key").read_text().strip()
        with Hosted(tmp_path / "new", database_url=database_url, secret_key=f"new,{key}") as new:
            admin = new.admin
            ok(register(admin, "tools", "http", endpoint=api.url, tools=PING))
            assert reason(admin.post("/admin/import", content=export)) == (409, "below_a_mount")
            ok(admin.call("/system/registry/delete", path="tools"))
            for _ in range(2):
                assert (
                    ok(admin.post("/admin/import", content=export)).items()
                    >= {"mounts": 1, "notes": 1, "plugins": 1}.items()
                )
            assert found(admin, "send") == ["/tools/mail/send"] and ok(admin.get("/tools/~help"))["note"] == "Ours."
            ok(admin.call("/tools/mail/send"))
            assert plugin.received[-1].headers["Authorization"] == f"Bearer {token}"
            assert ok(admin.call("/system/federation/list"))["items"][0]["host"] == "example.com"
