"""The ASGI application."""

import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from app.admin.chores import admin_on_demand, chores
from app.core import heap, logs, tracing
from app.core.collector import Collector
from app.providers.standard import mount_standard
from app.runtime.authentication import Authenticator, KeyAuthenticator
from app.runtime.installation import prepare
from app.runtime.provider import Provider
from app.runtime.service import Service
from app.settings import Settings
from app.upstream.net.transport import Transport
from app.web.asgi import ASGIApp, Receive, Scope, Send, run_lifespan
from app.web.gate import Gate
from app.web.oauth.callers import OAuthAuthenticator
from app.web.oauth.cookies import Cookies
from app.web.routing import Router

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
    admin = admin_on_demand(service)
    router = Router(service, admin)

    @asynccontextmanager
    async def running() -> AsyncIterator[None]:
        async with tracing.exporting(), service:
            await mount_standard(service)
            for provider in providers:
                await service.mounts.mount(provider)
            async with chores(service, admin, Collector() if is_alone else None):
                yield

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        kind: str = scope["type"]
        await (run_lifespan(running(), receive, send) if kind == "lifespan" else router(scope, receive, send))

    oauth = OAuthAuthenticator(service.grants, Cookies(service.settings))
    chain: list[Authenticator] = [
        service.links,
        service.entry_links,
        oauth,
        KeyAuthenticator(service.keyring),
        *authenticators,
    ]
    return Gate(app, chain, service.allowances, service.settings)


def create_worker(settings: Settings, has_siblings: bool) -> ASGIApp:
    """Makes the application in a process that does nothing else, once `prepare` has run."""
    logs.configure(settings)
    # While a thread is busy, a call waits this long each time it needs the interpreter.
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    heap.share_among_threads()
    return _application(Service(settings, has_siblings=has_siblings), is_alone=True)
