"""The way from a mount to its server. It is an endpoint's: the address guard, bound credentials, masks and limits."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from app.core.errors import BridgeError
from app.core.mount_records import ACCOUNT_SCHEME, SHARED, Mount
from app.core.upstream_settings import Binding, UpstreamSettings
from app.providers.declared.config import Config
from app.providers.declared.errors import advising_for_mount, not_authorized
from app.runtime.call import Call
from app.runtime.registry.kind import Asker
from app.runtime.service import Service
from app.upstream.client import NONE, Accounts
from app.upstream.messages import Preview, Reply, Request
from app.upstream.net.addresses import origins_of, web_url
from app.upstream.reading import UNCOUNTED, Reader, Reading
from app.upstream.routing import Route, plan_route
from ingest.model import Operation, Outline

Used = TypeVar("Used")

BACKGROUND = "mounts"


def settings_of(url: str, config: Config, binding: Binding | None) -> UpstreamSettings:
    """Says what a mount's `config` does as a spec's settings would, with its credentials tied to its own origin."""
    origins = origins_of(url)
    return UpstreamSettings(
        base_url=url,
        auth={ACCOUNT_SCHEME: replace(binding, origins=origins, always=True)} if binding else {},
        headers=config.fixed_headers,
        network=config.network and replace(config.network, origins=origins),
        timeout=config.timeout,
    )


def route_of(settings: UpstreamSettings, *, is_trusted: bool) -> Route:
    route = plan_route(Operation("POST", ""), Outline("", ""), settings, None)
    return replace(route, trusted=frozenset(origins_of(settings.base_url) if is_trusted else ()))


class Link:
    def __init__(self, service: Service, mount: Mount, url: str, route: Route, *, is_shared: bool = False) -> None:
        """`is_shared` says that the account which it sends is the mount's, and not each caller's."""
        self.url = str(web_url(url))
        self.route = route
        self._service = service
        self._path = mount.path
        self._is_shared = is_shared
        self._routes = {only_reads: replace(route, only_reads=only_reads) for only_reads in (False, True)}

    async def send(self, request: Request, asker: Asker, *, only_reads: bool, reader: Reader | None = None) -> Reply:
        """Gives the server's reply, whatever its status."""
        route, call = self._routes[only_reads], asker.call
        if call:
            context, work = call.context, call.work
            offloads = partial(work.in_thread, context), partial(work.in_process, context)
            reading = Reading(context.hold, *offloads, call.seconds or route.timeout, reader)
        else:
            reading = replace(UNCOUNTED, seconds=route.timeout, reader=reader)
        holder = asker.principal.holder if asker.principal else BACKGROUND
        send = partial(self._service.upstreams.send, request, route, holder, reading)
        with advising_for_mount(self._path):
            reply = await (self._with_accounts(request, asker, send) if route.per_user else send(NONE))
        if call:
            call.record.upstream_status = reply.status
        if reply.status == 401:
            reply.missing_prefix, reply.refused_account, reply.advice = None, None, self._advice_on_refusal()
        return reply

    async def preview(self, request: Request, call: Call) -> Preview:
        dry_run = partial(self._service.upstreams.dry_run, request, self.route, call.principal.holder)
        return await (self._with_accounts(request, Asker.of(call), dry_run) if self.route.per_user else dry_run(NONE))

    async def _with_accounts(self, request: Request, asker: Asker, use: Callable[[Accounts], Awaitable[Used]]) -> Used:
        connector = self._service.connector
        if self._is_shared:
            try:
                return await use(await connector.accounts_for(SHARED, self._path, self.route, request.url))
            except BridgeError as error:
                raise (not_authorized(self._path) if error.body.reason == "not_connected" else error) from None
        if asker.principal is None:
            message = (
                f"/{self._path} is called with each person's own account. It is listed once someone connects theirs."
            )
            raise BridgeError("permission_denied", message, reason="not_connected")
        owner, address = asker.principal.owner, asker.address()
        async with connector.offering_link(owner, self._path, address):
            return await use(await connector.accounts_for(owner, self._path, self.route, request.url))

    def _advice_on_refusal(self) -> str:
        if self._is_shared:
            return f"An admin can register /{self._path} again, and authorize it anew."
        if self.route.per_user:
            return "Connect your account again with system/account/connect."
        return f"An admin sets its credential in the `config` of /{self._path}."
