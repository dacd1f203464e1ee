"""What a client is told of its tools."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.tools.modules import CATALOG_TOOLS
from tests.schemas.views.test_portable import broken_rules
from tests.support.api import Answer, json_content, parameter
from tests.support.mcp import MODES, Mcp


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
