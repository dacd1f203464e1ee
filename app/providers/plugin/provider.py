"""Calls a plugin's export: its own tools, or the commands of a context."""

from base64 import urlsafe_b64encode
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from app.core.errors import STATUS, BridgeError, invalid, suggestion
from app.core.mount_records import ToolHead
from app.core.secret_values import SecretName
from app.core.upstream_settings import Binding, UpstreamSettings
from app.core.wire import Text
from app.providers.context import commands
from app.providers.context.expiry import Expiring, Ttl
from app.providers.declared.config import Config
from app.providers.declared.errors import read_only, relayed_error
from app.providers.declared.link import Link, route_of, settings_of
from app.providers.declared.provider import DeclaredProvider
from app.runtime.call import Call
from app.runtime.places import Node, Target
from app.runtime.registry.kind import Asker, bad_reply
from app.runtime.registry.plugins import MESSAGE_BYTES, PROFILES, Export, exports_of
from app.runtime.registry.reading import Declarations
from app.runtime.shaping import ToolFailure
from app.storage.plugins import Plugin
from app.upstream.auth.masking import is_credential_name
from app.upstream.auth.secrets import read_secret
from app.upstream.error_replies import failure, upstream_answer
from app.upstream.messages import Preview, Reply, Request
from app.upstream.net.addresses import origins_of
from ingest.common import media

CREDENTIAL_HEADER = "X-TB-Upstream-Auth"


class PluginConfig(Config, kw_only=True):
    provider: Text
    export: Text | None = None
    auth_ref: SecretName | None = None
    provider_config: dict[str, Any] | None = None


class ContextConfig(PluginConfig, kw_only=True):
    read_only: bool = False
    ttl: Ttl | None = None


class _Result(Struct, rename="camel"):
    content: Raw = Raw(b"null")
    is_error: bool | None = None


class PluginProvider(DeclaredProvider[PluginConfig]):
    """What its two profiles share."""

    shape = PluginConfig
    _made: tuple[Plugin, str | None, Export, Link] | None = None

    @property
    def url(self) -> str:
        return self._plugin().endpoint

    @property
    def origin(self) -> str | None:
        """None once the plugin has gone, when its tools are still described."""
        plugin = self._service.plugins.rows.get(self.config.provider)
        return origins_of(plugin.endpoint)[0] if plugin else None

    @property
    def secret_names(self) -> Sequence[str]:
        return [self.config.auth_ref] if self.config.auth_ref else []

    @property
    def settings(self) -> UpstreamSettings:
        return settings_of(self.url, self.config, Binding(type="bearer", secret=self._plugin().secret))

    def check(self) -> None:
        export = self._export(self._plugin())
        if self.config.network:
            raise invalid(
                "A plugin's mount takes no `network`, since the plugin's token would go through it.", "bad_config"
            )
        super().check()
        if export.needs_credential and not self.config.auth_ref:
            raise invalid(f"The export `{export.id}` needs a credential. Name its secret in `authRef`.", "bad_config")
        for field in export.mount_config_fields:
            if field.required and field.key not in (self.config.provider_config or {}):
                raise invalid(f"The export `{export.id}` needs `providerConfig.{field.key}`.", "bad_config")

    async def preview(self, call: Call, tool: Target, validated: bytes) -> Preview:
        _, link = self._way()
        return await link.preview(Request("POST", link.url, {"Content-Type": media.JSON}, validated), call)

    def _message(self, method: str, arguments: Any) -> bytes:
        self._way()
        if len(body := msgspec.json.encode({"tool": method, "arguments": arguments})) > MESSAGE_BYTES:
            raise invalid(
                f"A plugin takes at most {MESSAGE_BYTES} bytes. Nothing was sent.", "over_limit", limit=MESSAGE_BYTES
            )
        return body

    async def _ask(self, body: bytes, asker: Asker, *, only_reads: bool) -> bytes:
        """Asks once more, under the same id, if the plugin says that it may or if nothing can have been done."""
        export, link = self._way()
        headers = {"Accept": media.JSON, "Content-Type": media.JSON, "X-TB-Request-Id": str(uuid4())}
        headers["X-TB-Context"] = _encoded(msgspec.json.encode(self._context(asker, export)))

        async def ask() -> bytes:
            reply = await link.send(Request("POST", link.url, headers, body), asker, only_reads=only_reads)
            if reply.status >= 300:
                raise relayed_error(reply, self.path) or self._outage(reply)
            if len(reply.json) > MESSAGE_BYTES:
                raise bad_reply(self.path, f"answered with over {MESSAGE_BYTES} bytes, which a plugin may not")
            return reply.json

        try:
            return await ask()
        except BridgeError as error:
            if not error.body.retryable or error.body.reason == "upstream_timeout":
                raise
        return await ask()

    def _context(self, asker: Asker, export: Export) -> dict[str, Any]:
        principal = asker.principal
        context = {
            "keyId": principal.holder if principal else self.mount.registered_by,
            "owner": principal.owner if principal else "system:registry",
            "scopes": principal.plain_scopes() if principal else [],
            "traceId": asker.call.context.request_id if asker.call else uuid4().hex,
            "mountPath": self.path,
            "exportId": export.id,
            "mountConfig": self.config.provider_config,
            "registerPaths": principal.register_paths if principal else None,
        }
        return {name: value for name, value in context.items() if value is not None}

    def _outage(self, reply: Reply) -> BridgeError:
        """Words a refusal that is not in our form as an outage, since a plugin has no statuses of its own."""
        reply.advice = "An admin can register the plugin again, and give it its token."
        error = failure(reply, "POST")
        error.body.code, error.status = "unavailable", STATUS["unavailable"]
        return error

    def _plugin(self) -> Plugin:
        known = self._service.plugins.rows
        plugin, name = known.get(self.config.provider), self.config.provider[:100]
        if plugin is None:
            raise invalid(f"No plugin is named `{name}`. An admin registers one with system/plugin/write.", "no_plugin")
        if not plugin.enabled:
            raise invalid(f"The plugin `{name}` is turned off.", "plugin_disabled")
        return plugin

    def _export(self, plugin: Plugin) -> Export:
        exports, wanted = {each.id: each for each in exports_of(plugin)}, self.config.export
        export = exports.get(wanted or "") if wanted or len(exports) > 1 else next(iter(exports.values()))
        if export is None:
            message = f"`export` must be one of: {', '.join(exports)}.{suggestion(wanted or '', exports)}"
            raise invalid(message, "bad_config", field="export")
        if export.profile != PROFILES[self.mount.kind]:
            kind = next(kind for kind, profile in PROFILES.items() if profile == export.profile)
            raise invalid(f"The export `{export.id}` is {export.profile}, so it is mounted as `{kind}`.", "bad_config")
        return export

    def _way(self) -> tuple[Export, Link]:
        """Gives the export and the link, which are made again when the plugin or the mount's secret has changed."""
        plugin, name = self._plugin(), self.config.auth_ref
        secret = read_secret(self._service.vault.get, name) if name else None
        value = secret.value if secret else None
        if self._made is None or self._made[0] is not plugin or self._made[1] != value:
            # An admin named its endpoint, whoever mounted it.
            route = route_of(self.settings, is_trusted=True)
            if secret:
                headers = {CREDENTIAL_HEADER: _encoded(secret.value.encode())}
                route = replace(route, headers=headers, hidden=(secret.value, *_secret_parts(secret.parts)))
            self._made = plugin, value, self._export(plugin), Link(self._service, self.mount, plugin.endpoint, route)
        return self._made[2:]


