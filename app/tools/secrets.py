"""`system/secret`: upstream credentials, which can be written but never read."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta
from sqlalchemy import Connection

from app.catalog.catalog import Catalog
from app.catalog.secret_uses import Use, uses_by_secret
from app.core.errors import not_found
from app.core.expectations import not_as_expected
from app.core.secret_values import SecretName, SecretValue, as_text
from app.core.upstream_settings import DEFAULT_BINDING, UpstreamSettings
from app.core.wire import Done, Input, Output
from app.state.change_feed import ChangeFeed
from app.state.vault import Vault
from app.storage import changes, contents, secrets, specs
from app.storage.audit import Record
from app.storage.database import Database
from app.tools.builtin import Module
from app.tools.paging import Options, page
from app.upstream.auth.checks import check_replacement
from ingest.model import Outline, Problem

secret = Module("system/secret", "Upstream credentials, stored encrypted and never shown.")


class OneSecret(Input):
    name: SecretName


class NewSecret(OneSecret):
    value: Annotated[SecretValue, Meta(description="A token, or an object such as {username, password}.")]


class Deletion(OneSecret):
    if_unused: Annotated[bool, Meta(description="Refuse if a spec uses it.")] = False


class SecretItem(Output):
    name: str
    updated_at: datetime
    used_by: list[Use]


class SecretPage(Output):
    items: list[SecretItem]
    cursor: str | None = None


class Deleted(Done):
    warnings: list[Problem] | None = None


@secret.tool("set", action="admin", effect="write")
async def set_secret(arguments: NewSecret, vault: Vault, catalog: Catalog, database: Database, record: Record) -> Done:
    """Store or replace a secret. A spec's `auth` setting binds it to a security scheme."""
    record.subject = arguments.name
    value = as_text(arguments.value)
    for user in list(catalog.collections.values()):
        if arguments.name in user.settings.secret_names():
            facts = await database.read(contents.facts, user.id)
            check_replacement(arguments.name, value, user.domain, user.settings, facts.outline)
        if user.origin and (binding := user.origin.credential) and binding.secret == arguments.name:
            download = UpstreamSettings(auth={DEFAULT_BINDING: binding})
            check_replacement(arguments.name, value, user.domain, download, Outline("", ""))
    await vault.set(arguments.name, value)
    return Done(True)


@secret.tool("list", action="admin")
async def list_secrets(arguments: Options, database: Database, catalog: Catalog) -> SecretPage:
    """List the secrets' names, and what uses each."""
    uses = uses_by_secret(catalog.specs.values())
    stored = sorted(await database.read(secrets.every), key=lambda secret: secret.name)
    items = [SecretItem(secret.name, secret.updated_at, uses.get(secret.name, [])) for secret in stored]
    return SecretPage(*page(items, arguments.limit, arguments.cursor))


@secret.tool("delete", action="admin", effect="destructive")
async def delete_secret(arguments: Deletion, feed: ChangeFeed, record: Record) -> Deleted:
    """Delete a secret. Calls that need it fail until it is set again."""
    record.subject = arguments.name
    domains = dict.fromkeys(use.domain for use in await feed.write(_remove, arguments))
    return Deleted(True, [_still_bound(arguments.name, domain) for domain in domains] or None)


def _remove(connection: Connection, deletion: Deletion) -> list[Use]:
    changes.begin(connection)
    uses = uses_by_secret(specs.load(connection).values()).get(deletion.name, [])
    if uses and deletion.if_unused:
        raise not_as_expected(f"The spec `{uses[0].domain}` uses `{deletion.name}`", usedBy=uses)
    if not secrets.remove(connection, deletion.name):
        raise not_found()
    return uses


def _still_bound(name: str, domain: str) -> Problem:
    message = f"The spec `{domain}` still uses `{name}`. Calls that need it fail until it is stored again or unbound."
    return Problem("warning", "", message, "secret_still_bound", {"secret": name, "domain": domain})
