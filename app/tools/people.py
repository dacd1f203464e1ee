"""`system/role` and `system/person`: who may do what, and who has signed in."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta
from sqlalchemy import Connection

from app.core.access import Scopes
from app.core.errors import not_found
from app.core.expectations import check_whole
from app.core.people import Match, Role
from app.core.wire import TOOL_NAME, Done, Input, Output, Text
from app.people.directory import Directory
from app.state.change_feed import ChangeFeed
from app.storage import changes, people
from app.storage.audit import Record
from app.storage.database import Database
from app.tools.builtin import Module
from app.tools.paging import Options, page

role = Module("system/role", "What people may do, by what the identity provider says of them.")
person = Module("system/person", "The people who have signed in.")


class OneRole(Input):
    name: Annotated[str, Meta(pattern=TOOL_NAME, max_length=100)]


class NewRole(OneRole):
    match: Annotated[Match, Meta(max_length=20, description='Such as {"groups": "dev"}. All must hold.')]
    scopes: Scopes
    description: Annotated[Text, Meta(max_length=1000)] | None = None
    expect: Annotated[dict[str, Any], Meta(description="Refuse unless `get` gives this. {} is absent.")] | None = None


class RolePage(Output):
    items: list[Role]
    cursor: str | None = None


class OnePerson(Input):
    id: Annotated[Text, Meta(description="`user:<subject>`.")]


class PersonItem(Output):
    id: str
    name: str
    roles: list[str]
    claims: dict[str, Any]
    checked_at: datetime


class PersonPage(Output):
    items: list[PersonItem]
    cursor: str | None = None


@role.tool("write", action="admin", effect="write")
async def write_role(arguments: NewRole, feed: ChangeFeed, record: Record) -> Role:
    """Create or replace a role. People whose claims match it have its scopes at once."""
    record.subject = arguments.name
    written = Role(arguments.name, arguments.match, arguments.scopes, arguments.description)

    def store(connection: Connection) -> None:
        changes.begin(connection)
        check_whole(f"The role `{written.name}`", people.every_role(connection).get(written.name), arguments.expect)
        people.put_role(connection, written)

    await feed.write(store)
    return written


@role.tool("list", action="admin")
async def list_roles(arguments: Options, directory: Directory) -> RolePage:
    """List the roles."""
    return RolePage(*page(list(directory.roles.rows.values()), arguments.limit, arguments.cursor))


@role.tool("get", action="admin")
async def get_role(arguments: OneRole, directory: Directory) -> Role:
    """Show a role."""
    if (found := directory.roles.rows.get(arguments.name)) is None:
        raise not_found()
    return found


@role.tool("delete", action="admin", effect="destructive")
async def delete_role(arguments: OneRole, feed: ChangeFeed, record: Record) -> Done:
    """Delete a role. Its people, and their clients, lose its scopes at once."""
    record.subject = arguments.name
    if not await feed.write(people.remove_role, arguments.name):
        raise not_found()
    return Done(True)


@person.tool("list", action="admin")
async def list_people(arguments: Options, database: Database, directory: Directory) -> PersonPage:
    """List the people, with their claims and the roles that match."""
    stored = sorted(await database.read(people.every), key=lambda each: (each.name.casefold(), each.id))
    shown, cursor = page(stored, arguments.limit, arguments.cursor)
    items = [PersonItem(p.id, p.name, [r.name for r in directory.roles_of(p)], p.claims, p.checked_at) for p in shown]
    return PersonPage(items, cursor)


@person.tool("delete", action="admin", effect="destructive")
async def delete_person(arguments: OnePerson, feed: ChangeFeed, record: Record) -> Done:
    """End a person's sessions and clients, and forget their accounts. They can sign in again while a role matches."""
    record.subject = arguments.id
    if not await feed.write(people.remove, arguments.id):
        raise not_found()
    return Done(True)
