import re

import pytest
from sqlalchemy import func, select

from app.core.access import Scope
from app.core.people import Grant, Narrowing
from app.core.principal import Principal
from app.core.wire import now
from app.providers.context.commands import needs_of
from app.runtime.places import Target
from app.storage import blobs, entries, tables
from benchmarks.harness.mcp import Mcp
from tests.support.api import document
from tests.support.configs import apply
from tests.support.files import CONTENT, DRIVE, stored
from tests.support.hosted import Hosted
from tests.support.mounts import PluginServer, found, names, reason, register
from tests.support.server import Client, eventually, ok, scope
from tests.support.steps import audit, settings_for, transaction
from tests.support.stores import Shelf, follow


@pytest.fixture
def shelf(admin, domain):
    return Shelf.mounted(admin, f"kept/{domain}")


@pytest.fixture(scope="module")
def untouched(site):
    return Shelf.mounted(site.admin, "untouched")


def holder(shelf, actions, *more):
    return Shelf(shelf.client.holder(scope(f"{shelf.path}/**", actions), *more), shelf.path)


def test_it_is_in_help_describe_search_and_mcp_without_the_call_scope(admin, domain):
    ok(register(admin, f"kept/{domain}", "context", description="Minutes of the quokka club", provider="r2"))
    agent = holder(Shelf(admin, f"kept/{domain}"), "read write")
    page = ok(agent.client.get(f"/{agent.path}/~help"))
    assert {each["name"]: (each["scope"], each["effect"]) for each in page["cmds"] if each["inputSchema"]} == {
        **dict.fromkeys(["list", "get", "search"], ("read", "read")),
        **dict.fromkeys(["write", "update"], ("write", "write")),
        "delete": ("write", "destructive"),
    }
    assert ok(agent.client.get(f"/{agent.path}/~describe")) == {"kind": "context", "capabilities": ["search", "delete"]}
    assert found(agent.client, "save quokka minutes for later")[0] == f"/{agent.path}/write"
    given = {"path": "a", "entry": {"content": {"n": 1}}}
    assert agent.client.catalog("invoke", toolPath=f"/{agent.path}/write", parameters=given)["body"]["size"] == 7
    script = f"(await call('/{agent.path}/get', {{'path': 'a'}}))['content']"
    assert agent.client.catalog("run", code=script)["result"] == {"n": 1}

    mcp = Mcp(agent.client, f"/{agent.path}/~mcp")
    [tool] = [name for name in mcp.tools() if name.endswith("get")]
    assert '"content":{"n":1}' in mcp.call(tool, {"path": "a"}).content[0].text


def test_changing_takes_the_write_scope_and_a_mount_that_is_not_read_only(admin, shelf):
    ok(shelf.write("a"))
    reader = holder(shelf, "read call")
    assert (reader.get("a")["content"], reader.write("b").status_code) == ("text", 404)
    assert reason(reader.call("lst")) == (400, "unknown_command")
    stranger = Shelf(admin.holder(scope("apis/**")), shelf.path)
    assert {reason(stranger.call(each, path="a")) for each in ("get", "lst")} == {(404, "absent_or_hidden")}

    Shelf.mounted(admin, shelf.path, readOnly=True)
    assert names(admin, shelf.path) == ["list", "get", "search"]
    assert [reason(each) for each in (shelf.write("b"), shelf.call("delete", path="a"))] == [(403, "read_only")] * 2
    assert shelf.paths() == ["a"]


def test_keys_that_differ_only_in_what_they_may_change_get_their_own_mcp_tools(shelf):
    def offered(*scopes):
        return set(Mcp(holder(shelf, *scopes).client, f"/{shelf.path}/~mcp").tools()) & {"get", "write", "delete"}

    assert offered("read") == {"get"}
    assert offered("read write") == {"get", "write", "delete"}
    assert offered("read write", scope("**", "call", effect="deny", effects=["destructive"])) == {"get", "write"}


