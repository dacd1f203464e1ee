"""`system/secret`: upstream credentials, which can be written but never read."""

import json
from datetime import datetime
from typing import Annotated

from msgspec import Meta

from app.core.errors import not_found
from app.core.wire import NO_COLON, Done, Input, Output
from app.runtime.context import Visit
from app.storage import secrets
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
async def set_secret(visit: Visit, arguments: NewSecret) -> Done:
    """Store or replace a secret. A spec's `auth` setting binds it to a security scheme."""
    visit.note_subject(arguments.name)
    value = arguments.value
    await visit.service.vault.set(arguments.name, value if isinstance(value, str) else json.dumps(value))
    return Done(True)


@secret.tool("list", action="admin")
async def list_secrets(visit: Visit, arguments: Options) -> SecretPage:
    """List the secrets' names."""
    stored = sorted(await visit.service.database.read(secrets.every), key=lambda secret: secret.name)
    items = [SecretItem(secret.name, secret.updated_at) for secret in stored]
    return SecretPage(*page(items, arguments.limit, arguments.cursor))


@secret.tool("delete", action="admin", effect="destructive")
async def delete_secret(visit: Visit, arguments: OneSecret) -> Done:
    """Delete a secret. Calls that need it fail until it is set again."""
    visit.note_subject(arguments.name)
    if not await visit.service.follower.write(secrets.remove, arguments.name):
        raise not_found()
    return Done(True)
