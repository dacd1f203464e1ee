"""Callers' own credentials for APIs, which arrive here already encrypted, and the links that connect them."""

from collections.abc import Callable
from datetime import datetime
from secrets import token_urlsafe

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from app.core.access import APIS, digest
from app.core.mount_records import ACCOUNT_SCHEME
from app.core.wire import now
from app.storage import changes
from app.storage.tables import account_links, accounts


class Slot(Struct, frozen=True):
    """Whose account it is, and for which binding."""

    owner: str
    domain: str
    scheme: str

    @property
    def id(self) -> str:
        return digest(f"{self.owner}\0{self.domain}\0{self.scheme}")[:32]

    @property
    def path(self) -> str:
        """Where in the tree it is used."""
        return self.domain if self.scheme == ACCOUNT_SCHEME else f"{APIS}/{self.domain}"


class Account(Struct):
    slot: Slot
    origins: list[str]
    """Where the binding sent credentials when it was connected. It goes nowhere else."""
    ciphertext: str
    connected_at: datetime


class Link(Struct):
    id: str
    slot: Slot
    expires_at: datetime


def by_ids(connection: Connection, account_ids: list[str]) -> list[Account]:
    return _accounts(connection, accounts.c.id.in_(account_ids))


def of_owner(connection: Connection, owner: str) -> list[Account]:
    return _accounts(connection, accounts.c.owner == owner)


def put(connection: Connection, slot: Slot, origins: list[str], ciphertext: str) -> None:
    """Also uses up the links that were made for it."""
    remove(connection, slot.id)
    connection.execute(delete(account_links).where(account_links.c.account_id == slot.id))
    row = msgspec.structs.asdict(slot) | {"origins": origins, "ciphertext": ciphertext, "connected_at": now()}
    connection.execute(insert(accounts).values(id=slot.id, **row))


def replace(connection: Connection, account_id: str, ciphertext: str, is_expected: Callable[[str], bool]) -> bool:
    """Stores a value only over the one that the caller expects, which it tells by its ciphertext."""
    changes.begin(connection)
    stored = connection.scalar(select(accounts.c.ciphertext).where(accounts.c.id == account_id))
    if stored is None or not is_expected(stored):
        return False
    connection.execute(update(accounts).where(accounts.c.id == account_id).values(ciphertext=ciphertext))
    changes.mark(connection, "account", account_id)
    return True


def remove(connection: Connection, account_id: str) -> None:
    changes.begin(connection)
    changes.mark(connection, "account", account_id)
    connection.execute(delete(accounts).where(accounts.c.id == account_id))


def remove_all_of(connection: Connection, owner: str) -> None:
    """Also ends the flows that would connect one."""
    for account in of_owner(connection, owner):
        remove(connection, account.slot.id)
    connection.execute(delete(account_links).where(account_links.c.record["owner"].as_string() == owner))


def remove_all_with(connection: Connection, domain: str, scheme: str) -> None:
    """Also ends the flows that would connect one."""
    for account in _accounts(connection, (accounts.c.domain == domain) & (accounts.c.scheme == scheme)):
        remove(connection, account.slot.id)
    slot = account_links.c.record
    connection.execute(
        delete(account_links).where(slot["domain"].as_string() == domain, slot["scheme"].as_string() == scheme)
    )


def link_for(connection: Connection, slot: Slot, after: datetime) -> Link | None:
    """Finds a link that will still work at that time."""
    return _link(connection, (account_links.c.account_id == slot.id) & (account_links.c.expires_at > after))


def add_link(connection: Connection, slot: Slot, expires_at: datetime) -> Link:
    link = Link(token_urlsafe(12), slot, expires_at)
    connection.execute(insert(account_links).values(id=link.id, account_id=slot.id, record=slot, expires_at=expires_at))
    return link


def find_link(connection: Connection, link_id: str) -> Link | None:
    return _link(connection, account_links.c.id == link_id)


def start_link(connection: Connection, link_id: str, state: str) -> None:
    connection.execute(update(account_links).where(account_links.c.id == link_id).values(state=state))


def finish_link(connection: Connection, state: str) -> Link | None:
    """Gives the link whose flow has that state, once."""
    is_it = account_links.c.state == state
    link = _link(connection, is_it)
    return link if connection.execute(update(account_links).where(is_it).values(state=None)).rowcount else None


def remove_expired(connection: Connection) -> None:
    connection.execute(delete(account_links).where(account_links.c.expires_at <= now()))


def _accounts(connection: Connection, wanted: ColumnElement[bool]) -> list[Account]:
    rows = connection.execute(select(accounts).where(wanted))
    return [Account(Slot(r.owner, r.domain, r.scheme), r.origins, r.ciphertext, r.connected_at) for r in rows]


def _link(connection: Connection, wanted: ColumnElement[bool]) -> Link | None:
    row = connection.execute(select(account_links).where(wanted, account_links.c.expires_at > now())).first()
    return Link(row.id, msgspec.convert(row.record, Slot), row.expires_at) if row else None
