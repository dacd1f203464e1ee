"""`system/grant`: the OAuth clients that act for a person or a key."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta

from app.core.errors import not_found
from app.core.people import Narrowing
from app.core.principal import Principal
from app.core.wire import Done, Input, Output, Text
from app.people.grants import Grants
from app.storage import grants
from app.storage.audit import Record
from app.storage.database import Database
from app.storage.grants import Listed
from app.tools.builtin import Module
from app.tools.paging import Options, page
from ingest.model import Effect

grant = Module("system/grant", "The clients that you have connected.", is_own=True)


class GrantQuery(Options):
    all: Annotated[bool, Meta(description="Everyone's, for an admin of system/grant.")] = False


class OneGrant(Input):
    id: Text


class GrantItem(Output, kw_only=True):
    id: str
    holder: str
    client_id: str | None
    client_name: str | None
    resource: str
    narrowing: Narrowing | None = None
    created_at: datetime
    renewed_at: datetime
    expires_at: datetime


class GrantPage(Output):
    items: list[GrantItem]
    cursor: str | None = None


@grant.tool("list", action="call")
async def list_grants(arguments: GrantQuery, principal: Principal, database: Database) -> GrantPage:
    """List the clients that act for you, newest first."""
    if arguments.all and not _administers(principal, "read"):
        raise not_found()
    listed = await (database.read(grants.of_clients, None) if arguments.all else _own(principal, database))
    shown, cursor = page(listed, arguments.limit, arguments.cursor)
    return GrantPage([_item(each) for each in shown], cursor)


@grant.tool("delete", action="call", effect="destructive")
async def delete_grant(
    arguments: OneGrant, principal: Principal, database: Database, issued: Grants, record: Record
) -> Done:
    """Disconnect a client. Its tokens stop working at once."""
    record.subject = arguments.id
    is_admin = _administers(principal, "destructive")
    for each in await (database.read(grants.of_clients, None) if is_admin else _own(principal, database)):
        if each.grant.id == arguments.id:
            await issued.end(each.grant)
            return Done(True)
    raise not_found()


async def _own(principal: Principal, database: Database) -> list[Listed]:
    """Lists the caller's grants. A client that was given only part of its person's rights sees just itself."""
    listed = await database.read(grants.of_clients, principal.holder)
    return [each for each in listed if not principal.narrowing or each.grant.id == principal.id]


def _administers(principal: Principal, effect: Effect) -> bool:
    return principal.may("admin", grant.path, effect)


def _item(listed: Listed) -> GrantItem:
    shared = {name: getattr(listed.grant, name) for name in GrantItem.__struct_fields__ if hasattr(listed.grant, name)}
    return GrantItem(**shared, renewed_at=listed.renewed_at, expires_at=listed.expires_at)
