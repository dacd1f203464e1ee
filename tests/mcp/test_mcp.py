import json
import re

import pytest
from mcp import MCPError

from app.tools.modules import CATALOG_TOOLS
from benchmarks.harness.mcp import MODES, Mcp
from tests.support.api import PETS, Answer, document, parameter
from tests.support.server import ok, refused, scope

RESPONSE_TOOLS = {"response_compress", "response_filter", "response_outline", "response_slice"}
PET_TOOLS = {"list_pets", "create_pet", "get_pet", "delete_pet", "list_wages"}

both_protocols = pytest.mark.parametrize("protocol", MODES)


def size(page):
    return len(page.model_dump_json(by_alias=True, exclude_none=True).encode())


@both_protocols
def test_search_inspect_invoke(agent, api, pets, protocol):
    mcp = Mcp(agent, "/~mcp?tools=lean", protocol)
    hit = mcp.call("search", {"query": "add a pet"}).structured_content["endpoints"][0]
    assert "requestBody" in mcp.call("inspect", {"endpointId": hit["id"]}).structured_content["operation"]
    api.answer = Answer({"id": 2**64}, 201)
    result = mcp.call("invoke", {"endpointId": hit["id"], "requestBody": {"name": "Rex"}})
    assert (result.is_error, result.structured_content["body"]) == (False, {"id": 2**64})
    assert json.loads(result.content[0].text) == result.structured_content


@both_protocols
def test_a_small_catalog_also_lists_its_endpoints_with_hints(agent, pets, protocol):
    tools = Mcp(agent, protocol=protocol).tools()
    assert set(tools) == set(CATALOG_TOOLS) | PET_TOOLS
    hints = [tools[name].annotations for name in ("list_pets", "create_pet", "delete_pet", "search", "invoke")]
    assert [(hint.read_only_hint, hint.destructive_hint, hint.idempotent_hint) for hint in hints] == [
        (True, False, True),
        (False, False, False),
        (False, True, True),
        (True, False, True),
        (False, True, False),
    ]


def test_the_list_stays_small_however_large_the_catalog(agent, upload):
    upload({f"GET /things/n{number}": {} for number in range(41)})
    [catalog], [lean] = Mcp(agent).pages(), Mcp(agent, "/~mcp?tools=lean").pages()
    assert {tool.name for tool in catalog.tools} == set(CATALOG_TOOLS)
    assert size(catalog) <= 14_000
    assert size(lean) <= 6_000


@both_protocols
def test_all_tools_come_in_pages(agent, api, upload, protocol):
    upload({f"GET /n{number}": {"operationId": f"thing{number}"} for number in range(130)})
    mcp = Mcp(agent, "/~mcp?tools=all", protocol)
    assert [len(page.tools) for page in mcp.pages()] == [len(CATALOG_TOOLS) + 100, 30]
    assert not mcp.call("thing99").is_error
    assert api.targets == ["/n99"]


def test_a_path_lists_the_callable_endpoints_below_it(admin, pets):
    assert set(Mcp(admin, f"/{pets.path}/staff/~mcp").tools()) == RESPONSE_TOOLS | {"delete_pet", "list_wages"}
    reader = admin.holder(scope(f"{pets.path}/**", "read"), scope(pets.tools["GET /pets"], "call"))
    assert set(Mcp(reader, f"/apis/{pets.domain}/~mcp").tools()) == RESPONSE_TOOLS | {"list_pets"}


def test_names_are_safe_and_never_shared(admin, agent, api, domain):
    operations = {
        "GET /a": {"operationId": "search"},
        "GET /b": {"operationId": "天気を取得"},
        "GET /c": {"operationId": "veryLong" * 12},
        "GET /d": {"operationId": "same"},
    }
    for name in ("one", "two"):
        ok(admin.upload(document(operations), domain=domain, name=name, baseUrl=f"{api.url}/{name}"))
    mcp = Mcp(agent)
    names = set(mcp.tools()) - set(CATALOG_TOOLS)
    assert all(re.fullmatch("[A-Za-z0-9_-]{1,48}", name) for name in names)
    for name in names:
        mcp.call(name)
    assert sorted(api.targets) == [f"/{name}/{path}" for name in ("one", "two") for path in "abcd"]


