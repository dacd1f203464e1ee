"""The ASGI application."""

import gc
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from litestar import Litestar, Response
from litestar.datastructures import State
from litestar.plugins import PluginProtocol
from litestar.types import ASGIApp

from app.admin.chores import chores
from app.core import logs
from app.runtime.service import Service
from app.settings import Settings
from app.web import console, health
from app.web.admin.routes import admin_router
from app.web.gate import Gate
from app.web.http import JSON, AnyRequest, error_of
from app.web.mcp import McpEntrance
from app.web.tree import tree

# What a multipart form may add around a file that is itself within the limit.
FORM_OVERHEAD = 64 * 1024
THREAD_SWITCH_SECONDS = 0.001


class MsgspecLitestar(Litestar):
    @staticmethod
    def _get_default_plugins(plugins: list[PluginProtocol]) -> list[PluginProtocol]:
        """By default it imports pydantic, which the MCP SDK installs: a tenth of the start-up time and the memory."""
        return plugins


def create_app(settings: Settings, *, has_siblings: bool = False) -> ASGIApp:
    service = Service(settings, has_siblings=has_siblings)
    mcp = McpEntrance(settings)

    @asynccontextmanager
    async def lifespan(_: Litestar) -> AsyncIterator[None]:
        async with service, chores(service), mcp:
            yield

    app = MsgspecLitestar(
        route_handlers=[tree, admin_router(), *health.ROUTES, *console.ROUTES],
        lifespan=[lifespan],
        state=State({"service": service, "mcp": mcp}),
        exception_handlers={Exception: _error_reply},
        request_max_body_size=settings.max_upload_bytes + FORM_OVERHEAD,
        logging_config=None,
        openapi_config=None,
    )
    return Gate(app, service)


def create_worker(settings: Settings, has_siblings: bool) -> ASGIApp:
    """The application, in a process that does nothing else."""
    logs.configure(settings)
    # While a thread stores or indexes an upload, a call waits this long each time it needs the interpreter.
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    app = create_app(settings, has_siblings=has_siblings)
    # What is imported stays for good, so the collector need never look at it again.
    gc.freeze()
    return app


def _error_reply(request: AnyRequest, cause: Exception) -> Response[Any]:
    error = error_of(cause, request.scope)
    return Response(error.body, status_code=error.status, headers=error.headers, media_type=JSON)
