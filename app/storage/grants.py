"""Grants, and their tokens by SHA-256."""

from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from app.core.people import Grant
from app.core.wire import now
from app.storage import approvals, changes, clients, files, replies
from app.storage.tables import grants, tokens

Kind = Literal["session", "code", "access", "refresh"]

MOST_OF_HOLDER = 200
# A client may still be using an earlier one while it refreshes.
ACCESS_TOKENS_KEPT = 5


class Token(Struct):
    digest: str
    grant_id: str
    kind: Kind
    expires_at: datetime
    turn: str | None = None
    terms: dict[str, Any] = {}
    """What the token endpoint checks an exchange against."""


class Listed(Struct):
    grant: Grant
    renewed_at: datetime
    expires_at: datetime


def add(connection: Connection, grant: Grant, first: Token) -> None:
    """Stores a grant for as long as its first token lasts. If its holder has too many, the one longest unused goes."""
    row = {"id": grant.id, "holder": grant.holder, "client_id": grant.client_id, "record": grant}
    theirs = select(grants.c.id).where(grants.c.holder == grant.holder).order_by(grants.c.renewed_at.desc())
    if surplus := connection.scalars(theirs.offset(MOST_OF_HOLDER - 1)).all():
        _remove(connection, grants.c.id.in_(surplus))
    connection.execute(insert(grants).values(**row, renewed_at=now(), expires_at=first.expires_at))
    connection.execute(insert(tokens).values(msgspec.structs.asdict(first)))


def by_token(connection: Connection, digest: str) -> tuple[Token, Grant] | None:
    query = select(*tokens.c[Token.__struct_fields__], grants.c.record).join_from(tokens, grants)
    row = connection.execute(query.where(tokens.c.digest == digest, tokens.c.expires_at > now())).first()
    return (Token(*row[:-1]), msgspec.convert(row.record, Grant)) if row else None


def exchange(connection: Connection, grant: Grant, digest: str, turn: str, access: Token, refresh: Token) -> bool:
    """Spends a code or a refresh token for new tokens. If it was spent before, the grant ends and this is False."""
    # Taken first, as a revocation takes it, so that the two cannot wait for each other.
    changes.begin(connection)
    spent = update(tokens).where(tokens.c.digest == digest, tokens.c.turn == turn).values(turn=None)
    if not connection.execute(spent).rowcount:
        remove(connection, grant.id)
        return False
    theirs = select(tokens.c.digest).where(tokens.c.grant_id == grant.id, tokens.c.kind == "access")
    older = connection.scalars(theirs.order_by(tokens.c.expires_at.desc()).offset(ACCESS_TOKENS_KEPT - 1)).all()
    connection.execute(delete(tokens).where(tokens.c.digest.in_([refresh.digest, *older])))
    connection.execute(insert(tokens), [msgspec.structs.asdict(token) for token in (access, refresh)])
    expiry = max(access.expires_at, refresh.expires_at)
    connection.execute(update(grants).where(grants.c.id == grant.id).values(renewed_at=now(), expires_at=expiry))
    clients.keep(connection, grant.client_id or "", expiry)
    return True


def holder_of(connection: Connection, grant_id: str) -> str | None:
    holder: str | None = connection.scalar(select(grants.c.holder).where(grants.c.id == grant_id))
    return holder


def of_clients(connection: Connection, holder: str | None) -> list[Listed]:
    """Lists one holder's grants to clients, or everyone's, newest first."""
    query = select(grants).where(grants.c.client_id.is_not(None), grants.c.expires_at > now())
    rows = connection.execute(query.where(grants.c.holder == holder) if holder else query)
    listed = [Listed(msgspec.convert(row.record, Grant), row.renewed_at, row.expires_at) for row in rows]
    return sorted(listed, key=lambda each: each.grant.created_at, reverse=True)


def remove(connection: Connection, grant_id: str) -> None:
    _remove(connection, grants.c.id == grant_id)


def remove_all_of(connection: Connection, holder: str) -> None:
    _remove(connection, grants.c.holder == holder)


def remove_belongings(connection: Connection, principal_id: str) -> None:
    """Ends what would outlive a key, a person or a grant: links to files and replies, and calls that wait."""
    files.expire_all_of(connection, principal_id)
    replies.remove_all_of(connection, principal_id)
    approvals.expire_all_of(connection, principal_id)


def remove_expired(connection: Connection) -> None:
    for table in (grants, tokens):
        connection.execute(delete(table).where(table.c.expires_at <= now()))


def _remove(connection: Connection, wanted: ColumnElement[bool]) -> None:
    changes.begin(connection)
    if removed := connection.scalars(delete(grants).where(wanted).returning(grants.c.id)).all():
        changes.mark(connection, "people")
    for grant_id in removed:
        remove_belongings(connection, grant_id)