def test_a_deny_or_a_hold_of_call_counts_though_no_command_takes_call(shelf):
    ok(shelf.write("a"))
    denied, held = (
        holder(shelf, "read write", scope("**", "call", effect=effect, effects=["destructive"]))
        for effect in ("deny", "approve")
    )
    assert [each.write("b").status_code for each in (denied, held)] == [200, 200]
    assert reason(denied.call("delete", path="a")) == (404, "absent_or_hidden")
    assert reason(held.call("delete", path="a")) == (403, "approval_required")
    assert shelf.paths() == ["a", "b"]
    # As `key create --approve read` makes it.
    watched = holder(shelf, "read", scope("**", "call write admin", effect="approve"))
    assert reason(watched.call("get", path="a")) == (403, "approval_required")


@pytest.mark.parametrize(
    ("command", "arguments", "named"),
    [
        *(
            ("get", {"path": path}, "`path`")
            for path in ["", "/a", "a/", "a//b", "a/../b", ".", "a\\b", "a\0", "é" * 513]
        ),
        ("list", {"path": "../x"}, "`path`"),
        ("list", {"opts": {"cursor": "AA"}}, "opts.cursor"),
        ("list", {"opts": {"cursor": "é"}}, "opts.cursor"),
        ("list", {"folder": "a"}, "folder"),
        ("search", {"query": " "}, "`query`"),
        ("search", {"query": "a", "opts": {"mode": "semantic"}}, "opts.mode"),
        ("write", {"path": "a", "entry": {"content": "text"}}, "entry.contentType"),
        ("write", {"path": "a", "entry": {"content": "x", "contentType": "a/b\r\nX: y"}}, "entry.contentType"),
        ("write", {"path": "a", "entry": {"content": 1, "metadata": {"a": {}}}}, "metadata"),
        ("write", {"path": "a", "entry": {"content": 1, "metadata": {"a": "x" * 9000}}}, "8192"),
        ("update", {"path": "a", "patch": {}}, "`patch`"),
    ],
)
def test_bad_arguments_are_refused_by_name(untouched, command, arguments, named):
    refusal = untouched.call(command, **arguments)
    assert refusal.status_code == 400 and named in refusal.json()["message"], refusal.text
    assert untouched.paths() == []


@pytest.mark.parametrize(("kind", "commands"), [("context", ["write", "update"]), ("skillhub", ["publish"])])
def test_the_examples_in_help_work(admin, domain, kind, commands):
    node = Shelf.mounted(admin, domain, kind)
    for name in commands:
        ok(node.call(name, **ok(admin.get(f"/{domain}/{name}/~help"))["cmds"][0]["example"]))


def test_only_small_text_and_json_come_inline(shelf):
    ok(shelf.write("broken", "{not json", contentType="application/json"))
    ok(shelf.write("parsed", '{"n": 1}\n', contentType="application/json"))
    ok(shelf.write("many", list(range(100_000))))
    inline = [shelf.get(each)["content"] for each in ("broken", "parsed", "many")]
    assert inline == ["{not json", {"n": 1}, list(range(100_000))]
    ok(shelf.write("latin", stored(shelf.client, b"caf\xe9", "a.txt", None)))
    ok(shelf.write("page", "<p>", contentType="application/xml"))
    assert [follow(shelf.get(each)["content"]).content for each in ("latin", "page")] == [b"caf\xe9", b"<p>"]
    linked = follow(ok(shelf.call("get", path="parsed", link=True))["content"])
    assert linked.text == '{"n": 1}\n' and "sandbox" in linked.headers["content-security-policy"]


def test_a_copy_is_of_the_very_entry_and_has_a_type_of_bounded_length(shelf):
    ok(shelf.write("a", "other"))
    ok(shelf.write("copy", "ref:" + ok(shelf.write("a;name=b", "own"))["uri"]))
    assert shelf.get("copy")["content"] == "own"
    file = stored(shelf.client, b"x")
    assert ok(shelf.call("write", path="t", entry={"content": f"{file};type=a/b"}))["contentType"] == "a/b"
    # A type does not count towards a quota.
    long = shelf.call("write", path="t", entry={"content": f"{file};type=a/{'b' * 300}"})
    assert reason(long) == (400, "bad_arguments")