class ToolsExport(PluginProvider):
    async def declarations(self, asker: Asker) -> Declarations:
        return Declarations([await self._ask(self._message("list", {}), asker, only_reads=True)])

    async def validate(self, call: Call, tool: Target, arguments: dict[str, Any]) -> bytes:
        whole = await self._tool(tool)
        checked = await self._checked(call, whole, arguments)
        return self._message("call", {"name": whole.detail.given_name, "args": Raw(checked)})

    async def call(self, call: Call, tool: Target, validated: bytes) -> Reply:
        content = await self._ask(validated, Asker.of(call), only_reads=tool.effect == "read")
        try:
            result = msgspec.json.decode(content, type=_Result)
        except msgspec.MsgspecError:
            raise bad_reply(self.path, "ran the tool, but its answer is not {content}") from None
        reply = Reply(200, {}, bytes(result.content))
        if result.is_error:
            said = upstream_answer(reply).body
            raise ToolFailure(reply, said if isinstance(said, str) else reply.json[:2000].decode(errors="ignore"))
        return reply


class ContextExport(Expiring[PluginConfig], PluginProvider):
    shape = ContextConfig

    @property
    def capabilities(self) -> Sequence[str]:
        return commands.capabilities_of(self._commands())

    async def declarations(self, asker: Asker) -> Declarations:
        tools = [commands.COMMANDS[name].declaration(name, f"/{self.path}") for name in self._commands()]
        return Declarations([msgspec.json.encode(tools)])

    async def validate(self, call: Call, tool: Target, arguments: dict[str, Any]) -> bytes:
        if tool.effect != "read" and isinstance(self.config, ContextConfig) and self.config.read_only:
            raise read_only(self.path)
        commands.check_entry_path(arguments)
        checked = await self._checked(call, await self._tool(tool), arguments)
        return self._message(tool.original_name, Raw(checked))

    async def call(self, call: Call, tool: Target, validated: bytes) -> Reply:
        content = await self._ask(validated, Asker.of(call), only_reads=tool.effect == "read")
        return Reply(200, {}, b"null" if content == b'""' else content)

    def _commands(self) -> list[str]:
        """Lists the commands that the export declares, or the basic ones if it names none."""
        export = self._export(self._plugin())
        declared = commands.BASIC if export.methods is None else export.methods
        return [name for name in commands.COMMANDS if name in map(str.lower, [*declared, *export.capabilities])]

    def _node(self) -> Node:
        return replace(super()._node(), shows_schemas=True)

    def _target(self, name: str, head: ToolHead) -> Target:
        action = commands.COMMANDS[head.name].action
        return replace(super()._target(name, head), action=action, needs=commands.needs_of(action))


def _encoded(content: bytes) -> str:
    return urlsafe_b64encode(content).decode().rstrip("=")


def _secret_parts(parts: dict[str, str]) -> list[str]:
    """Picks the fields of a secret to mask. It may also hold a region or a user's name, which a reply may show."""
    return [value for name, value in parts.items() if is_credential_name(name)]
