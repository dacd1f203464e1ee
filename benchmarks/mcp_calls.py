"""MCP requests over Streamable HTTP. The SDK's client would cost more CPU than the servers that it measures."""

from collections.abc import Callable
from itertools import count
from typing import Any

import msgspec

from benchmarks.load import JSON_HEADERS, Call, once

MODERN, HANDSHAKE = VERSIONS = ("2026-07-28", "2025-11-25")
CLIENT = {"name": "benchmark", "version": "1"}
MODERN_META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientInfo": CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}


class McpSession:
    def __init__(self, url: str, version: str = MODERN, key: str | None = None) -> None:
        self._url, self._version, self._ids = url, version, count(1)
        self._headers = JSON_HEADERS | {"accept": "application/json, text/event-stream"}
        if key:
            self._headers["authorization"] = f"Bearer {key}"
        if version == HANDSHAKE:
            self._shake_hands()
        self._headers["mcp-protocol-version"] = version

    def tool_call(self, name: str, arguments: dict[str, Any], is_right: Callable[[Any], bool]) -> Call:
        def is_right_result(result: dict[str, Any]) -> bool:
            return not result.get("isError") and is_right(result["structuredContent"])

        return self._request("tools/call", {"name": name, "arguments": arguments}, is_right_result)

    def tool_pages(self) -> list[dict[str, Any]]:
        pages = [self._tool_page({})]
        while cursor := pages[-1].get("nextCursor"):
            pages.append(self._tool_page({"cursor": cursor}))
        return pages

    def list_bytes(self) -> int:
        return sum(len(msgspec.json.encode(page)) for page in self.tool_pages())

    def _tool_page(self, params: dict[str, Any]) -> dict[str, Any]:
        return dict(once(self._request("tools/list", params, lambda result: bool(result["tools"]))).value["result"])

    def _shake_hands(self) -> None:
        hello = {"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": CLIENT}
        answer = once(self._request("initialize", hello, lambda result: result["protocolVersion"] == HANDSHAKE))
        if session := answer.headers.get("mcp-session-id"):
            self._headers["mcp-session-id"] = session
        self._say_initialized()

    def _say_initialized(self) -> None:
        done = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        once(Call(self._url, self._headers, lambda: done, lambda reply: reply is None))

    def _request(self, method: str, params: dict[str, Any], is_right: Callable[[Any], bool]) -> Call:
        headers = self._headers
        if self._version == MODERN:
            headers = headers | {"mcp-method": method} | ({"mcp-name": params["name"]} if "name" in params else {})
            params = params | {"_meta": MODERN_META}
        return Call(
            self._url,
            headers,
            lambda: {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params},
            lambda reply: "result" in reply and is_right(reply["result"]),
        )