@both_protocols
def test_awkward_argument_names_get_aliases(agent, api, upload, protocol):
    upload({"GET /a": {"operationId": "find", "parameters": [parameter("filter[name]")]}})
    mcp = Mcp(agent, protocol=protocol)
    [alias] = [name for name in mcp.tools()["find"].input_schema["properties"] if "filter" in name]
    assert re.fullmatch("[A-Za-z0-9_.-]+", alias)
    assert mcp.call("find", {alias: "x", "dry_run": True}).structured_content["url"].endswith("/a?filter%5Bname%5D=x")
    assert api.received == []


@both_protocols
def test_mistakes_are_results_that_say_how_to_correct_them(agent, api, pets, protocol):
    mcp = Mcp(agent, protocol=protocol)
    wrong = mcp.call("list_pets", {"limt": 1})
    assert (wrong.is_error, wrong.structured_content["code"]) == (True, "invalid_argument")
    assert "Did you mean `limit`" in wrong.content[0].text
    api.answer = Answer({"why": "closed"}, 409)
    failed = mcp.call("list_pets")
    assert (failed.is_error, failed.structured_content["upstream"]) == (
        True,
        {"status": 409, "body": {"why": "closed"}},
    )
    with pytest.raises(MCPError, match="Did you mean `list_pets`") as unknown:
        mcp.call("list_pet")
    assert unknown.value.code == -32602


def test_a_large_reply_is_stored(agent, api, pets):
    api.answer = Answer([{"name": f"pet {number}"} for number in range(5000)])
    mcp = Mcp(agent, f"/{pets.path}/~mcp")
    path = mcp.call("list_pets").structured_content["fileRef"]["path"]
    found = mcp.call("response_filter", {"path": path, "search": "pet 4999"})
    assert found.structured_content["items"] == [{"name": "pet 4999"}]


def test_the_list_follows_uploads(agent, pets, upload):
    assert "list_wages" in Mcp(agent).tools()
    upload({label: operation for label, operation in PETS.items() if label != "GET /wages"})
    assert "list_wages" not in Mcp(agent).tools()


def test_a_page_of_another_origin_is_refused(admin):
    response = admin.post("/~mcp", json={}, headers={"origin": "https://elsewhere.example"})
    assert "SPECBRIDGE_ALLOW_ORIGINS" in refused(response, 403, "permission_denied")
    assert "tools" in refused(admin.post("/~mcp?tools=some", json={}), 400, "invalid_argument")


@both_protocols
@pytest.mark.parametrize("body", ["[1e999]", f"[{'9' * 5000}]", "[" * 256 + "]" * 256], ids=["float", "int", "deep"])
def test_a_reply_that_structured_content_cannot_hold_comes_as_text(agent, api, pets, protocol, body):
    api.answer = Answer(body.encode())
    result = Mcp(agent, protocol=protocol).call("list_pets")
    assert (result.is_error, result.structured_content) == (False, None)
    assert result.content[0].text.endswith(f'"body":{body}}}')


def test_an_argument_under_both_its_names_sends_nothing(agent, api, pets):
    result = Mcp(agent).call("delete_pet", {"petId": "p1", "dry_run": True, "~dry_run": False})
    assert (result.is_error, api.received) == (True, [])
    assert "`dry_run` is given twice" in result.structured_content["message"]


def test_a_number_out_of_range_is_not_sent_as_null(agent, api, pets):
    params = '{"name": "create_pet", "arguments": {"body": {"name": "Rex", "weights": [1e999]}}}'
    message = f'{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {params}}}'
    result = ok(agent.post("/~mcp", content=message, headers={"content-type": "application/json"}))["result"]
    assert (result["isError"], api.received) == (True, [])
    assert "out of range" in result["structuredContent"]["message"]
