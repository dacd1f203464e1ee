"""Lists and calls the tools of an MCP server."""

import asyncio
from collections.abc import Sequence
from contextvars import Context
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from msgspec import Raw, Struct

from app.core.errors import BridgeError
from app.core.mount_records import ACCOUNT_SCHEME
from app.core.on_demand import imported
from app.core.principal import Principal
from app.core.upstream_settings import Binding
from app.core.wire import Text, now
from app.people.connecting import Terms, link_url
from app.people.sharing import CALLBACK
from app.providers.declared.config import ServerConfig
from app.providers.declared.link import Link
from app.providers.declared.provider import DeclaredProvider
from app.providers.declared.tool import DeclaredTool
from app.providers.mcp.oauth import OAuthClient, OAuthWay, checked_redirect
from app.providers.mcp.shapes import as_declared, read_outcome
from app.runtime.call import Call
from app.runtime.places import Target
from app.runtime.registry.kind import Asker, bad_reply, no_oauth
from app.runtime.registry.reading import Declarations
from app.runtime.shaping import ToolFailure
from app.storage.accounts import Slot
from app.upstream.messages import Preview, Reply, Request
from ingest.common import media

if TYPE_CHECKING:
    from app.providers.mcp.client import McpClient

# A result up to this size is read on the event loop.
LIGHT_BYTES = 32 * 1024
# A server that keeps saying that its tools have changed is not asked more often than this.
CHANGE_SECONDS = 1
NEEDING_SIGN_IN = ("not_authorized", "not_connected", "token_refused")


class McpConfig(ServerConfig, kw_only=True):
    url: Text
    auth: Literal["oauth"] | None = None
    oauth_client: OAuthClient | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.oauth_client and not self.auth:
            raise ValueError('`oauthClient` needs `auth: "oauth"`')

    @property
    def is_per_user(self) -> bool:
        return self.per_user

    @property
    def binding(self) -> Binding | None:
        """None with OAuth, whose binding is made from what the server says."""
        return None if self.auth else super().binding

    @property
    def fixed_headers(self) -> dict[str, str]:
        return {name: text for name, text in self.headers.items() if not self.auth or name.lower() != "authorization"}


class Prepared(Struct):
    tool: DeclaredTool
    arguments: bytes


class McpProvider(DeclaredProvider[McpConfig]):
    shape = McpConfig
    _client: "McpClient | None" = None
    _changed_for: Asker | None = None
    _following: "asyncio.Task[None] | None" = None

    @property
    def url(self) -> str:
        return self.config.url

    @property
    def link(self) -> Link:
        return self._oauth.link if self.config.auth else super().link

    @property
    def secret_names(self) -> Sequence[str]:
        client = self.config.oauth_client
        return [*super().secret_names, *([client.client_secret_ref] if client and client.client_secret_ref else [])]

    @property
    def is_listed_by_callers(self) -> bool:
        return self.config.per_user

    @property
    def takes_accounts(self) -> bool:
        return self.config.per_user or bool(self.config.auth)

    async def terms(self, redirect_uri: str | None = None) -> Terms:
        return await (self._oauth.terms(redirect_uri) if self.config.auth else super().terms())

    async def authorization_url(self, principal: Principal, redirect_uri: str | None, address: str) -> str | None:
        if not self.config.auth:
            raise no_oauth(self.path)
        service, way_back = self._service, checked_redirect(redirect_uri) if redirect_uri else address + CALLBACK
        error = await service.listings.refresh(self, Asker.waiting(principal))
        if error is None:
            return None
        if error.body.reason not in NEEDING_SIGN_IN and error.body.details.get("status") not in (401, 403):
            raise error.with_traceback(None)
        if self.config.per_user:
            # A person's own account is connected in a browser that has shown who they are.
            return link_url(address, await service.connector.link(Slot(principal.owner, self.path, ACCOUNT_SCHEME)))
        return await service.shared_accounts.start(self.path, await self._oauth.terms(way_back, anew=True), way_back)

    async def declarations(self, asker: Asker) -> Declarations:
        pages, warnings = await (await self._connected()).list_tools(asker)
        return Declarations(pages, as_declared, warnings)

    async def validate(self, call: Call, tool: Target, arguments: dict[str, Any]) -> Prepared:
        whole = await self._tool(tool)
        return Prepared(whole, await self._checked(call, whole, arguments))

    async def preview(self, call: Call, tool: Target, validated: Prepared) -> Preview:
        """Shows the message without what belongs to a session, which is not opened for a dry run."""
        params = {"name": validated.tool.detail.given_name, "arguments": Raw(validated.arguments)}
        body = msgspec.json.encode({"jsonrpc": "2.0", "method": "tools/call", "params": params})
        return await self.link.preview(Request("POST", self.link.url, {"Content-Type": media.JSON}, body), call)

    async def call(self, call: Call, tool: Target, validated: Prepared) -> Reply:
        detail, client = validated.tool.detail, await self._connected()
        if self.is_listed_by_callers and (self.stored.health.checked_at or now()) < now() - self._interval:
            self._note_change(Asker.of(call))
        bulk = await client.call_tool(
            Asker.of(call),
            detail.given_name,
            validated.arguments,
            detail.facts.get("mirrored"),
            only_reads=tool.effect == "read",
        )
        if bulk.result_type != "complete":
            message = (
                f"The tool asks its client for more (`{bulk.result_type[:40]}`), which a mounted tool cannot be given."
            )
            raise BridgeError("unavailable", message, reason="input_required", details={"mount": self.path})
        content, structured = bytes(bulk.content) or b"[]", bytes(bulk.structured_content)
        job = content, None if structured in (b"", b"null") else structured, "wrapsText" in detail.facts
        size, inline_bytes = len(content) + len(structured), self._service.settings.inline_reply_bytes
        try:
            if size <= LIGHT_BYTES:
                outcome = read_outcome(*job, inline_bytes)
            else:
                outcome = await call.work.by_size(call.context, size, read_outcome, *job, inline_bytes)
        except msgspec.MsgspecError:
            raise bad_reply(self.path, "ran the tool, but its result is not a list of content blocks") from None
        reply = Reply(200, {}, outcome.json, blocks=outcome.blocks)
        if bulk.is_error:
            raise ToolFailure(reply, outcome.opening)
        return reply

    async def tidy(self) -> None:
        if self._client:
            await self._client.tidy()

    async def close(self) -> None:
        if self._following:
            self._following.cancel()
        if self._client:
            await self._client.close()

    @cached_property
    def _oauth(self) -> OAuthWay:
        return OAuthWay(self._service, self.mount, self.url, self.config, self.config.oauth_client)

    @cached_property
    def _interval(self) -> timedelta:
        return timedelta(seconds=self._service.settings.mount_refresh_seconds)

    async def _connected(self) -> "McpClient":
        if self._client is None:
            await imported("app.providers.mcp.client")
            from app.providers.mcp.client import McpClient

            self._client = self._client or McpClient(
                self.path, self._service.settings, lambda: self.link, self._note_change
            )
        return self._client

    def _note_change(self, asker: Asker) -> None:
        # Said during a listing, it would have one listing follow another without end.
        if asker.call:
            self._changed_for = asker.detached
            if self._following is None or self._following.done():
                self._following = asyncio.create_task(self._follow_changes(), context=Context())

    async def _follow_changes(self) -> None:
        """Lists its tools, and again if they have changed since that began."""
        while asker := self._changed_for:
            self._changed_for = None
            await self._service.listings.refresh(self, asker)
            await asyncio.sleep(CHANGE_SECONDS)
