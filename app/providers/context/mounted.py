"""What a context and a skillhub share: their `config`, their store, `readOnly` and `ttl`."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from app.core.errors import BridgeError, invalid, limit_error, suggestion
from app.core.mount_records import StoredMount, ToolHead, tool_id
from app.core.paging import Pagination
from app.core.principal import Principal
from app.core.rules import Segments
from app.core.secret_values import SecretName
from app.core.wire import convert
from app.providers.context.arguments import StoreCommand, check_type, is_entry_path
from app.providers.context.bucket import Bucket, BucketConfig
from app.providers.context.commands import Search, needs_of
from app.providers.context.cursors import window
from app.providers.context.database import DatabaseStore
from app.providers.context.expiry import Expiring, Ttl
from app.providers.context.s3 import BucketStore
from app.providers.context.store import Page, Store
from app.providers.declared.config import Config
from app.providers.declared.errors import read_only
from app.providers.declared.provider import Toolbox
from app.providers.declared.tool import DeclaredTool
from app.runtime.call import Call
from app.runtime.context import RequestContext
from app.runtime.files.entries import SCHEME, HoldsEntries
from app.runtime.files.opened import Opened
from app.runtime.places import Node, Target
from app.runtime.registry.kind import Asker
from app.runtime.registry.reading import Declarations
from app.runtime.service import Service
from app.state import rate_limits
from app.state.leases import Leases
from app.tools.paging import Paged
from app.upstream.request.refs import REF

INLINE_BYTES = 1024 * 1024
PAGED = Pagination(type="cursor", parameter="opts.cursor", next="cursor", items="items")


class StoreConfig(Config, kw_only=True):
    provider: Literal["storage", "r2", "s3"]
    provider_config: dict[str, Any] | None = None
    auth_ref: SecretName | None = None
    read_only: bool = False
    ttl: Ttl | None = None

    def __post_init__(self) -> None:
        if self.provider != "s3" and (self.provider_config or self.auth_ref or self.network):
            raise ValueError("The service's own store takes no `providerConfig`, `authRef` or `network`")
        if self.provider == "s3" and not (self.provider_config and self.auth_ref):
            raise ValueError(
                "`s3` needs `providerConfig` with `endpoint` and `bucket`, and `authRef` naming a secret that holds "
                "`accessKeyId` and `secretAccessKey`"
            )
        if self.network and (self.network.proxy or self.network.client_certificate):
            raise ValueError("Of `network`, `s3` takes only `ca`")
        if self.timeout is not None and not 0 < self.timeout <= 3600:
            raise ValueError("`timeout` is a number of seconds, up to 3600")


class Unoffered(Target, kw_only=True):
    """A command that a mount does not have. It is found only so that a call can be told why."""

    @property
    def lasting_path(self) -> str:
        return self.path.rpartition("/")[0]


class Checked(Struct):
    arguments: Any
    files: dict[str, Opened]
    """What its refs name, by the text of each."""


class StoreProvider(Expiring[StoreConfig], HoldsEntries):
    shape = StoreConfig
    commands: Mapping[str, StoreCommand]

    def __init__(self, service: Service, toolbox: Toolbox, stored: StoredMount) -> None:
        super().__init__(service, toolbox, stored)
        self.store: Store = (
            self._in_bucket() if self.config.auth_ref else DatabaseStore(service, f"{self.mount.kind}:{self.path}")
        )

    @property
    def url(self) -> str:
        return str((self.config.provider_config or {}).get("endpoint", ""))

    @property
    def secret_names(self) -> list[str]:
        return [self.config.auth_ref] if self.config.auth_ref else []

    def check(self) -> None:
        if self.config.rate_limit is not None:
            rate_limits.parse(self.config.rate_limit)

    async def probe(self) -> None:
        try:
            await self.store.probe()
        finally:
            await self.store.close()

    async def declarations(self, asker: Asker) -> Declarations:
        """Gives the commands. They never depend on the store, but asking it keeps the mount's health true."""
        warnings = []
        try:
            await self.store.probe()
        except BridgeError as error:
            # A first list must be stored, or the mount would have no commands once its store is back.
            if self.stored.digest:
                raise
            warnings.append(str(error))
        offered = {name: each for name, each in self.commands.items() if not self._is_refused(name)}
        tools = [each.full_declaration(name, f"/{self.path}", self.mount.description) for name, each in offered.items()]
        return Declarations([msgspec.json.encode(tools)], warnings=warnings)

    async def find(self, principal: Principal, segments: Segments) -> Node | Target | None:
        found = await super().find(principal, segments)
        if found or len(segments) != 1 or await self._has_ended() or not await self.shows(principal, self._node()):
            return found
        return Unoffered(
            path=f"{self.path}/{segments[0]}", kind=self.mount.kind, summary="", effect="read", needs=("read",)
        )

    async def listed_tool(self, principal: Principal, segments: Segments) -> Node | Target | None:
        return await super().find(principal, segments)

    async def reading_tool(self) -> Target | None:
        return await self.by_id(tool_id(self.path, "get"))

    async def open_entry(self, context: RequestContext, path: str) -> Opened | None:
        return await self._open(context, path) if is_entry_path(path) and not await self._has_ended() else None

    async def preview(self, call: Call, tool: Target, validated: Checked) -> Any:
        return {"tool": f"/{tool.path}", "arguments": validated.arguments}

    async def tidy(self) -> None:
        await super().tidy()
        await self.store.tidy()

    async def close(self) -> None:
        await self.store.close()

    async def _open(self, context: RequestContext, path: str) -> Opened | None:
        raise NotImplementedError

    async def _arguments(self, call: Call, tool: Target, arguments: dict[str, Any]) -> Any:
        """Checks the arguments, and gives them as their command's struct."""
        if isinstance(tool, Unoffered):
            if self._is_refused(tool.name):
                raise read_only(self.path)
            names = [each.name for each in (await self._listed()).values() if each.is_visible_to(call.principal)]
            advice = suggestion(tool.name, names) or f" It has {', '.join(names)}."
            raise invalid(f"/{self.path} has no command `{tool.name[:100]}`.{advice}", "unknown_command")
        # `~pages` names the cursor by its place.
        if "opts.cursor" in arguments and isinstance(opts := arguments.get("opts") or {}, dict):
            arguments = arguments | {"opts": opts | {"cursor": arguments["opts.cursor"]}}
            del arguments["opts.cursor"]
        return await self._checked_into(call, await self._tool(tool), arguments, self.commands[tool.original_name].read)

    async def _files(self, call: Call, texts: list[str]) -> dict[str, Opened]:
        """Opens what those of the texts name that are refs."""
        refs = {text: ref for text in texts if (ref := REF.fullmatch(text))}
        # An entry's own path may end in `;name=…`, and a copy has `contentType` for its type.
        paths = {
            text: text.removeprefix("ref:") if ref["path"].startswith(SCHEME) else ref["path"]
            for text, ref in refs.items()
        }
        opened = await self._service.opener.open_all(call, list(dict.fromkeys(paths.values())))
        files = {text: opened[path] for text, path in paths.items()}
        for text, ref in refs.items():
            if ref["type"] and paths[text] == ref["path"]:
                check_type("content's ;type=", ref["type"])
                files[text] = replace(files[text], facts=replace(files[text].facts, content_type=ref["type"]))
        return files

    async def _level(self, call: Call, folder: str, opts: Paged | None) -> Page:
        return await call.work.in_turn(call.context, self.store.level, folder, *window(opts))

    async def _search(self, call: Call, given: Search) -> Page:
        """Searches in the caller's turn, since that may go through a whole store."""
        return await call.work.in_turn(call.context, self.store.search, given.query, *window(given.opts))

    def _check_size(self, size: int) -> None:
        if size > (most := self._service.settings.max_entry_bytes):
            raise limit_error("The size of what is to be stored", "max_entry_bytes", most)

    def _uri(self, path: str) -> str:
        return f"{SCHEME}{self.path}/{path}"

    async def _text(self, context: RequestContext, content: Opened) -> str | None:
        """Reads a content as text. None for what is too large to come inline, or is not UTF-8."""
        if content.facts.size > INLINE_BYTES:
            return None
        await context.hold(content.facts.size)
        try:
            return (await content.whole()).decode()
        except UnicodeError:
            return None

    def _link_to(self, context: RequestContext, path: str, content: Opened) -> dict[str, str]:
        return {"$ref": self._service.entry_links.to(context, self._uri(path), content.version)}

    def _is_refused(self, name: str) -> bool:
        return self.config.read_only and name in self.commands and self.commands[name].effect != "read"

    def _in_bucket(self) -> Store:
        config, service = self.config, self._service
        try:
            place = convert(config.provider_config or {}, BucketConfig)
        except BridgeError as error:
            raise invalid(f"In `config.providerConfig`: {error}", "bad_config") from None
        if (prefix := place.prefix.strip("/")) and not is_entry_path(prefix):
            raise invalid("`config.providerConfig.prefix` must be names between slashes.", "bad_config")
        seconds, ca = config.timeout or service.settings.upstream_timeout, config.network and config.network.ca
        bucket = Bucket(service, self.mount, place, config.auth_ref or "", seconds, ca or None)
        return BucketStore(bucket, Leases(service.database))

    async def _tool(self, target: Target) -> DeclaredTool:
        tool = await super()._tool(target)
        tool.pagination = PAGED if target.original_name in ("list", "search") else None
        tool.example = self.commands[target.original_name].example
        return tool

    def _node(self) -> Node:
        node = replace(super()._node(), shows_schemas=True)
        if error := self.stored.health.error:
            node.warning = error.message
        return node

    def _target(self, name: str, head: ToolHead) -> Target:
        action = self.commands[head.name].action
        return replace(super()._target(name, head), action=action, needs=needs_of(action))
