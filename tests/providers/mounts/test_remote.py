"""`remote` nodes, and being one: with a second Specbridge, and with a gateway that lies."""

import re
import threading

import pytest

from benchmarks.harness.mcp import Mcp
from tests.support.api import Answer, Api
from tests.support.hosted import Hosted
from tests.support.mounts import found, health, mount_remote, names, reason, register
from tests.support.server import ok, scope
from tests.support.steps import add_pets, audit

PETS = "apis/zoo/pets/pets"
TOKEN = re.compile(r"fsc1_[\w-]{32}")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """A parent with the child at `far/zoo`. Both have the pets, and the child's key may not see the wages."""
    folder = tmp_path_factory.mktemp("pair")
    with Api() as api, Hosted(folder / "parent") as parent, Hosted(folder / "child") as child:
        for each in (parent, child):
            add_pets(each.admin, "zoo", baseUrl=api.url)
        key = child.admin.holder(scope("**"), scope("**/list_wages", effect="deny"))
        mount_remote(parent.admin, "far/zoo", child.url, key.key)
        yield parent.admin, child.admin, key, api


@pytest.fixture
def parent(pair):
    return pair[0]


@pytest.fixture
def child(pair):
    return pair[1]


@pytest.fixture
def fake(parent, api):
    """A gateway with one node and one tool, at `fake`. A test changes `api.pages`."""
    api.pages = {
        "/~help": {"node": {"path": "", "kind": "directory"}, "children": [{"path": "box", "kind": "mcp"}]},
        "/box/~help": {
            "node": {"path": "box", "kind": "mcp"},
            "cmds": [{"name": "pet", "path": "/box/pet", "h": "Pet"}],
        },
        "/box/pet": "purr",
        "/~describe": {"capabilities": ["search", "search:federated"]},
        "/~search": {"items": []},
    }
    api.answer = lambda sent: Answer(api.pages.get(sent.target), 200 if sent.target in api.pages else 404)
    mount_remote(parent, "fake", api.url, "key-of-the-fake")
    yield api
    ok(parent.call("/system/registry/delete", path="fake"))


def hits(page):
    return [f"{each['path']}/{each['tool']['name']}" for each in page["items"]]


def test_its_paths_are_rewritten_and_it_is_called_with_the_mounts_key(pair):
    parent, child, key, api = pair
    top = ok(parent.get("/far/zoo/~help"))
    assert (top["node"]["kind"], top["children"][0]["path"]) == ("remote", "far/zoo/apis")
    assert ok(parent.get(f"/far/zoo/{PETS}/~help"))["cmds"][0]["path"] == f"/far/zoo/{PETS}/list_pets"
    assert f'"far/zoo/{PETS}"' in parent.get("/~tree?depth=8").text
    assert names(parent, "far/zoo/apis/zoo/pets/staff") == []

    agent = parent.holder(scope(f"far/zoo/{PETS}/**"))
    assert [each["path"] for each in ok(agent.get("/far/zoo/~help"))["children"]] == ["far/zoo/apis"]
    api.answer = Answer({"id": "1"}, 201)
    made = agent.catalog("invoke", toolPath=f"/far/zoo/{PETS}/create_pet", requestBody={"name": "Rex"})
    assert (made["statusCode"], made["body"], audit(child)[0]["keyId"]) == (201, {"id": "1"}, key.key_id)
    api.answer = Answer({"why": "busy"}, 429, {"Retry-After": "7"})
    failed = agent.call(f"/far/zoo/{PETS}/list_pets")
    assert (failed.status_code, failed.headers["retry-after"], failed.json()["upstream"]["body"]) == (
        429,
        "7",
        {"why": "busy"},
    )
    assert agent.call("/far/zoo/catalog/info").status_code == 404 and "version" in ok(
        parent.call("/far/zoo/catalog/info")
    )


@pytest.mark.parametrize("effect", ["deny", "approve"])
def test_its_catalog_is_no_way_round_a_deny_or_a_hold(parent, effect):
    invocation = {"toolPath": f"/{PETS}/delete_pet", "parameters": {"petId": "1"}, "dryRun": True}
    free = parent.holder(scope("far/**"), scope("apis/**", effect=effect))
    limited = parent.holder(scope("far/**"), scope(f"far/zoo/{PETS}/delete_pet", "call", effect=effect))
    assert [each.call("/far/zoo/catalog/invoke", invocation).status_code for each in (free, limited)] == [200, 404]
    assert "far/zoo/catalog" not in limited.get("/far/zoo/~help").text and "list_pets" in names(
        limited, f"far/zoo/{PETS}"
    )


