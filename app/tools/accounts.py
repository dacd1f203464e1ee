"""`system/account`: a caller's own credentials, for the APIs that are called as each person."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta

from app.core.errors import BridgeError, not_found
from app.core.mount_records import tree_path
from app.core.principal import Principal
from app.core.secret_values import SecretValue, as_text
from app.core.wire import Done, Input, Output, Text
from app.people.connecting import Connector, link_url, unknown_scheme
from app.runtime.context import RequestContext
from app.runtime.registry.registry import Registry
from app.state.change_feed import ChangeFeed
from app.storage import accounts
from app.storage.accounts import Account
from app.storage.audit import Record
from app.storage.database import Database
from app.tools.builtin import Module
from app.tools.paging import Options, page

account = Module("system/account", "Your own accounts with APIs.", is_own=True)


class OneAccount(Input, kw_only=True):
    domain: Annotated[Text, Meta(description="A spec's, or the path of a mount.")]
    scheme: Annotated[Text, Meta(description="Only where the API takes several kinds of account.")] | None = None


class NewAccount(OneAccount, kw_only=True):
    value: Annotated[SecretValue, Meta(description="A token, or an object such as {username, password}.")]


class AccountItem(Output):
    domain: str
    scheme: str
    connected_at: datetime | None = None
    origins: list[str] = []


class AccountPage(Output):
    items: list[AccountItem]
    missing: list[AccountItem] = []
    """Those that the caller has a use for, and has not connected."""
    cursor: str | None = None


class ConnectLink(Output):
    url: str
    expires_at: datetime


@account.tool("set", action="call", effect="write")
async def set_account(
    arguments: NewAccount, principal: Principal, connector: Connector, registry: Registry, record: Record
) -> Done:
    """Store your own token for an API. It is never shown again."""
    record.subject = arguments.domain
    slot = await connector.slot(principal, arguments.domain, arguments.scheme)
    await connector.paste(slot, as_text(arguments.value))
    await registry.note_connected(principal, slot)
    return Done(True)


@account.tool("connect", action="call", effect="write")
async def connect(arguments: OneAccount, context: RequestContext, connector: Connector, record: Record) -> ConnectLink:
    """Get a link at which the user connects their account with an API. It works for nobody else."""
    record.subject = arguments.domain
    slot = await connector.slot(context.principal, arguments.domain, arguments.scheme)
    if not context.address():
        message = "The service has no address for a link. Set SPECBRIDGE_PUBLIC_URL, or use system/account/set."
        raise BridgeError("unavailable", message, reason="no_address")
    link = await connector.link(slot)
    return ConnectLink(link_url(context.address(), link), link.expires_at)


@account.tool("list", action="call")
async def list_accounts(
    arguments: Options, principal: Principal, connector: Connector, database: Database
) -> AccountPage:
    """List your accounts, and those that you could connect."""
    own = await _own(principal, database)
    items = [AccountItem(each.slot.domain, each.slot.scheme, each.connected_at, each.origins) for each in own]
    slots = {each.slot for each in own}
    missing = [
        AccountItem(each.domain, each.scheme) for each in await connector.open_to(principal) if each not in slots
    ]
    shown, cursor = page(items, arguments.limit, arguments.cursor)
    return AccountPage(shown, [] if arguments.cursor else missing, cursor)


@account.tool("delete", action="call", effect="destructive")
async def delete_account(
    arguments: OneAccount, principal: Principal, database: Database, feed: ChangeFeed, record: Record
) -> Done:
    """Forget your account with an API. The token stays valid there until you revoke it."""
    record.subject = arguments.domain
    own, domain = await _own(principal, database), tree_path(arguments.domain)
    slots = [each.slot for each in own if each.slot.domain == domain and arguments.scheme in (None, each.slot.scheme)]
    if len(slots) > 1:
        raise unknown_scheme([slot.scheme for slot in slots])
    if not slots:
        raise not_found()
    await feed.write(accounts.remove, slots[0].id)
    return Done(True)


async def _own(principal: Principal, database: Database) -> list[Account]:
    stored, narrowing = await database.read(accounts.of_owner, principal.owner), principal.narrowing
    within = [each for each in stored if not narrowing or narrowing.reaches(each.slot.path)]
    return sorted(within, key=lambda each: (each.slot.domain, each.slot.scheme))
