"""An API whose replies are as costly as the default limits allow: `costly.py PORT`."""

import asyncio
import json
import sys
from contextlib import suppress

import uvloop
from aiohttp import web

ROW = {"id": 7, "name": "A pet with a long name", "tags": ["small", "brown"], "owner": {"id": 1, "city": "Oslo"}}
MEGABYTE = 1 << 20
PIECE = 64 * 1024


def listed(item: object, size: int) -> bytes:
    text = json.dumps(item).encode()
    return b"[" + b",".join([text] * (size // (len(text) + 1) - 1)) + b"]"


REPLIES = {
    "quick": (b'{"ok": true}', "application/json"),
    "medium": (listed(ROW, MEGABYTE), "application/json"),
    "rows": (listed(ROW, 32 * MEGABYTE), "application/json"),
    "digits": (listed(0, 32 * MEGABYTE), "application/json"),
    "table": (b"7,Rex,small,Oslo\n" * (MEGABYTE // 4), "text/csv"),
}


async def answer(request: web.Request) -> web.StreamResponse:
    if request.match_info["name"] == "hanging":
        await asyncio.sleep(3600)
    body, content_type = REPLIES[request.match_info["name"]]
    response = web.StreamResponse(headers={"Content-Type": content_type, "Content-Length": str(len(body))})
    await response.prepare(request)
    # In pieces, or this server would be the one that keeps the other caller waiting.
    with suppress(ConnectionError):
        for start in range(0, len(body), PIECE):
            await response.write(body[start : start + PIECE])
            await asyncio.sleep(0)
    return response


if __name__ == "__main__":
    app = web.Application()
    app.router.add_get("/{name}", answer)
    web.run_app(
        app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, backlog=2048, loop=uvloop.new_event_loop()
    )
