"""The API that every contender calls: `upstream.py PORT`. It answers any GET with a label that repeats the path."""

import sys

import uvloop
from aiohttp import web

# Valid against GitHub's schema for a label, because FastMCP checks replies.
LABEL = {
    "id": 7,
    "node_id": "label-7",
    "name": "slow",
    "description": "Takes longer than it should",
    "color": "aa3300",
    "default": False,
    "archived_at": None,
    "archived_by": None,
}


async def label(request: web.Request) -> web.Response:
    return web.json_response(LABEL | {"url": f"http://127.0.0.1{request.path}"})


if __name__ == "__main__":
    app = web.Application()
    app.router.add_get("/{path:.*}", label)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, loop=uvloop.new_event_loop())
