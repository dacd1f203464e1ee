"""An API that gives a file of any size, and takes one and says its digest: `bulk.py PORT`."""

import hashlib
import random
import sys

from aiohttp import web

BLOCK = random.Random(1).randbytes(1 << 20)


async def give(request: web.Request) -> web.StreamResponse:
    megabytes = int(request.query["megabytes"])
    headers = {"Content-Type": "application/octet-stream", "Content-Length": str(megabytes * len(BLOCK))}
    response = web.StreamResponse(headers=headers)
    await response.prepare(request)
    for _ in range(megabytes):
        await response.write(BLOCK)
    return response


async def take(request: web.Request) -> web.Response:
    digest = hashlib.sha256()
    async for piece in request.content.iter_any():
        digest.update(piece)
    return web.json_response(digest.hexdigest())


if __name__ == "__main__":
    app = web.Application()
    app.add_routes([web.get("/file", give), web.put("/file", take)])
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None)
