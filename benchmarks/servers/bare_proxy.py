"""The least that Litestar and aiohttp can do for one call: `bare_proxy.py PORT UPSTREAM`. No key, check or audit."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
import uvicorn
from litestar import Litestar, Request, Response, post


@asynccontextmanager
async def session(app: Litestar) -> AsyncIterator[None]:
    async with aiohttp.ClientSession(sys.argv[2]) as app.state.session:
        yield


@post("/label")
async def label(request: Request[Any, Any, Any]) -> Response[bytes]:
    path = "/repos/{owner}/{repo}/labels/{name}".format_map(await request.json())
    async with request.app.state.session.get(path) as reply:
        return Response(await reply.read(), status_code=reply.status, media_type="application/json")


if __name__ == "__main__":
    app = Litestar([label], lifespan=[session], openapi_config=None, logging_config=None)
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=False, proxy_headers=False, ws="none")