def test_its_catalog_is_no_way_to_a_hidden_tool(parent, child):
    mount_remote(parent, "part", child.url, child.key, virtualize={"hide": ["delete_pet"]})
    invocation = {"toolPath": f"/{PETS}/delete_pet", "parameters": {"petId": "1"}, "dryRun": True}
    statuses = [
        parent.call(f"/part/{path}", invocation).status_code for path in (f"{PETS}/delete_pet", "catalog/invoke")
    ]
    ok(parent.call("/system/registry/delete", path="part"))
    assert statuses == [404, 404]


def test_what_it_gains_is_there_at_once_and_in_the_catalogs_search_after_a_refresh(parent, child):
    tool = "/far/zoo" + add_pets(child, "farm")
    assert parent.catalog("inspect", toolPath=tool)["effect"] == "read" and tool not in found(parent, "list pets")
    ok(parent.get("/far/zoo/~help?refresh=1"))
    assert tool in found(parent, "list pets")
    ok(child.delete("/admin/specs/farm"))
    assert parent.get("/far/zoo/apis/farm/~help").status_code == 404
    ok(parent.get("/far/zoo/~help?refresh=1"))


def test_a_subtree_can_be_mounted(parent, child):
    mount_remote(parent, "part", f"{child.url}/{PETS}", child.key)
    assert "list_pets" in names(parent, "part") and found(parent, "list pets", spec="part")[0] == "/part/list_pets"
    assert ok(parent.call("/part/list_pets", {"~dry_run": True}))["url"] == f"{child.url}/{PETS}/list_pets"
    ok(parent.call("/system/registry/delete", path="part"))


def test_search_is_federated_and_paged(parent):
    def search(**opts):
        return parent.call("/~search", query="pet remove", opts=opts)

    seen, cursor = [], None
    while True:
        page = ok(search(limit=3, **({"cursor": cursor} if cursor else {})))
        assert len({each["relevance"]["coverage"] for each in page["items"]}) == 1 and "partial" not in page
        seen += page["items"]
        if not (cursor := page.get("cursor")):
            break
        assert TOKEN.fullmatch(cursor) and search(cursor=cursor, effects=["read"]).status_code == 400
    paths = hits({"items": seen})
    assert paths[:2] == [f"{PETS}/delete_pet", f"far/zoo/{PETS}/delete_pet"] and len(set(paths)) == len(paths) == 9
    assert all(each.get("source") == ({"path": "far/zoo"} if each["path"][0] == "f" else None) for each in seen)
    assert hits(ok(search(federation="local"))) == paths[:1]
    [full] = ok(search(pathPrefix="far/zoo/apis", detail="full"))["items"]
    assert full["tool"]["inputSchema"]["required"] == ["petId"]


def test_it_answers_a_parent_as_the_protocol_asks(child):
    def ask(header, **opts):
        body = {"query": "pet", "opts": {"limit": 1, "detail": "compact", "federation": "recursive"} | opts}
        return child.post("/~search", json=body, headers={"x-tb-via": "parent", f"x-tb-search-{header}": "1"})

    assert "search:federated" in ok(child.get("/~describe"))["capabilities"]
    first = ok(ask("want-snapshot"))
    assert len(first["items"]) == 1 and TOKEN.fullmatch(first["snapshot"]) and TOKEN.fullmatch(first["cursor"])
    assert ok(ask("validate-snapshot", cursor=first["snapshot"])) == {"items": []}
    assert hits(ok(ask("want-snapshot", cursor=first["cursor"]))) != hits(first)
    child.configure("zoo", llmTitle="Changed")
    assert ask("validate-snapshot", cursor=first["snapshot"]).status_code == 400
    staff = "/apis/zoo/pets/staff/~help"
    assert [len(ok(child.get(staff, headers=each))["cmds"]) for each in ({}, {"x-tb-via": "parent"})] == [2, 1]


