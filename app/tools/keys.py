"""`system/sk`: the keys that callers use."""

from datetime import datetime
from typing import Annotated, Any
from uuid import uuid4

from msgspec import UNSET, Meta, UnsetType
from msgspec.structs import asdict, replace

from app.core.access import ADMIN_KEY_ID, APIS, Expiry, KeyRecord, RateLimit, Scope, Scopes, digest, in_utc, new_secret
from app.core.errors import BridgeError, not_found
from app.core.expectations import check_values
from app.core.wire import ONE_LINE, Done, Input, Output, Text, check_names, now
from app.state import rate_limits
from app.state.change_feed import ChangeFeed
from app.storage import keys
from app.storage.audit import Record
from app.storage.database import Database
from app.tools.builtin import Module
from app.tools.paging import Options, page

Owner = Annotated[str, Meta(pattern=ONE_LINE, min_length=1, max_length=200, description="Such as `agent:billing`.")]

sk = Module("system/sk", "Keys and their scopes.")


class NewKey(Input):
    owner: Owner
    scopes: Scopes
    description: Text | None = None
    expires_at: Expiry | None = None
    register_paths: list[Text] | None = None
    rate_limit: RateLimit | None = None

    def __post_init__(self) -> None:
        _refuse_blank(self.owner)
        if self.expires_at:
            self.expires_at = in_utc(self.expires_at)


class KeyPatch(Input):
    owner: Owner | UnsetType = UNSET
    scopes: Scopes | UnsetType = UNSET
    description: Text | UnsetType | None = UNSET
    expires_at: Expiry | UnsetType | None = UNSET
    register_paths: list[Text] | UnsetType | None = UNSET
    rate_limit: RateLimit | UnsetType | None = UNSET
    disabled: bool | UnsetType = UNSET

    def __post_init__(self) -> None:
        if self.owner is not UNSET:
            _refuse_blank(self.owner)
        if isinstance(self.expires_at, datetime):
            self.expires_at = in_utc(self.expires_at)


class OneKey(Input):
    id: Text


class KeyUpdate(OneKey):
    patch: KeyPatch
    expect: Annotated[dict[str, Any], Meta(description="Refuse unless these fields are as `get` gave them.")] = {}


class KeyQuery(Options):
    spec: Annotated[Text, Meta(description="A domain: only the keys with an allow scope that names it.")] | None = None


class IssuedKey(Output):
    key: KeyRecord
    secret: str


class KeyPage(Output):
    items: list[KeyRecord]
    cursor: str | None = None


@sk.tool("write", action="admin", effect="write")
async def write_key(arguments: NewKey, feed: ChangeFeed, record: Record) -> IssuedKey:
    """Create a key. Its secret is shown this once."""
    if arguments.rate_limit is not None:
        rate_limits.parse(arguments.rate_limit)
    key, secret = KeyRecord(id=f"sk_{uuid4().hex[:16]}", created_at=now(), **asdict(arguments)), new_secret()
    await feed.write(keys.put, key, digest(secret))
    record.subject = key.id
    return IssuedKey(key, secret)


@sk.tool("list", action="admin")
async def list_keys(arguments: KeyQuery, database: Database) -> KeyPage:
    """List the keys, oldest first."""
    records = sorted(await database.read(keys.every), key=lambda key: (key.created_at, key.id))
    if arguments.spec:
        records = [key for key in records if any(_names(scope, arguments.spec.lower()) for scope in key.scopes)]
    return KeyPage(*page(records, arguments.limit, arguments.cursor))


@sk.tool("get", action="admin")
async def get_key(arguments: OneKey, database: Database) -> KeyRecord:
    """Show a key, without its secret."""
    record = await database.read(keys.by_id, arguments.id)
    if record is None:
        raise not_found()
    return record


@sk.tool("update", action="admin", effect="write")
async def update_key(arguments: KeyUpdate, feed: ChangeFeed, record: Record) -> KeyRecord:
    """Change a key, or disable it. A null removes an optional field."""
    record.subject = arguments.id
    _refuse_admin_key(arguments.id)
    if isinstance(arguments.patch.rate_limit, str):
        rate_limits.parse(arguments.patch.rate_limit)
    given = {name: value for name, value in asdict(arguments.patch).items() if value is not UNSET}
    check_names(arguments.expect, KeyRecord)

    def changed(key: KeyRecord) -> KeyRecord:
        check_values(key, arguments.expect)
        return replace(key, **given)

    return await feed.write(keys.change, arguments.id, changed)


@sk.tool("rotate", action="admin", effect="destructive")
async def rotate_key(arguments: OneKey, feed: ChangeFeed, record: Record) -> IssuedKey:
    """Give a key a new secret, shown this once. The old one stops working, as do clients that connected with it."""
    record.subject = arguments.id
    _refuse_admin_key(arguments.id)
    secret = new_secret()
    return IssuedKey(await feed.write(keys.rotate, arguments.id, digest(secret)), secret)


@sk.tool("delete", action="admin", effect="destructive")
async def delete_key(arguments: OneKey, feed: ChangeFeed, record: Record) -> Done:
    """Revoke a key for good."""
    record.subject = arguments.id
    _refuse_admin_key(arguments.id)
    await feed.write(keys.remove, arguments.id)
    return Done(True)


def _names(scope: Scope, domain: str) -> bool:
    return scope.effect in (None, "allow") and scope.segments[:2] in ((APIS, domain), ("*", domain), ("**", domain))


def _refuse_blank(owner: str) -> None:
    if not owner.strip():
        raise ValueError("`owner` is blank. Name who holds the key")


def _refuse_admin_key(key_id: str) -> None:
    if key_id == ADMIN_KEY_ID:
        message = "The admin key cannot be changed here. To revoke it, restart with another SPECBRIDGE_ADMIN_KEY."
        raise BridgeError("conflict", message)