def test_a_link_opens_nothing_else_and_ends_with_its_key(admin, shelf):
    ok(shelf.write("a", contentType="image/png"))
    reader = holder(shelf, "read")
    link = reader.get("a")["content"]
    assert follow(link).text == "text"
    assert {reason(follow({"$ref": link["$ref"][:-9] + end})) for end in ("", "A" * 9, "é")} == {(404, "bad_link")}
    [made] = ok(apply(admin, {"keys": {"named": {"scopes": [scope(f"{shelf.path}/**")]}}}))["changes"]
    with Client(admin.url, made["secret"]) as named:
        links = {reader.client.key_id: link, "named": Shelf(named, shelf.path).get("a")["content"]}
    for key_id, each in links.items():
        assert follow(each).text == "text"
        ok(admin.call("/system/sk/delete", id=key_id))
        assert reason(follow(each)) == (404, "bad_link")


def test_an_entry_is_sent_only_with_its_readers_rights_and_as_it_was_approved(admin, shelf, api, domain):
    tools = admin.tools(ok(admin.upload(document(DRIVE), domain=domain, name="drive", baseUrl=api.url)))
    ref, calling = "ref:" + ok(shelf.write("a b.txt", "first"))["uri"], scope(f"apis/{domain}/**")
    assert reason(admin.holder(calling).call(tools["PUT /raw"], body=ref)) == (404, "no_such_entry")
    watched = holder(shelf, "read", calling, scope(f"{shelf.path}/**", "read", effect="approve")).client
    assert reason(watched.call(tools["PUT /raw"], body=ref)) == (403, "ref_needs_approval")

    held = holder(shelf, "read", calling, scope("apis/**", "call", effect="approve")).client
    approval = held.call(tools["PUT /raw"], body=ref).json()["approval"]["id"]
    ok(admin.call("/system/approval/decide", id=approval, approve=True))
    ok(shelf.write("a b.txt", "second"))
    assert reason(held.call(tools["PUT /raw"], {"body": ref, "~approval": approval})) == (409, "approval_mismatch")
    assert api.received == []

    agent = holder(shelf, "read", calling).client
    ok(agent.call(tools["POST /parts"], body={"file": f"{ref};name=b.txt"}))
    assert re.search(rb'filename="b.txt".*text/plain.*second', api.received[0].body, re.DOTALL)
    sent, read = sorted(audit(admin, keyId=agent.key_id), key=lambda each: each["tool"])
    assert (read["tool"], read["subject"], read["parentId"]) == (f"/{shelf.path}/get", "a b.txt", sent["callId"])


def test_a_node_ends_with_its_ttl_and_its_entries_stay_until_purged(admin, shelf):
    def use():
        return [each for each in ok(admin.call("/system/store/list"))["items"] if each["path"] == shelf.path]

    ok(shelf.write("a", "12345", metadata={"k": "v"}))
    assert reason(admin.call("/system/store/delete", path=shelf.path)) == (409, "still_mounted")
    Shelf.mounted(admin, shelf.path, ttl=0.001)
    assert shelf.call("get", path="a").status_code == 404
    assert admin.call("/system/registry/get", path=shelf.path).status_code == 404
    assert use() == [{"path": shelf.path, "kind": "context", "entries": 1, "bytes": 12, "mounted": False}]
    assert Shelf.mounted(admin, shelf.path, "skillhub").paths() == []
    ok(admin.call("/system/registry/delete", path=shelf.path))
    assert Shelf.mounted(admin, shelf.path, ttl=600).paths() == ["a"]

    ok(admin.call("/system/registry/delete", path=shelf.path))
    assert ok(admin.call("/system/store/delete", path=shelf.path)) == {"entries": 1}
    assert (use(), Shelf.mounted(admin, shelf.path).paths()) == ([], [])


def test_a_node_that_is_mounted_again_after_its_ttl_starts_anew(admin, domain):
    first = ok(register(admin, domain, "context", provider="storage", ttl=0.001))
    assert ok(register(admin, domain, "context", provider="storage", ttl=600))["createdAt"] != first["createdAt"]


def test_a_plugins_context_ends_with_its_ttl_too(admin, domain):
    with PluginServer() as plugin:
        plugin.exports = [{"id": "notes", "profile": "context/v1", "auth": {"kind": "none"}}]
        ok(admin.call("/system/plugin/write", plugin.manifest(domain)))
        assert Shelf.mounted(admin, domain, provider=domain, ttl=600).call("list").status_code == 200
        assert Shelf.mounted(admin, domain, provider=domain, ttl=0.001).call("list").status_code == 404
    assert admin.call("/system/registry/get", path=domain).status_code == 404


