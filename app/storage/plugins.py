"""The registered plugins, and what each said that it exports."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from sqlalchemy import Connection, delete, insert, select, update

from app.core.secret_values import SecretName
from app.core.wire import END, TOOL_NAME, Input, Text, now
from app.storage import changes, secrets
from app.storage.tables import mounts, plugins

PluginId = Annotated[str, Meta(pattern=TOOL_NAME, max_length=128)]
HealthPath = Annotated[str, Meta(pattern=r"^/[\w./~-]*" + END, max_length=200, description="Such as `/healthz`.")]


class PluginAuth(Input):
    kind: Literal["platform-token", "bearer"]
    secret_ref: SecretName | None = None

    def __post_init__(self) -> None:
        if (self.kind == "bearer") != bool(self.secret_ref):
            raise ValueError("`bearer` needs `secretRef`, and `platform-token` takes none")


class Manifest(Input):
    id: PluginId
    protocol_version: Literal["plugin/v2"]
    endpoint: Text
    auth: PluginAuth
    health_path: HealthPath
    enabled: bool


class Plugin(Manifest, kw_only=True):
    exports: list[dict[str, Any]]

    @property
    def secret(self) -> str:
        """Names the secret that holds its Bearer token."""
        return self.auth.secret_ref or token_of(self.id)


def token_of(plugin_id: str) -> str:
    return f"plugin:{plugin_id}"


def every(connection: Connection) -> dict[str, Plugin]:
    found = msgspec.convert(connection.scalars(select(plugins.c.record)).all(), list[Plugin])
    return {plugin.id: plugin for plugin in sorted(found, key=lambda plugin: plugin.id)}


def put(connection: Connection, plugin: Plugin, token: str | None) -> None:
    """Stores a plugin and its encrypted `token`. Without one, a plugin that takes a platform token keeps its own."""
    changes.begin(connection)
    connection.execute(delete(plugins).where(plugins.c.id == plugin.id))
    connection.execute(insert(plugins).values(id=plugin.id, record=plugin))
    if token:
        secrets.put(connection, token_of(plugin.id), token)
    elif plugin.auth.secret_ref:
        secrets.remove(connection, token_of(plugin.id))
    _note_change(connection, plugin.id)


def remove(connection: Connection, plugin_id: str) -> bool:
    secrets.remove(connection, token_of(plugin_id))
    _note_change(connection, plugin_id)
    return connection.execute(delete(plugins).where(plugins.c.id == plugin_id)).rowcount == 1


def _note_change(connection: Connection, plugin_id: str) -> None:
    """Has the plugin's mounts listed again, since it may now export other tools."""
    changes.mark(connection, "plugins")
    its_mounts = mounts.c.record["config"]["provider"].as_string() == plugin_id
    connection.execute(update(mounts).where(its_mounts).values(due_at=now()))
