"""The tools of `~mcp` over standard input and output, from a service in this process."""

from uuid import uuid4

from mcp.server.stdio import stdio_server

from app.admin.chores import chores
from app.core.access import ADMIN_KEY_ID, Key
from app.core.errors import not_found
from app.mcp.offer import ClientScope, Mode
from app.mcp.server import create_server
from app.runtime.context import RequestContext
from app.runtime.service import Service
from app.storage import keys
from app.tree.places import find


async def serve_stdio(service: Service, secret: str | None, path: str, mode: Mode) -> None:
    """Until standard input closes. With no key's `secret`, the caller is the admin: it can read the home anyway."""
    record = await service.database.read(keys.by_id, ADMIN_KEY_ID)
    if record is None:
        raise not_found()
    admin = Key(record)
    segments = path.lower().split("/")[1:]

    async def audience(_: object) -> ClientScope:
        await service.feed.keep_up()
        context = RequestContext(service, await service.keyring.authenticate(secret) if secret else admin, uuid4().hex)
        return ClientScope(context, await find(context, segments), mode)

    # A wrong key or path is reported at the start, where a client shows it.
    await audience(None)
    server = create_server(audience)
    async with chores(service), stdio_server() as (requests, answers):
        await server.run(requests, answers, server.create_initialization_options())
