"""The service takes and refuses what the official SDK's server does, and its results fit the SDK's models."""

import asyncio
import json

import httpx
import pytest
from mcp import types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types.methods import serialize_server_result
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, SUPPORTED_PROTOCOL_VERSIONS

from app.mcp import messages
from benchmarks.mcp_calls import CLIENT, MODERN, MODERN_META

HEADERS = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": CLIENT}
CALL = {"name": "spec_list"}
VERSION, CAPABILITIES = (f"io.modelcontextprotocol/{name}" for name in ("protocolVersion", "clientCapabilities"))
ABSENT = object()

REQUESTS = [
    ("initialize", HELLO),
    ("initialize", HELLO | {"protocolVersion": "1999-01-01"}),
    ("initialize", {"protocolVersion": "2025-06-18"}),
    ("server/discover", {}),
    ("ping", {}),
    ("tools/list", {}),
    ("tools/list", {"cursor": 5}),
    ("tools/call", CALL),
    ("tools/call", CALL | {"arguments": None, "other": 1}),
    ("tools/call", CALL | {"arguments": [1]}),
    ("tools/call", {}),
    ("resources/list", {}),
    ("prompts/list", {}),
    ("absent", {"name": 5}),
]
CHANGED_MESSAGES = [
    *({"id": each} for each in ("a", "", 0, -1, None, 1.5, True, [], ABSENT)),
    *({"jsonrpc": each} for each in ("1.0", ABSENT)),
    *({"method": each} for each in (5, ABSENT)),
    *({"params": each} for each in ([], "a", None, ABSENT)),
    {"method": "notifications/initialized", "id": ABSENT},
    {"method": "notifications/cancelled", "id": ABSENT, "params": {"requestId": []}},
    {"method": ABSENT, "params": ABSENT, "result": {}},
    {"method": ABSENT, "params": ABSENT, "error": {"code": 1, "message": "No."}},
    {"params": CALL | {"_meta": {VERSION: MODERN}}},
    {"params": CALL | {"_meta": {VERSION: MODERN, CAPABILITIES: {}}}},
    {"params": CALL | {"_meta": MODERN_META | {"progressToken": "a"}}},
]
CHANGED_HEADERS = [
    *({"accept": each} for each in ("*/*", "application/*;q=0.5", "a/b, Application/JSON", "text/html", "")),
    *({"content-type": each} for each in ("application/json; charset=utf-8", "text/plain", "")),
    *({"mcp-protocol-version": each} for each in ("2024-11-05", "2099-01-01")),
    *({"mcp-method": each} for each in ("tools/list", "")),
    *({"mcp-name": each} for each in ("search", "", "=?base64?c3BlY19saXN0?=", "=?base64?!?=")),
]
BODIES = [b"", b"{", b"7", b"null", b"[]", b"{}", b"\xff", b'{"jsonrpc":"2.0","id":1,"method":"\\ud800"}']


def sent(version, method="tools/call", params=CALL, message=None, headers=None, body=None, verb="POST"):
    params = params | {"_meta": MODERN_META} if version >= MODERN else params
    if version > MODERN:
        params["_meta"] = MODERN_META | {VERSION: version}
    whole = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params} | (message or {})
    content = json.dumps({name: value for name, value in whole.items() if value is not ABSENT})
    mirrored = {"mcp-protocol-version": version, "mcp-method": method, "mcp-name": "spec_list"}
    return verb, HEADERS | mirrored | (headers or {}), content if body is None else body


def outcome(response):
    """The status, and for an answer to a message that could be read, its id and its error's code."""
    is_answer = response.content.startswith(b"{") and response.status_code in (200, 400, 404)
    answer = response.json() if is_answer else {}
    if answer.get("id") is None:
        return response.status_code
    return response.status_code, answer["id"], answer.get("error", {}).get("code")


async def sdk_outcomes(requests):
    async def list_tools(context, params):
        return types.ListToolsResult(tools=[])

    async def call_tool(context, params):
        return types.CallToolResult(content=[])

    server = Server("reference", on_list_tools=list_tools, on_call_tool=call_tool)
    manager = StreamableHTTPSessionManager(server, stateless=True, json_response=True)
    async with manager.run(), httpx.AsyncClient(transport=httpx.ASGITransport(manager.handle_request)) as client:
        return [
            outcome(await client.request(verb, "http://reference/", headers=headers, content=content))
            for verb, headers, content in requests
        ]


@pytest.mark.parametrize("version", ["2025-11-25", MODERN, "2099-01-01"])
def test_each_request_has_the_outcome_that_the_sdk_gives_it(admin, version):
    requests = [
        *(sent(version, method, params) for method, params in REQUESTS),
        *(sent(version, message=change) for change in CHANGED_MESSAGES),
        *(sent(version, headers=change) for change in CHANGED_HEADERS),
        *(sent(version, body=body) for body in BODIES),
        *(sent(version, verb=verb, body=b"") for verb in ("GET", "DELETE")),
    ]
    ours = [outcome(admin.request(verb, "/~mcp", headers=headers, content=body)) for verb, headers, body in requests]
    theirs = asyncio.run(sdk_outcomes(requests))
    assert [each for each in zip(requests, ours, theirs, strict=True) if each[1] != each[2]] == []
    assert len(set(ours)) > 4


@pytest.mark.parametrize("version", SUPPORTED_PROTOCOL_VERSIONS)
def test_each_result_fits_the_schema_of_its_protocol(admin, version):
    opening = ("server/discover", {}) if version == MODERN else ("initialize", HELLO | {"protocolVersion": version})
    for method, params in (opening, ("tools/list", {}), ("tools/call", CALL)):
        _, headers, content = sent(version, method, params)
        result = admin.post("/~mcp", headers=headers, content=content).json()["result"]
        assert serialize_server_result(method, version, result) == result
    assert messages.HANDSHAKE_VERSIONS == HANDSHAKE_PROTOCOL_VERSIONS


def test_a_header_that_is_given_twice_is_refused(admin):
    _, headers, content = sent(MODERN)
    response = admin.post("/~mcp", headers=[*headers.items(), ("mcp-name", "invoke")], content=content)
    assert outcome(response) == (400, 1, messages.HEADER_MISMATCH)


@pytest.mark.parametrize("value", [b"NaN", b'"\xff"'])
def test_a_value_that_is_not_json_is_refused_under_the_requests_id(admin, value):
    _, headers, content = sent("2025-11-25", params=CALL | {"arguments": {"limit": None}})
    content = content.encode().replace(b"null", value)
    assert outcome(admin.post("/~mcp", headers=headers, content=content)) == (400, 1, messages.PARSE_ERROR)
