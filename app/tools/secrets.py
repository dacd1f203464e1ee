"""`system/secret`: upstream credentials, which can be written but never read."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta
from sqlalchemy import Connection

from app.catalog.catalog import Catalog
from app.catalog.secret_uses import Use, uses_by_secret
from app.core.errors import not_found
from app.core.secret_values import SecretName, SecretValue, as_text
from app.core.upstream_settings import DEFAULT_BINDING, UpstreamSettings
from app.core.wire import Done, Input, Output
from app.runtime.registry.plugins import Plugins
from app.runtime.registry.registry import Registry
from app.runtime.registry.secret_users import SecretUsers
from app.state.change_feed import ChangeFeed
from app.state.vault import Vault
from app.storage import changes, contents, secrets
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
    if_unused: Annotated[bool, Meta(description="Refuse if anything uses it.")] = False


class SecretItem(Output):
    name: str
    updated_at: datetime
    used_by: list[Use]
    used_by_mounts: list[str] = []
    used_by_plugins: list[str] = []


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
async def list_secrets(
    arguments: Options, database: Database, catalog: Catalog, registry: Registry, plugins: Plugins
) -> SecretPage:
    """List the secrets' names, and what uses each."""
    uses = uses_by_secret(catalog.specs.values())
    stored = sorted(await database.read(secrets.every), key=lambda secret: secret.name)
    # One with a colon is the service's own, such as a plugin's token.
    items = [
        SecretItem(
            each.name,
            each.updated_at,
            uses.get(each.name, []),
            registry.users_of(each.name),
            plugins.users_of(each.name),
        )
        for each in stored
        if ":" not in each.name
    ]
    return SecretPage(*page(items, arguments.limit, arguments.cursor))


@secret.tool("delete", action="admin", effect="destructive")
async def delete_secret(arguments: Deletion, feed: ChangeFeed, registry: Registry, record: Record) -> Deleted:
    """Delete a secret. Calls that need it fail until it is set again."""
    record.subject = arguments.name

    def remove(connection: Connection) -> Deleted:
        changes.begin(connection)
        users = SecretUsers(connection, registry, arguments.name)
        if arguments.if_unused:
            users.refuse_any()
        if not secrets.remove(connection, arguments.name):
            raise not_found()
        return Deleted(True, [_still_bound(arguments.name, *user) for user in users.named] or None)

    return await feed.write(remove)


def _still_bound(name: str, kind: str, user: str) -> Problem:
    message = f"The {kind} `{user}` still uses `{name}`. Calls that need it fail until it is stored again or unbound."
    return Problem(
        "warning", "", message, "secret_still_bound", {"secret": name, "domain" if kind == "spec" else kind: user}
    )
