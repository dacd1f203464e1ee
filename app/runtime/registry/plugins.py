"""The registered plugins. A plugin is a server with exports, each of which can be mounted any number of times."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict

from app.core.access import new_secret
from app.core.errors import BridgeError, invalid
from app.core.mount_records import OWN_STORES
from app.core.upstream_settings import UpstreamSettings
from app.core.wire import decoded
from app.state.change_feed import ChangeFeed
from app.state.mirror import Mirror
from app.state.vault import Vault
from app.storage import mounts, plugins
from app.storage.database import Database
from app.storage.plugins import Manifest, Plugin
from app.upstream.client import Upstreams
from app.upstream.messages import Reply, Request
from app.upstream.net.addresses import origins_of, url_below, web_url
from app.upstream.routing import Route, check_settings
from ingest.common import media

MESSAGE_BYTES = 1024 * 1024
PROFILES = {"tool": "tools/v1", "context": "context/v1"}


class ExportAuth(Struct):
    kind: Literal["none", "single"]
    required: bool = False


class ConfigField(Struct):
    key: str = ""
    required: bool = False


class Export(Struct, rename="camel"):
    id: Annotated[str, Meta(min_length=1, max_length=200)]
    profile: Literal["tools/v1", "context/v1"]
    methods: list[str] | None = None
    capabilities: list[str] = []
    mount_config_fields: list[ConfigField] = []
    auth: ExportAuth | None = None
    credential_fields: list[Any] = []
    oauth: Any = None

    @property
    def needs_credential(self) -> bool:
        return bool((self.auth and self.auth.required) or self.credential_fields or self.oauth)


class _Described(Struct, rename="camel"):
    protocol_version: Literal["plugin/v2"]
    exports: Annotated[list[dict[str, Any]], Meta(min_length=1, max_length=200)]


def exports_of(plugin: Plugin) -> list[Export]:
    return msgspec.convert(plugin.exports, list[Export])


class Plugins(Mirror[Plugin]):
    def __init__(self, database: Database, feed: ChangeFeed, vault: Vault, upstreams: Upstreams) -> None:
        super().__init__(database, feed, "plugins", plugins.every)
        self._feed = feed
        self._vault = vault
        self._upstreams = upstreams

    async def write(self, manifest: Manifest, before: Plugin | None = None) -> tuple[Plugin, str | None]:
        """Stores a plugin, and gives its new token if it has one. `before` is the one that is being patched."""
        if manifest.id in OWN_STORES and not before:
            message = f"To a mount, `{manifest.id}` is one of the service's own stores. Give the plugin another `id`."
            raise invalid(message, "bad_setting", field="id")
        try:
            check_settings(UpstreamSettings(base_url=manifest.endpoint))
        except BridgeError as error:
            raise invalid(str(error).replace("`baseUrl`", "`endpoint`"), "bad_setting", field="endpoint") from None
        # One that is down can still be turned off, or given another secret.
        is_same_server = before and (before.endpoint, before.health_path) == (manifest.endpoint, manifest.health_path)
        plugin = Plugin(
            **asdict(manifest), exports=before.exports if before and is_same_server else await self._probe(manifest)
        )
        needs_token = manifest.auth.kind == "platform-token" and not (before and before.auth == manifest.auth)
        token = new_secret().replace("tbk_", "tbp_", 1) if needs_token else None
        await self._feed.write(plugins.put, plugin, token and self._vault.cipher.encrypt(token))
        return plugin, token

    def users_of(self, secret: str) -> list[str]:
        return [plugin.id for plugin in self.rows.values() if plugin.auth.secret_ref == secret]

    async def is_sent_secrets(self, plugin_id: str) -> bool:
        stored = await self._database.read(mounts.load)
        configs = [each.mount.config or {} for each in stored.values()]
        return any(config.get("provider") == plugin_id and config.get("authRef") for config in configs)

    async def fault_of(self, manifest: Manifest) -> str | None:
        """Says why a plugin is not healthy, if it is not."""
        try:
            reply = await self._get(manifest, manifest.health_path)
        except BridgeError as error:
            return str(error)
        said = decoded(reply.json, dict[str, Any], MESSAGE_BYTES) or {}
        if reply.status == 200 and said.get("healthy") is True:
            return None
        return f'{manifest.health_path} answered {reply.status}, and not {{"healthy": true}}.'

    async def _probe(self, manifest: Manifest) -> list[dict[str, Any]]:
        if fault := await self.fault_of(manifest):
            raise BridgeError(
                "unavailable", f"The plugin is not healthy. {fault}", reason="plugin_unhealthy", retryable=True
            )
        reply = await self._get(manifest, "/~describe")
        try:
            described = msgspec.convert(decoded(reply.json, object, MESSAGE_BYTES), _Described)
            names = [each.id for each in msgspec.convert(described.exports, list[Export])]
        except msgspec.ValidationError as error:
            fault = f"{str(error)[:300]}." if reply.status == 200 else f"It answered {reply.status}."
            raise invalid(f"The plugin's ~describe is not that of plugin/v2. {fault}", "bad_plugin") from None
        if len(set(names)) < len(names) or b"\\u0000" in reply.json:
            raise invalid("The plugin's ~describe names an export twice, or holds a NUL character.", "bad_plugin")
        return described.exports

    async def _get(self, manifest: Manifest, path: str) -> Reply:
        route = Route(base_url=None, trusted=frozenset(origins_of(manifest.endpoint)))
        request = Request("GET", url_below(str(web_url(manifest.endpoint)), path), {"Accept": media.JSON})
        return await self._upstreams.send(request, route, "plugins")
