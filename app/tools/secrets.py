"""`system/secret`: upstream credentials, which can be written but never read."""

import json
from datetime import datetime
from typing import Annotated

from msgspec import Meta

from app.core.errors import not_found
from app.core.wire import NO_COLON, Done, Input, Output
from app.state.change_feed import ChangeFeed
from app.state.vault import Vault
from app.storage import secrets
from app.storage.audit import Record
from app.storage.database import Database
from app.tools.builtin import Module
from app.tools.paging import Options, page

Name = Annotated[str, Meta(pattern=NO_COLON, min_length=1, max_length=200)]
Token = Annotated[str, Meta(min_length=1, max_length=100_000)]
Fields = Annotated[dict[str, Annotated[str, Meta(max_length=100_000)]], Meta(min_length=1, max_length=20)]

secret = Module("system/secret", "Upstream credentials, stored encrypted and never shown.")


class OneSecret(Input):
    name: Name


class NewSecret(OneSecret):
    value: Annotated[Token | Fields, Meta(description="A token, or an object such as {username, password}.")]


class SecretItem(Output):
    name: str
    updated_at: datetime


class SecretPage(Output):
    items: list[SecretItem]
    cursor: str | None = None


@secret.tool("set", action="admin", effect="write")
async def set_secret(arguments: NewSecret, vault: Vault, record: Record) -> Done:
    """Store or replace a secret. A spec's `auth` setting binds it to a security scheme."""
    record.subject = arguments.name
    value = arguments.value
    await vault.set(arguments.name, value if isinstance(value, str) else json.dumps(value))
    return Done(True)


@secret.tool("list", action="admin")
async def list_secrets(arguments: Options, database: Database) -> SecretPage:
    """List the secrets' names."""
    stored = sorted(await database.read(secrets.every), key=lambda secret: secret.name)
    items = [SecretItem(secret.name, secret.updated_at) for secret in stored]
    return SecretPage(*page(items, arguments.limit, arguments.cursor))


@secret.tool("delete", action="admin", effect="destructive")
async def delete_secret(arguments: OneSecret, feed: ChangeFeed, record: Record) -> Done:
    """Delete a secret. Calls that need it fail until it is set again."""
    record.subject = arguments.name
    if not await feed.write(secrets.remove, arguments.name):
        raise not_found()
    return Done(True)
