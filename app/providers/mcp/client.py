"""The SDK's client sessions with one server. Importing it loads the SDK, which takes a second."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic
from typing import Any, TypeVar

import msgspec
from mcp import ClientSession, MCPError, types
from mcp.shared.inbound import find_invalid_x_mcp_header, mcp_param_headers, x_mcp_header_map
from msgspec import Struct

from app.core.background import Background
from app.core.errors import BridgeError, over_limit
from app.providers.declared.link import Link
from app.providers.mcp.wire import Bulk, Errand, SessionLost, Wire, errand
from app.runtime.registry.kind import Asker, bad_reply
from app.settings import Settings
from app.tools.info import VERSION
from app.upstream.error_replies import one_line

Answered = TypeVar("Answered")

IDLE_SECONDS = 600
MOST_SESSIONS = 1000
MOST_PAGES = 1000
CLOSING_SECONDS = 1
# For this long, a server that needed the older handshake is not asked for the newer one again.
ERA_SECONDS = 300
IDENTITY = types.Implementation(name="specbridge", version=VERSION)


class _Session(Struct):
    opening: "asyncio.Task[tuple[ClientSession, Wire]]"
    asker: Asker
    used_at: float


class McpClient:
    """Keeps a session for each caller, since a server may hold in one what another caller must not see."""

    def __init__(
        self, path: str, settings: Settings, link: Callable[[], Link], on_change: Callable[[Asker], object]
    ) -> None:
        self._path = path
        self._settings = settings
        self._link = link
        self._on_change = on_change
        self._sessions: dict[str, _Session] = {}
        self._is_older_until = 0.0
        self._errands = Background()

    async def list_tools(self, asker: Asker) -> tuple[list[bytes], list[str]]:
        """Gives each page's tools as JSON, and warnings."""
        pages: list[bytes] = []
        cursors: list[str | None] = [None]
        while len(pages) < MOST_PAGES:
            own, params = Errand(asker), types.PaginatedRequestParams(cursor=cursors[-1])
            listed = await self._use(own, lambda session: session.list_tools(params=params))  # noqa: B023
            pages.append(bytes(own.bulk.tools) if own.bulk else b"")
            if sum(map(len, pages)) > (most := self._settings.max_reply_bytes):
                raise bad_reply(self._path, f"lists too much. {over_limit('Its list', 'max_reply_bytes', most)[:-1]}")
            if listed.next_cursor is None:
                return pages, []
            if listed.next_cursor in cursors:
                return pages, ["Its list of tools leads back to an earlier page."]
            cursors.append(listed.next_cursor)
        return pages, [f"Only the first {MOST_PAGES} pages of its list were read."]

    async def call_tool(self, asker: Asker, name: str, arguments: bytes, mirrored: Any, *, only_reads: bool) -> Bulk:
        """Calls a tool. `mirrored` is the tool's schema, if that asks for arguments to be repeated in headers."""
        own = Errand(asker, only_reads, arguments)
        if mirrored and not find_invalid_x_mcp_header(mirrored):
            own.headers = mcp_param_headers(x_mcp_header_map(mirrored), msgspec.json.decode(arguments))
        await self._use(own, lambda session: session.call_tool(name))
        assert own.bulk
        return own.bulk

    async def tidy(self) -> None:
        for key in [key for key, each in self._sessions.items() if each.used_at < monotonic() - IDLE_SECONDS]:
            self._later(self._end(self._sessions.pop(key)))

    async def close(self) -> None:
        while self._sessions:
            self._later(self._end(self._sessions.popitem()[1]))
        await self._errands.finish(CLOSING_SECONDS)

    async def _use(self, own: Errand, request: Callable[[ClientSession], Awaitable[Answered]]) -> Answered:
        key = own.asker.principal.id if own.asker.principal else ""
        for is_last_try in (False, True):
            kept = self._session(key, own.asker)
            session = await self._opened(kept, own)
            token = errand.set(own)
            try:
                return await request(session)
            except SessionLost as lost:
                self._forget(key, kept)
                if is_last_try:
                    raise lost.refusal from None
            except MCPError as error:
                raise self._refusal(error) from None
            finally:
                errand.reset(token)
        raise AssertionError

    def _session(self, key: str, asker: Asker) -> _Session:
        # It goes to the end, so that the first is the one that has been idle longest.
        kept = self._sessions.pop(key, None)
        if kept is None or (kept.opening.done() and kept.opening.exception()):
            if len(self._sessions) >= MOST_SESSIONS:
                self._later(self._end(self._sessions.pop(next(iter(self._sessions)))))
            # The calls that wait for it share it, so it belongs to none of them.
            kept = _Session(asyncio.create_task(self._open(asker.detached)), asker.detached, 0)
            kept.opening.add_done_callback(lambda done: done.cancelled() or done.exception())
        kept.used_at, self._sessions[key] = monotonic(), kept
        return kept

    async def _opened(self, kept: _Session, own: Errand) -> ClientSession:
        if not kept.opening.done():
            seconds = own.asker.call.seconds if own.asker.call else None
            await asyncio.wait([kept.opening], timeout=seconds)
            if not kept.opening.done():
                message = f"Nothing was sent: the server of /{self._path} did not open a session in {seconds:g} s."
                raise BridgeError("unavailable", message, reason="upstream_timeout", retryable=True)
        return kept.opening.result()[0]

    def _forget(self, key: str, kept: _Session) -> None:
        if self._sessions.get(key) is kept:
            del self._sessions[key]
            self._is_older_until = 0

    async def _open(self, asker: Asker) -> tuple[ClientSession, Wire]:
        errand.set(Errand(asker))
        wire = Wire(self._path, self._link, self._settings, self._on_change, self._later)
        session = ClientSession(dispatcher=wire, client_info=IDENTITY, validate_tool_results=False)
        if monotonic() < self._is_older_until or not await _discover(session):
            try:
                await session.initialize()
            except SessionLost as lost:
                said = f"{lost.refusal} Check that `url` is the server's Streamable HTTP endpoint"
                raise bad_reply(self._path, f"refused to open a session. {said}") from None
            except MCPError as error:
                self._is_older_until = 0
                raise bad_reply(self._path, f"refused to open a session: {one_line(error.message)}") from None
            except (ValueError, RuntimeError):
                raise bad_reply(self._path, "speaks no version of MCP that is known here") from None
            if monotonic() >= self._is_older_until:
                self._is_older_until = monotonic() + ERA_SECONDS
        return session, wire

    async def _end(self, kept: _Session) -> None:
        # Awaited itself, it would be cancelled along with this, and so would the calls that wait for it.
        await asyncio.wait([kept.opening])
        await kept.opening.result()[1].end(kept.asker)

    def _later(self, work: Awaitable[Any]) -> None:
        async def quietly() -> None:
            with suppress(BridgeError):
                await work

        self._errands.start(quietly())

    def _refusal(self, error: MCPError) -> BridgeError:
        return BridgeError(
            "invalid_argument" if error.code == types.INVALID_PARAMS else "unavailable",
            f"The server of /{self._path} answered with the error {error.code}: {one_line(error.message)}",
            reason="mcp_error",
            details={"mount": self._path, "code": error.code},
        )


async def _discover(session: ClientSession) -> bool:
    """Tries the newer protocol. Older servers refuse it in many ways, but an outage says nothing of a server's age."""
    try:
        await session.discover()
    except (SessionLost, MCPError, ValueError, RuntimeError):
        return False
    except BridgeError as error:
        is_turned_away = error.body.details.get("status") in (401, 403, 429)
        if is_turned_away or error.body.reason not in ("upstream_refused", "bad_reply"):
            raise
        return False
    return True
