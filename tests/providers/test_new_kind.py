"""A provider that is defined in one file gets all that an endpoint has, through every entrance."""

import pytest
from mcp import MCPError

from benchmarks.harness.mcp import Mcp
from tests.providers.notebooks import Notebooks
from tests.support.hosted import Hosted
from tests.support.server import ok, refused, scope
from tests.support.steps import add_pets, audit

TOP = "/office/desk/notebooks"
ENTRANCES = ["tree", "invoke", "mcp", "invoke over mcp"]


@pytest.fixture(scope="module")
def site(module_home, module_database_url):
    notebooks = Notebooks("garden", "diary")
    with Hosted(module_home, database_url=module_database_url, providers=[notebooks]) as server:
        yield server.admin, notebooks


@pytest.fixture
def admin(site):
    return site[0]


@pytest.fixture
def jottings(site):
    for each in site[1].jottings.values():
        each.clear()
    return site[1].jottings


@pytest.fixture
def gardener(admin):
    denied = scope("office/**", effect="deny", effects=["destructive"])
    return admin.holder(scope("office/*/notebooks/garden"), denied)


def through(entrance, client, path, **arguments):
    """Calls a tool, and returns its answer or the error."""
    invocation = {"toolPath": path, "parameters": arguments}
    if entrance == "tree":
        return client.call(path, arguments).json()
    if entrance == "invoke":
        result = client.call("/catalog/invoke", invocation).json()
    elif entrance == "mcp":
        result = Mcp(client).call(path.rpartition("/")[2], arguments).structured_content
    else:
        result = Mcp(client).call("invoke", invocation).structured_content
    return result.get("body", result)


def test_it_is_helped_at_every_level_as_far_as_a_key_may_see(admin, gardener):
    def children(client, path):
        return [child["path"] for child in ok(client.get(f"{path}/~help"))["children"]]

    assert children(gardener, "") == ["catalog", "office"]
    assert children(gardener, "/office") == ["office/desk"]
    assert children(gardener, TOP) == [f"{TOP[1:]}/garden"]
    assert len(children(admin, TOP)) == 2
    assert [tool["name"] for tool in ok(gardener.get(f"{TOP}/garden/~help"))["cmds"]] == ["recite", "jot", "clip"]
    [jot] = ok(gardener.get(f"{TOP}/garden/jot/~help"))["cmds"]
    assert jot["inputSchema"]["required"] == ["text"]
    assert "Jot something" in gardener.get(f"{TOP}/garden/jot/~help", headers={"accept": "text/markdown"}).text
    tree = gardener.get("/office/~tree?depth=5").text
    assert "garden" in tree and "diary" not in tree
    refused(admin.holder(scope("apis/**")).get("/office/~help"), 404, "not_found")


def test_it_is_searched_within_a_keys_rights(admin, gardener):
    def found(client, words):
        hits = [hit["toolPath"] for hit in client.catalog("search", query=words)["endpoints"]]
        items = ok(client.call("/~search", query=words))["items"]
        assert {f"/{item['path']}/{item['tool']['name']}" for item in items} == set(hits)
        return set(hits)

    assert found(admin, "shred") == {f"{TOP}/garden/shred", f"{TOP}/diary/shred"}
    assert found(gardener, "shred") == set()
    assert found(gardener, "recite") == {f"{TOP}/garden/recite"}


def test_a_hit_is_inspected_and_invoked_by_its_id(gardener, jottings):
    hit = gardener.catalog("search", query="jot something down")["endpoints"][0]
    assert gardener.catalog("inspect", endpointId=hit["id"])["inputSchema"]["required"] == ["text"]
    gardener.catalog("invoke", endpointId=hit["id"], parameters={"text": "sow peas"})
    assert jottings["garden"] == ["sow peas"]


def test_mcp_lists_what_a_key_may_call(gardener):
    tools = Mcp(gardener).tools()
    assert (tools["recite"].annotations.read_only_hint, "jot" in tools, "shred" in tools) == (True, True, False)


@pytest.mark.parametrize("entrance", ENTRANCES)
def test_it_is_validated_called_and_audited(admin, gardener, jottings, entrance):
    jot = f"{TOP}/garden/jot"
    assert through(entrance, gardener, jot, text="sow peas") == {"jottings": ["sow peas"]}
    assert through(entrance, gardener, jot, text=["no"])["reason"] == "bad_arguments"
    assert jottings["garden"] == ["sow peas"]
    kind = "mcp" if "mcp" in entrance else "http"
    assert [(r["tool"], r["outcome"], r["entrance"]) for r in audit(admin, keyId=gardener.key_id)] == [
        (jot, "invalid_argument", kind),
        (jot, "ok", kind),
    ]


@pytest.mark.parametrize("entrance", ENTRANCES)
def test_a_denied_call_is_refused_and_audited(admin, gardener, jottings, entrance):
    jottings["garden"].append("sow peas")
    if entrance == "mcp":
        with pytest.raises(MCPError, match="Unknown tool"):
            through(entrance, gardener, f"{TOP}/garden/shred")
    else:
        assert through(entrance, gardener, f"{TOP}/garden/shred")["reason"] == "absent_or_hidden"
    [record] = audit(admin, keyId=gardener.key_id)
    assert (record["tool"].endswith("/shred"), record["outcome"], jottings["garden"]) == (
        True,
        "not_found",
        ["sow peas"],
    )


def test_its_own_errors_keep_their_reason(admin, jottings):
    for entrance in ("tree", "invoke", "invoke over mcp"):
        assert through(entrance, admin, f"{TOP}/diary/shred")["reason"] == "empty_notebook"


def test_it_gets_control_fields_rate_limits_and_stored_replies(admin, jottings):
    jot, limited = f"{TOP}/diary/jot", admin.holder(scope("office/**"), rateLimit="2/day")
    assert ok(limited.call(jot, {"text": "a", "~dry_run": True})) == {"tool": jot, "arguments": {"text": "a"}}
    assert ok(limited.call(jot, {"text": "b", "~select": "jottings[0]"})) == "b"
    stored = limited.catalog("invoke", toolPath=jot, parameters={"text": "c" * 40_000})["fileRef"]["path"]
    assert limited.catalog("response_slice", path=stored, jsonPath="jottings.0")["slice"]["value"] == "b"
    refused(limited.call(jot, text="d"), 429, "rate_limited")


def test_a_call_that_it_makes_has_the_callers_rights_and_a_record_of_its_own(admin, gardener, jottings, api):
    list_pets = add_pets(admin, "zoo", baseUrl=api.url)
    refused(gardener.call(f"{TOP}/garden/clip", tool=list_pets), 404, "not_found")
    assert api.received == []

    keeper = admin.holder(scope("office/**"), scope("apis/zoo/**"))
    assert ok(keeper.call(f"{TOP}/garden/clip", tool=list_pets)) == {"jottings": [{"ok": True}]}
    records = {record["tool"]: record for record in audit(admin, keyId=keeper.key_id)}
    assert records[list_pets]["parentId"] == records[f"{TOP}/garden/clip"]["callId"] != records[list_pets]["callId"]


def test_one_that_is_not_listed_is_still_reached(site, admin, gardener, monkeypatch):
    monkeypatch.setattr(site[1], "is_listed_for", lambda principal: principal.id != gardener.key_id)
    assert [child["path"] for child in ok(gardener.get("/~help"))["children"]] == ["catalog"]
    assert "office" in [child["path"] for child in ok(admin.get("/~help"))["children"]]
    assert ok(gardener.call(f"{TOP}/garden/recite")).keys() == {"jottings"}
