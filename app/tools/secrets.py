"""`system/secret`: upstream credentials, which can be written but never read."""

import json
from datetime import datetime
from typing import Annotated

from msgspec import Meta

from app.catalog.catalog import Catalog
from app.core.errors import not_found
from app.core.wire import NO_COLON, Done, Input, Output
from app.state.change_feed import ChangeFeed
from app.state.vault import Vault
from app.storage import contents, secrets
from app.storage.audit import Record
from app.storage.database import Database
from app.storage.specs import Collection
from app.tools.builtin import Module
from app.tools.paging import Options, page
from app.upstream.auth.checks import check_replacement
from ingest.model import Problem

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


class Deleted(Done):
    warnings: list[Problem] | None = None


@secret.tool("set", action="admin", effect="write")
async def set_secret(arguments: NewSecret, vault: Vault, catalog: Catalog, database: Database, record: Record) -> Done:
    """Store or replace a secret. A spec's `auth` setting binds it to a security scheme."""
    record.subject = arguments.name
    value = arguments.value if isinstance(arguments.value, str) else json.dumps(arguments.value)
    for user in _users(catalog, arguments.name):
        facts = await database.read(contents.facts, user.id)
        check_replacement(arguments.name, value, user.domain, user.settings, facts.outline)
    await vault.set(arguments.name, value)
    return Done(True)


@secret.tool("list", action="admin")
async def list_secrets(arguments: Options, database: Database) -> SecretPage:
    """List the secrets' names."""
    stored = sorted(await database.read(secrets.every), key=lambda secret: secret.name)
    items = [SecretItem(secret.name, secret.updated_at) for secret in stored]
    return SecretPage(*page(items, arguments.limit, arguments.cursor))


@secret.tool("delete", action="admin", effect="destructive")
async def delete_secret(arguments: OneSecret, feed: ChangeFeed, catalog: Catalog, record: Record) -> Deleted:
    """Delete a secret. Calls that need it fail until it is set again."""
    record.subject = arguments.name
    if not await feed.write(secrets.remove, arguments.name):
        raise not_found()
    domains = sorted({user.domain for user in _users(catalog, arguments.name)})
    return Deleted(True, [_still_bound(arguments.name, domain) for domain in domains] or None)


def _users(catalog: Catalog, name: str) -> list[Collection]:
    return [each for each in catalog.collections.values() if name in each.settings.secret_names()]


def _still_bound(name: str, domain: str) -> Problem:
    message = f"The spec `{domain}` still uses `{name}`. Calls that need it fail until it is stored again or unbound."
    return Problem("warning", "", message, "secret_still_bound", {"secret": name, "domain": domain})
