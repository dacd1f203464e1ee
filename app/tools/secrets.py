"""`system/secret`: upstream credentials, which can be written but never read."""

import json
from datetime import datetime
from typing import Annotated

from msgspec import Meta

from app.core.errors import not_found
from app.core.wire import NO_COLON, Done, Input, Output
from app.runtime.context import RequestContext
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
async def set_secret(context: RequestContext, arguments: NewSecret) -> Done:
    """Store or replace a secret. A spec's `auth` setting binds it to a security scheme."""
    context.note_subject(arguments.name)
    value = arguments.value
    await context.service.vault.set(arguments.name, value if isinstance(value, str) else json.dumps(value))
    return Done(True)


@secret.tool("list", action="admin")
async def list_secrets(context: RequestContext, arguments: Options) -> SecretPage:
    """List the secrets' names."""
    stored = sorted(await context.service.database.read(secrets.every), key=lambda secret: secret.name)
    items = [SecretItem(secret.name, secret.updated_at) for secret in stored]
    return SecretPage(*page(items, arguments.limit, arguments.cursor))


@secret.tool("delete", action="admin", effect="destructive")
async def delete_secret(context: RequestContext, arguments: OneSecret) -> Done:
    """Delete a secret. Calls that need it fail until it is set again."""
    context.note_subject(arguments.name)
    if not await context.service.feed.write(secrets.remove, arguments.name):
        raise not_found()
    return Done(True)
