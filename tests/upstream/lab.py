"""Loopback servers, and a client that is set up as the catalog would set it up."""

import asyncio
import gzip
import json
import socket
import sys
import zlib
from contextlib import AsyncExitStack

import brotli
import msgspec
import pytest
from aiohttp import web
from msgspec import Struct

from app.core.errors import BridgeError
from app.core.upstream_settings import UpstreamSettings
from app.settings import Settings
from app.upstream.client import Upstreams
from app.upstream.messages import Request
from app.upstream.reading import UNCOUNTED
from app.upstream.routing import base_origins, check_settings, pin_binding, plan_route
from ingest.model import Operation, Outline, SecurityScheme
from ingest.rows import Usage

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

COMPRESSORS = {
    "gzip": lambda data: gzip.compress(data, 1),
    "deflate": lambda data: zlib.compress(data, 1),
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstd.compress,
}


class Seen(Struct):
    method: str
    target: str
    headers: object
    body: bytes


class Server(Struct):
    url: str
    port: int
    seen: list[Seen]


def settings_of(**fields):
    return msgspec.convert(fields, UpstreamSettings)


def outline_of(*servers, **schemes):
    return Outline(
        "Test",
        "openapi 3.1.0",
        servers=list(servers),
        security_schemes=msgspec.convert(schemes, dict[str, SecurityScheme]),
    )


def pinned(outline, **fields):
    """Settings as they are once an admin has set them."""
    settings = settings_of(**fields)
    check_settings(settings)
    origins = base_origins(outline, Usage(), settings, None)
    for name, binding in settings.auth.items():
        settings.auth[name] = pin_binding(binding, outline.security_schemes.get(name), origins)
    return settings


def route_to(server=None, *, schemes=None, security=None, parameters=(), responses=(), effect=None, **fields):
    """`server` is named by the document, and so is guarded. A `baseUrl` is the admin's."""
    outline = outline_of(*filter(None, [server]), **(schemes or {}))
    operation = Operation("GET", "/", security=security, parameters=list(parameters), responses=list(responses))
    return plan_route(operation, outline, pinned(outline, **fields), None, spec_id="spec", effect=effect)


def body_of(reply):
    return json.loads(reply.json)


async def refusal(call):
    with pytest.raises(BridgeError) as caught:
        await call
    return caught.value.body


async def ok(request):
    return web.json_response({"ok": True})


async def echo(request):
    return web.json_response({"target": request.raw_path, "headers": dict(request.headers)})


def answering(body=b"", status=200, **headers):
    async def handler(request):
        return web.Response(body=body, status=status, headers={n.replace("_", "-"): v for n, v in headers.items()})

    return handler


async def hang(request):
    await asyncio.Event().wait()


class Lab:
    def __init__(self):
        self.secrets = {}
        self._stack = AsyncExitStack()
        self.configure()

    def configure(self, on_rotate=None, parts=None, **settings):
        """Starts another client, as a restart or a second replica would."""
        self.upstreams = Upstreams(Settings(**settings), self.secrets.get, on_rotate, **(parts or {}))
        self._stack.push_async_callback(self.upstreams.close)
        return self.upstreams

    async def serve(self, handler=ok, tls=None):
        seen = []

        async def recording(request):
            seen.append(Seen(request.method, request.raw_path, request.headers, await request.read()))
            return await handler(request)

        runner = web.ServerRunner(web.Server(recording, handler_cancellation=True), shutdown_timeout=0.05)
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        port = runner.addresses[0][1]
        return Server(f"{'https' if tls else 'http'}://127.0.0.1:{port}", port, seen)

    async def serve_raw(self, handler, tls=None):
        """`handler(head, reader, writer)` gets each connection once its first request's head has come."""
        seen = []

        async def connected(reader, writer):
            try:
                seen.append(await reader.readuntil(b"\r\n\r\n"))
                await handler(seen[-1], reader, writer)
            finally:
                writer.close()

        server = await asyncio.start_server(connected, "127.0.0.1", 0, ssl=tls)
        self._stack.callback(server.close)
        port = server.sockets[0].getsockname()[1]
        return Server(f"{'https' if tls else 'http'}://127.0.0.1:{port}", port, seen)

    def closed_port(self):
        """The URL of a port that is ours, and refuses connections."""
        held = self._stack.enter_context(socket.socket())
        held.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{held.getsockname()[1]}"

    def send(self, route, path="/", method="GET", headers=None, body=None, key="agent", reading=UNCOUNTED):
        return self.upstreams.send(Request(method, route.base_url + path, headers or {}, body), route, key, reading)

    async def close(self):
        await self._stack.aclose()
