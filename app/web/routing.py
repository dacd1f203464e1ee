"""Hands a request to the part that answers its path.

MCP, probes and devices' sockets are plain ASGI. The rest is Litestar's, in three applications that are each made by
their first request, so that a replica pays only for what it is asked.
"""

import re
from typing import TYPE_CHECKING

from app.core.on_demand import OnDemand
from app.runtime.service import Service
from app.web.asgi import ASGIApp, Receive, Scope, Send
from app.web.health import PROBES
from app.web.http import error_of, json_reply
from app.web.mcp import McpEntrance

if TYPE_CHECKING:
    from app.admin.parts import Admin

ADMIN_PATH = re.compile(r"/+admin(/|$)")
PAGE_PATH = re.compile(r"/+(ui|~oauth|~access|\.well-known)(/|$)")
MCP_PATH = re.compile(r"(?:/(?!~)[^/]*+)*+/~mcp/?", re.IGNORECASE)


class Router:
    def __init__(self, service: Service, admin: OnDemand["Admin"]) -> None:
        self._service, self._admin = service, admin
        self._mcp = McpEntrance(service)
        self._tree, self._pages = OnDemand(self._make_tree), OnDemand(self._make_pages)
        self._admin_routes = OnDemand(self._make_admin_routes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        kind: str = scope["type"]
        if kind == "websocket":
            from app.web.device_socket import serve_device

            return await serve_device(self._service, scope, receive, send)
        try:
            answer = await self._answer(scope, receive)
        except Exception as cause:
            error = error_of(cause, scope)
            answer = json_reply(error.body, error.status, error.headers)
        return await answer(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive) -> ASGIApp:
        path, method = scope["path"], scope.get("method")
        if ADMIN_PATH.match(path):
            await self._admin.get()
            return await self._admin_routes.get()
        if PAGE_PATH.match(path):
            return await self._pages.get()
        if method in ("GET", "POST", "DELETE") and MCP_PATH.fullmatch(path):
            return await self._mcp.entrance(scope, receive)
        if method == "GET" and (probe := PROBES.get(path.removesuffix("/"))):
            return await probe(self._service, scope)
        return await self._tree.get()

    def _make_tree(self) -> ASGIApp:
        from app.web.framework import application_of
        from app.web.tree import TreeEntrance, tree

        return application_of(self._service, [tree], {}, tree=TreeEntrance(self._service))

    def _make_pages(self) -> ASGIApp:
        from app.web import access, console
        from app.web.framework import application_of
        from app.web.oauth import browser, server

        routes = [access.access, *console.ROUTES, *server.ROUTES, *browser.ROUTES]
        return application_of(self._service, routes, vars(self._service))

    def _make_admin_routes(self) -> ASGIApp:
        from app.web.admin.routes import admin_router, description
        from app.web.framework import application_of

        parts = vars(self._service) | vars(self._admin.made)
        return application_of(self._service, [admin_router()], parts, description(self._service.settings.public_url))
