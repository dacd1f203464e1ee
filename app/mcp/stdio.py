"""The tools of `~mcp` over standard input and output, from a service in this process."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from uuid import uuid4

from mcp.server.stdio import stdio_server

from app.admin.chores import chores
from app.admin.parts import Admin
from app.core import tracing
from app.core.access import ADMIN_KEY_ID
from app.core.errors import not_found
from app.core.mount_records import is_within
from app.core.principal import Principal
from app.mcp.offer import Client, Mode
from app.mcp.server import Incoming, create_server
from app.providers.standard import mount_standard
from app.runtime.authentication import bad_key
from app.runtime.context import RequestContext
from app.runtime.progress import reporting
from app.runtime.service import Service
from app.storage import keys


async def serve_stdio(
    service: Service, secret: str | None, path: str, mode: Mode, strict: bool = False, set_name: str | None = None
) -> None:
    """Serves until standard input closes. With no key's `secret`, the caller is the admin, whose home it reads."""
    record = await service.database.read(keys.by_id, ADMIN_KEY_ID)
    if record is None:
        raise not_found()
    admin = Principal.of_key(record)
    segments = path.lower().split("/")[1:]

    async def identify() -> Principal:
        await service.feed.keep_up()
        principal = await service.keyring.principal_of(secret) if secret else admin
        if principal is None:
            raise bad_key()
        return principal

    @asynccontextmanager
    async def client(message: Incoming | None) -> AsyncIterator[Client]:
        async def tell(seconds: float, news: str) -> None:
            if message:
                await message.session.report_progress(seconds, message=news)

        principal = await identify()
        async with service.allowances.for_request(principal.share) as allowance:
            context = RequestContext(principal, uuid4().hex, allowance, identify)
            context.address = lambda: service.settings.public_url
            async with reporting(context, tell):
                tool_set = service.tool_sets.named(set_name) if set_name else None
                yield Client(context, await service.mounts.find(principal, segments), mode, strict, tool_set=tool_set)

    await mount_standard(service)
    # The command line puts `apis` before a path that lacks it, and cannot know that a mount was meant.
    is_spec = segments[:1] != ["apis"] or len(segments) < 2 or segments[1] in service.catalog.specs
    if not is_spec and any(is_within(each, segments[1]) for each in service.registry.stored):
        del segments[0]
    # A wrong key or path is reported at the start, where a client shows it.
    async with client(None):
        server = create_server(service, client)
    async with tracing.exporting(), chores(service, Admin(service).schedule), stdio_server() as (requests, answers):
        await server.run(requests, answers, server.create_initialization_options())
