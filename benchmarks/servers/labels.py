"""One label as an API and as two MCP servers of 20 tools: `labels.py PORT`. `/older` answers with events."""

import json
import sys

import uvloop
from aiohttp import web
from upstream import LABEL, label  # type: ignore[import-not-found]

SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}}
NAMES = ["get_label", *(f"get_label_{number}" for number in range(19))]
CACHING = {"ttlMs": 0, "cacheScope": "private"}
RESULTS = {
    "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {}, **CACHING},
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "a", "version": "1"}},
    "tools/list": {"tools": [{"name": name, "description": "Read a label", "inputSchema": SCHEMA} for name in NAMES]},
    "tools/call": {"content": [{"type": "text", "text": json.dumps(LABEL)}], "structuredContent": LABEL},
}


async def answer(request: web.Request) -> web.StreamResponse:
    asked, is_older = await request.json(), request.match_info["era"] == "older"
    if "id" not in asked or (is_older and asked["method"] == "server/discover"):
        return web.Response(status=400 if "id" in asked else 202)
    message = {"jsonrpc": "2.0", "id": asked["id"], "result": RESULTS[asked["method"]] | {"resultType": "complete"}}
    if not is_older:
        return web.json_response(message)
    stream = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Mcp-Session-Id": "one"})
    await stream.prepare(request)
    await stream.write(f"event: message\ndata: {json.dumps(message)}\n\n".encode())
    return stream


if __name__ == "__main__":
    app = web.Application()
    app.add_routes([web.get("/label", label), web.post("/{era}", answer)])
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, loop=uvloop.new_event_loop())
