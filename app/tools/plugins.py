"""`system/plugin`: servers whose exports can be mounted."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from app.core.errors import invalid, not_found
from app.core.principal import Principal
from app.core.wire import Done, Input, Output, convert, now
from app.runtime.registry import rights
from app.runtime.registry.plugins import Plugins
from app.state.change_feed import ChangeFeed
from app.storage import plugins
from app.storage.audit import Record
from app.storage.plugins import Manifest, Plugin, PluginId
from app.tools.builtin import Module
from app.tools.paging import Options, page

plugin_module = Module("system/plugin", "Plugins, whose exports are mounted as `tool` and `context` nodes.")


class OnePlugin(Input):
    id: PluginId


class PluginUpdate(OnePlugin):
    patch: Annotated[dict[str, Any], Meta(description="Any fields of `write` but `id`.")]


class WrittenPlugin(Plugin, kw_only=True):
    plugin_token: str | None = None


class PluginPage(Output):
    items: list[Plugin]
    cursor: str | None = None


class PluginHealth(Output):
    id: str
    healthy: bool
    checked_at: datetime
    message: str | None = None


@plugin_module.tool("write", action="admin", effect="write")
async def write_plugin(arguments: Manifest, known: Plugins, principal: Principal, record: Record) -> WrittenPlugin:
    """Register a plugin, which must be up. Its `pluginToken` is shown only now."""
    record.subject = arguments.id
    return await _written(known, principal, arguments, None)


@plugin_module.tool("get", action="admin")
async def get_plugin(arguments: OnePlugin, known: Plugins) -> Plugin:
    """Show a plugin and its exports."""
    return _find(known, arguments)


@plugin_module.tool("list", action="admin")
async def list_plugins(arguments: Options, known: Plugins) -> PluginPage:
    """List the plugins."""
    return PluginPage(*page(list(known.rows.values()), arguments.limit, arguments.cursor))


@plugin_module.tool("update", action="admin", effect="write")
async def update_plugin(arguments: PluginUpdate, known: Plugins, principal: Principal, record: Record) -> WrittenPlugin:
    """Change some fields of a plugin, such as `enabled`. It keeps its token."""
    record.subject, before = arguments.id, _find(known, arguments)
    if arguments.patch.get("id", before.id) != before.id:
        raise invalid("A plugin's `id` cannot be changed.")
    fields = {name: value for name, value in msgspec.to_builtins(before).items() if name != "exports"}
    return await _written(known, principal, convert(fields | arguments.patch, Manifest), before)


@plugin_module.tool("health", action="admin")
async def check_health(arguments: OnePlugin, known: Plugins) -> PluginHealth:
    """Ask a plugin whether it is healthy."""
    fault = await known.fault_of(_find(known, arguments))
    return PluginHealth(arguments.id, fault is None, now(), fault)


@plugin_module.tool("delete", action="admin", effect="destructive")
async def delete_plugin(arguments: OnePlugin, feed: ChangeFeed, record: Record) -> Done:
    """Delete a plugin. Its mounts stay, and fail until it is registered again."""
    record.subject = arguments.id
    if not await feed.write(plugins.remove, arguments.id):
        raise not_found()
    return Done(True)


def _find(known: Plugins, named: OnePlugin) -> Plugin:
    if named.id not in known.rows:
        raise not_found()
    return known.rows[named.id]


async def _written(known: Plugins, principal: Principal, manifest: Manifest, before: Plugin | None) -> WrittenPlugin:
    present = known.rows.get(manifest.id)
    is_same_way = present and (present.endpoint, present.auth) == (manifest.endpoint, manifest.auth)
    # Moving a plugin also moves the secrets that its mounts send it.
    if not is_same_way and (manifest.auth.secret_ref or await known.is_sent_secrets(manifest.id)):
        rights.check_may_use_secrets(principal)
    plugin, token = await known.write(manifest, before)
    return WrittenPlugin(**msgspec.structs.asdict(plugin), plugin_token=token)