def test_loops_are_refused(parent, child):
    mount_remote(child, "up", parent.url, parent.key)
    ok(parent.get("/far/zoo/up/apis/~help"))
    looping = parent.get("/far/zoo/up/far/zoo/apis/~help")
    assert (*reason(looping), looping.json()["retryable"]) == (503, "cycle", False)
    assert reason(parent.get("/far/zoo/~help", headers={"x-tb-via": "a,b,c,d"})) == (503, "hop_limit")
    assert ok(parent.call("/~search", query="remove"))["partial"] and ok(parent.get("/far/~tree?depth=8"))
    tools = health(parent, "far/zoo")["tools"]
    ok(parent.get("/far/zoo/~help?refresh=1"))
    assert health(parent, "far/zoo")["tools"] == tools
    ok(child.call("/system/registry/delete", path="up"))


def test_only_listed_hosts_are_mounted_and_asked(home, api):
    with Hosted(home, remote_hosts="Example.com") as server:
        admin, call = server.admin, lambda name, **given: server.admin.call(f"/system/federation/{name}", given)
        assert reason(register(admin, "far", "remote", baseUrl=api.url)) == (400, "host_not_listed")
        assert {call("add", host=each).status_code for each in ("a:80", "http://a", "", "a/b")} == {400}
        assert (call("remove", host="example.com").status_code, call("remove", host="other").status_code) == (400, 404)
        mount_remote(admin, "far", api.url)
        assert [(each["host"], each["removable"]) for each in ok(call("list"))["items"]] == [
            ("example.com", False),
            ("127.0.0.1", True),
        ]
        assert "Authorization" not in api.received[0].headers
        assert ok(admin.call("/~search", query="a"))["sources"] == [{"path": "far", "status": "unsupported"}]
        ok(call("remove", host="127.0.0.1"))
        assert reason(admin.get("/far/~help")) == (503, "host_not_listed")


def test_a_redirect_is_followed_only_to_a_listed_host(home, api):
    with Hosted(home, allow_hosts="localhost") as server, Api() as moved:
        moved.answer = Answer({"node": {"path": "", "kind": "directory"}})
        api.answer = Answer({}, 307, {"Location": moved.url.replace("127.0.0.1", "localhost") + "/~help"})
        mount_remote(server.admin, "far", api.url)
        assert ("cannot be followed" in server.admin.get("/far/~help").text, moved.received) == (True, [])
        ok(server.admin.call("/system/federation/add", host="localhost"))
        ok(server.admin.get("/far/~help"))


@pytest.mark.parametrize(
    "page",
    [
        {"node": {"path": "system", "kind": "mcp"}},
        {"node": {"path": "box", "kind": "mcp"}, "cmds": [{"name": "write", "path": "/system/sk/write"}]},
        *(
            {"node": {"path": "box", "kind": "mcp"}, "children": [{"path": path, "kind": "mcp"}]}
            for path in ("box/..", "box/a/b", "box/A", "box/~help", "box/a%2f", "other")
        ),
        "words",
    ],
)
def test_help_with_foreign_paths_is_refused(parent, fake, page):
    assert ok(parent.call("/fake/box/pet")) == "purr"
    fake.pages["/box/~help"] = page
    refused = parent.get("/fake/box/~help")
    assert (*reason(refused), refused.json()["retryable"]) == (503, "bad_reply", False)
    assert "could not be read" in (parent.get("/fake/~help?refresh=1") and health(parent, "fake")["warnings"][0])


def test_a_failing_or_slow_tree_costs_only_itself(parent, fake):
    def statuses(**headers):
        page = ok(parent.post("/~search", json={"query": "remove"}, headers=headers))
        assert f"{PETS}/delete_pet" in hits(page) and page["partial"]
        return {each["path"]: each["status"] for each in page["sources"]}

    counts = {"matchedTermCount": 1, "totalTermCount": 1}
    fake.pages["/~search"] = {"items": [{"path": "../system/sk", "relevance": counts, "tool": {"name": "write"}}]}
    assert statuses() == {"fake": "invalid_response", "far/zoo": "ok"}
    assert statuses(**{"x-tb-search-source-budget": "2"})["far/zoo"] == "budget_exhausted"
    done = threading.Event()
    fake.answer = lambda _: done.wait(20) and Answer({}, 401)
    assert statuses(**{"x-tb-search-remaining-ms": "300"})["fake"] == "timed_out"
    done.set()
    assert statuses()["fake"] == "unavailable" and reason(parent.get("/fake/~help")) == (403, "upstream_refused")
    [branch] = [each for each in ok(parent.get("/~tree"))["children"] if each["path"] == "fake"]
    assert branch["truncated"] and "pet" in Mcp(parent).tools()
