"""The ASGI application."""

import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from litestar import Litestar, Response
from litestar.datastructures import State
from litestar.di import Provide
from litestar.plugins import PluginProtocol
from litestar.types import ASGIApp, Scope

from app.admin.chores import chores
from app.admin.parts import Admin
from app.core import logs, tracing
from app.core.collector import Collector
from app.core.principal import Principal
from app.providers.standard import mount_standard
from app.runtime.authentication import Authenticator, KeyAuthenticator
from app.runtime.installation import prepare
from app.runtime.provider import Provider
from app.runtime.service import Service
from app.settings import Settings
from app.upstream.net.transport import Transport
from app.web import access, console, health
from app.web.admin.routes import admin_router, description
from app.web.gate import Gate
from app.web.http import ERROR, JSON, AnyRequest, context_of, error_of
from app.web.oauth import browser, server
from app.web.oauth.callers import OAuthAuthenticator
from app.web.oauth.cookies import Cookies
from app.web.sockets import with_sockets
from app.web.tree import TreeEntrance, tree

# What a multipart form may add around a file that is itself within the limit.
FORM_OVERHEAD = 64 * 1024
THREAD_SWITCH_SECONDS = 0.0001


class MsgspecLitestar(Litestar):
    @staticmethod
    def _get_default_plugins(plugins: list[PluginProtocol]) -> list[PluginProtocol]:
        """By default it imports pydantic, which the MCP SDK installs: a tenth of the start-up time and the memory."""
        return plugins


def create_app(
    settings: Settings,
    *,
    has_siblings: bool = False,
    transport: Transport | None = None,
    providers: Sequence[Provider[Any]] = (),
    authenticators: Sequence[Authenticator] = (),
) -> ASGIApp:
    """Sets up the home and the database if need be, and returns the application. Serve it with lifespan events on.

    `transport` stands in for the network. `providers` are mounted beside the standard ones, and `authenticators` are
    asked after the one for keys.
    """
    prepare(settings)
    return _application(Service(settings, has_siblings=has_siblings, transport=transport), providers, authenticators)


def _application(
    service: Service,
    providers: Sequence[Provider[Any]] = (),
    authenticators: Sequence[Authenticator] = (),
    *,
    is_alone: bool = False,
) -> ASGIApp:
    admin = Admin(service)

    @asynccontextmanager
    async def lifespan(_: Litestar) -> AsyncIterator[None]:
        async with tracing.exporting(), service:
            await mount_standard(service)
            for provider in providers:
                await service.mounts.mount(provider)
            async with chores(service, admin.schedule, Collector() if is_alone else None):
                yield

    app = MsgspecLitestar(
        route_handlers=[
            tree,
            admin_router(),
            access.access,
            *health.ROUTES,
            *console.ROUTES,
            *server.ROUTES,
            *browser.ROUTES,
        ],
        lifespan=[lifespan],
        state=State({"service": service, "tree": TreeEntrance(service)}),
        dependencies={name: _given(part) for name, part in (vars(service) | vars(admin)).items()}
        | {"principal": Provide(_principal)},
        exception_handlers={Exception: _error_reply},
        request_max_body_size=service.settings.max_upload_bytes + FORM_OVERHEAD,
        logging_config=None,
        openapi_config=description(service.settings.public_url),
    )
    oauth = OAuthAuthenticator(service.grants, Cookies(service.settings))
    chain: list[Authenticator] = [
        service.links,
        service.entry_links,
        oauth,
        KeyAuthenticator(service.keyring),
        *authenticators,
    ]
    return Gate(with_sockets(app, service), chain, service.allowances, service.settings)


def _given(part: object) -> Provide:
    async def provide() -> Any:
        return part

    return Provide(provide)


async def _principal(scope: Scope) -> Principal:
    return context_of(scope).principal


def create_worker(settings: Settings, has_siblings: bool) -> ASGIApp:
    """Makes the application in a process that does nothing else, once `prepare` has run."""
    logs.configure(settings)
    # While a thread is busy, a call waits this long each time it needs the interpreter.
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    return _application(Service(settings, has_siblings=has_siblings), is_alone=True)


def _error_reply(request: AnyRequest, cause: Exception) -> Response[Any]:
    error = request.scope["state"][ERROR] = error_of(cause, request.scope)
    return Response(error.body, status_code=error.status, headers=error.headers, media_type=JSON)
