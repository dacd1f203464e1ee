"""What a client is told of its tools."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.tools.modules import CATALOG_TOOLS
from benchmarks.harness.mcp import MODES, Mcp
from tests.schemas.views.test_portable import broken_rules
from tests.support.api import Answer, document, json_content, parameter
from tests.support.server import ok, scope


def test_only_a_write_that_plainly_adds_is_not_destructive(agent, upload):
    additive = {
        "POST /a": {"operationId": "createLabel"},
        "POST /b": {"operationId": "PostCustomers", "summary": "Create a customer"},
        "POST /c": {"operationId": "issues/add-labels"},
    }
    others = {
        "PUT /a": {"operationId": "createFile"},
        "PATCH /a": {"operationId": "editLabel"},
        "POST /d": {"operationId": "KV_DeleteRange"},
        "POST /e": {"operationId": "createOrUpdateSecret"},
        "POST /f": {"operationId": "PostCustomer", "summary": "Update a customer"},
        "POST /g": {"operationId": "reboot"},
    }
    upload(additive | others)
    tools = [tool for name, tool in Mcp(agent).tools().items() if name not in CATALOG_TOOLS]
    hints = {tool.description.rpartition(": ")[2]: tool.annotations.destructive_hint for tool in tools}
    assert hints == dict.fromkeys(additive, False) | dict.fromkeys(others, True)


@pytest.mark.parametrize("strict", [False, True])
def test_every_listed_schema_keeps_the_rules_of_clients(agent, api, upload, strict):
    upload({"GET /a": {"operationId": "find", "parameters": [parameter("size", type="integer", enum=[2, 4, 2])]}})
    mcp = Mcp(agent, "/~mcp?schemas=strict" if strict else "/~mcp")
    tools = mcp.tools()
    assert [broken for tool in tools.values() for broken in broken_rules(tool.input_schema, strict)] == []
    expected = {"description": "One of: 2, 4."} if strict else {"enum": [2, 4]}
    assert tools["find"].input_schema["properties"]["size"] == {"type": "integer"} | expected
    assert (mcp.call("find", {"size": 3}).is_error, api.received) == (True, [])


@pytest.mark.parametrize("protocol", MODES)
@pytest.mark.parametrize("target", ["/~mcp", "/~mcp?tools=lean", "/apis/~mcp"])
def test_instructions_and_hints_name_only_listed_tools(agent, api, upload, protocol, target):
    wide = {"type": "object", "properties": {f"field{number}": {"type": "string"} for number in range(900)}}
    uploaded = upload({"POST /a": {"operationId": "make", "requestBody": json_content(wide)}})
    api.answer = Answer([{"id": number} for number in range(5000)])
    mcp = Mcp(agent, target, protocol)
    tools = mcp.tools()
    call = ("make", {}) if "make" in tools else ("invoke", {"endpointId": uploaded.ids["POST /a"]})
    result = mcp.call(*call).structured_content
    outline = mcp.call("response_outline", {"path": result["fileRef"]["path"]}).structured_content
    texts = [mcp.instructions(), result, outline, tools["make"].input_schema if "make" in tools else ""]
    texts += [tool.description for name, tool in tools.items() if name != "response_filter"]
    named = set(re.findall(r"\w+", json.dumps(texts))) & set(CATALOG_TOOLS)
    assert {"response_filter"} < named <= set(tools)
    assert ("response_compress" in str(outline)) == ("response_compress" in tools)
    assert ("search" in mcp.instructions()) == ("search" in tools)


@pytest.mark.parametrize("protocol", MODES)
def test_instructions_name_the_apis_that_the_key_may_call(admin, domain, protocol):
    for name in ("whole", "part", "seen", "denied", "disabled", "hidden", "writes"):
        method = "POST" if name == "writes" else "GET"
        ok(admin.upload(document({f"{method} /a": {}, "DELETE /a": {}}), domain=f"{domain}-{name}"))
    admin.configure(f"{domain}-disabled", disabled=True)
    holder = admin.holder(
        *(scope(f"apis/{domain}-{name}/**") for name in ("whole", "denied", "disabled")),
        *(scope(f"apis/{domain}-{name}/**", effects=["read"]) for name in ("part", "writes")),
        scope(f"apis/{domain}-seen/**", "read"),
        scope(f"apis/{domain}-denied/**", effect="deny"),
    )
    assert Mcp(holder, "/~mcp?tools=lean", protocol).instructions().endswith(f"`spec`: {domain}-part, {domain}-whole.")
    nobody = admin.holder(scope(f"apis/{domain}-seen/**", "read"))
    assert Mcp(nobody, "/~mcp?tools=lean", protocol).instructions().endswith("may call no API yet.")


def test_instructions_stop_naming_apis_at_their_bound(admin, domain, monkeypatch):
    names = [f"{domain}-{letter}" for letter in "abc"]
    for name in names:
        ok(admin.upload(document({"GET /a": {}}), domain=name))
    monkeypatch.setattr("app.mcp.offer.API_NAMES_LENGTH", len(", ".join(names[:2])))
    holder = admin.holder(*(scope(f"apis/{name}/**") for name in names))
    assert Mcp(holder).instructions().endswith(f": {names[0]}, {names[1]}, and more that search finds.")


def test_the_list_holds_the_lasting_tools_throughout_a_re_upload(agent, upload):
    def version(number):
        passing = {f"GET /v{number}/n{each}": {"operationId": f"passing{number}n{each}"} for each in range(30)}
        return upload(passing | {"GET /z": {"operationId": "lasting"}})

    version(0)
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    with ThreadPoolExecutor(1) as pool:
        uploads = pool.submit(lambda: [version(number) for number in range(1, 5)])
        while not uploads.done():
            assert "lasting" in [tool["name"] for tool in agent.post("/~mcp", json=message).json()["result"]["tools"]]
        uploads.result()