def test_a_client_that_was_given_no_admin_rights_may_write_unless_it_may_only_read():
    def may_write(**narrowing):
        grant = Grant(id="g", holder="k", created_at=now(), client_id="c", narrowing=Narrowing(**narrowing))
        tool = Target(path="notes/write", kind="context", summary="", effect="write", needs=needs_of("write"))
        return tool.is_callable_by(Principal("k", "o", [Scope(pattern="**", actions=["read", "write"])], grant=grant))

    assert (may_write(), may_write(effects=["read"]), may_write(paths=["apis/shop"])) == (True, False, False)
    assert may_write(paths=["notes"])


def test_quotas_refuse_by_name_and_room_comes_back(home, database_url, monkeypatch):
    monkeypatch.setattr(entries, "LINGER_SECONDS", 0)
    limits = {"max_entry_bytes": 40_000, "store_bytes": 50_000, "store_entries": 3, "all_store_bytes": 70_000}
    with Hosted(home, database_url=database_url, entry_link_seconds=0.001, **limits) as server:
        one, two = (Shelf.mounted(server.admin, path) for path in ("one", "two"))

        def refusing(shelf, path, size):
            return (
                shelf.write(path, "x" * size).json().get("details", {}).get("setting", "").removeprefix("SPECBRIDGE_")
            )

        steps = [(one, "a", 40_001), (one, "a", 40_000), (one, "b", 10_001), (one, "b", 10_000), (one, "c", 0)]
        steps += [(one, "d", 0), (two, "a", 20_001), (one, "a", 30_000), (two, "a", 30_000), (one, "b", 10_001)]
        said = [
            "MAX_ENTRY_BYTES",
            "",
            "STORE_BYTES",
            "",
            "",
            "STORE_ENTRIES",
            "ALL_STORE_BYTES",
            "",
            "",
            "ALL_STORE_BYTES",
        ]
        assert [refusing(*step) for step in steps] == said
        assert one.get("b")["size"] == 10_000
        link = ok(one.call("get", path="b", link=True))["content"]
        assert eventually(lambda: follow(link).status_code == 404)
        ok(one.call("delete", path="a"))
        ok(one.write("d", "x" * 100))
    with transaction(settings_for(home, database_url)) as connection:
        while blob_id := blobs.one_expired(connection):
            blobs.remove_part(connection, blob_id)
        assert connection.scalar(select(func.sum(func.length(tables.chunks.c.content)))) == 30_000
        # As when its writer is cancelled just as it finishes.
        blobs.expire(connection, connection.scalar(select(tables.blobs.c.id)))
        assert blobs.one_expired(connection) is None


def test_an_export_carries_entries_and_skills_to_the_other_database(home, domain, replicas):
    with Hosted(home) as server:
        admin, other = server.admin, replicas[0].admin
        shelf, hub = Shelf.mounted(admin, domain), Shelf.mounted(admin, f"{domain}-skills", "skillhub")
        ok(hub.publish())
        written = [ok(shelf.write("big", stored(admin, CONTENT))), ok(shelf.write("small", metadata={"a": "b"}))]
        skill, export = ok(hub.call("get", id="pdf-forms")), admin.get("/admin/export").content
    there = Shelf.mounted(other, shelf.path)
    ok(there.write("small", "older"))
    ok(there.write("own"))
    for _ in range(2):
        assert ok(other.post("/admin/import", content=export))["entries"] == 3
    assert [each for each in ok(there.call("list"))["items"] if not each["uri"].endswith("own")] == written
    assert follow(there.get("big")["content"]).content == CONTENT
    assert ok(Shelf(other, hub.path).call("get", id="pdf-forms")) == skill
    [use] = [
        each
        for each in ok(other.call("/system/store/list", opts={"limit": 200}))["items"]
        if each["path"] == shelf.path
    ]
    assert (use["entries"], use["bytes"]) == (3, len(CONTENT) + len('texttext"a":"b"'))
