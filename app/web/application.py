"""The ASGI application."""

import re
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from litestar import Litestar
from litestar.types import ASGIApp, Receive, Scope, Send

from app.admin.chores import admin_on_demand, chores
from app.core import logs, tracing
from app.core.collector import Collector
from app.core.loading import OnDemand
from app.providers.standard import mount_standard
from app.runtime.authentication import Authenticator, KeyAuthenticator
from app.runtime.installation import prepare
from app.runtime.provider import Provider
from app.runtime.service import Service
from app.settings import Settings
from app.upstream.net.transport import Transport
from app.web import health
from app.web.framework import application_of
from app.web.gate import Gate
from app.web.oauth.callers import OAuthAuthenticator
from app.web.oauth.cookies import Cookies
from app.web.sockets import with_sockets
from app.web.tree import TreeEntrance

# The routes that an agent does not use, by their first segment. Each set is loaded by its first request.
ADMIN_PATH = re.compile(r"/+admin(/|$)")
PAGE_PATH = re.compile(r"/+(ui|~oauth|~access|\.well-known)(/|$)")
THREAD_SWITCH_SECONDS = 0.0001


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
    admin, entrance = admin_on_demand(service), TreeEntrance(service)

    @asynccontextmanager
    async def lifespan(_: Litestar) -> AsyncIterator[None]:
        async with tracing.exporting(), service:
            await mount_standard(service)
            for provider in providers:
                await service.mounts.mount(provider)
            async with chores(service, admin, Collector() if is_alone else None):
                yield

    def make_admin_routes() -> Litestar:
        from app.web.admin.routes import admin_router, description

        parts, described = vars(service) | vars(admin.made), description(service.settings.public_url)
        return application_of(service, entrance, [admin_router()], parts, description=described)

    def make_pages() -> Litestar:
        from app.web import access, console
        from app.web.oauth import browser, server

        routes = [access.access, *console.ROUTES, *server.ROUTES, *browser.ROUTES]
        return application_of(service, entrance, routes, vars(service))

    front = application_of(service, entrance, health.ROUTES, {"feed": service.feed}, lifespan=[lifespan])
    admin_routes, pages = OnDemand(make_admin_routes), OnDemand(make_pages)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        chosen, path = front, scope.get("path", "")
        if ADMIN_PATH.match(path):
            await admin.get()
            chosen = await admin_routes.get()
        elif PAGE_PATH.match(path):
            chosen = await pages.get()
        await chosen(scope, receive, send)

    oauth = OAuthAuthenticator(service.grants, Cookies(service.settings))
    chain: list[Authenticator] = [
        service.links,
        service.entry_links,
        oauth,
        KeyAuthenticator(service.keyring),
        *authenticators,
    ]
    return Gate(with_sockets(app, service), chain, service.allowances, service.settings)


def create_worker(settings: Settings, has_siblings: bool) -> ASGIApp:
    """Makes the application in a process that does nothing else, once `prepare` has run."""
    logs.configure(settings)
    # While a thread is busy, a call waits this long each time it needs the interpreter.
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    return _application(Service(settings, has_siblings=has_siblings), is_alone=True)
