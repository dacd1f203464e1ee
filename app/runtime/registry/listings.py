"""Has mounts list their tools, on request and at intervals, and keeps the last good list of each."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import Context
from datetime import datetime, timedelta
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec.structs import replace

from app.core.children import ChildDied, ChildPool, Result
from app.core.errors import BridgeError, over_limit
from app.core.wire import now
from app.runtime.registry.kind import Asker, Registered, bad_reply
from app.runtime.registry.reading import Declarations, read_listing
from app.settings import Settings
from app.state.change_feed import ChangeFeed
from app.storage import mounts
from app.storage.database import Database

FORMAT = 1
"""Raise it with any change to how tools are read. Each list is then read anew at its next refresh."""
AT_ONCE = 16
RETRY_SECONDS = 30
# Someone is often waiting for a list, so on a busy machine it must not come last.
NICENESS = 3
# The same failure again is not written down sooner than this, since any caller can have a failing mount tried.
REPEAT_SECONDS = 10

log = logging.getLogger(__name__)


class Listings:
    def __init__(self, settings: Settings, database: Database, feed: ChangeFeed) -> None:
        self._settings = settings
        self._database = database
        self._feed = feed
        self._children = ChildPool(2, idle_seconds=10, memory_limit=settings.work_bytes, niceness=NICENESS)
        self._running: dict[tuple[Registered[Any], str], asyncio.Task[BridgeError | None]] = {}

    def start(self, provider: Registered[Any], asker: Asker) -> asyncio.Task[BridgeError | None]:
        """Begins to list a mount's tools, unless that is under way already. The task gives the failure, if any."""
        asker = asker.detached if provider.is_listed_by_callers else Asker()
        key = provider, asker.principal.id if asker.principal else ""
        if key not in self._running:
            # It outlives a caller who gives up, and belongs to no request.
            self._running[key] = asyncio.create_task(self._refresh(provider, asker), context=Context())
            self._running[key].add_done_callback(lambda _: self._running.pop(key))
        return self._running[key]

    async def refresh(
        self, provider: Registered[Any], asker: Asker, patience: float | None = None
    ) -> BridgeError | None:
        """Lists a mount's tools, and gives the failure, if any. After `patience` seconds it goes on unwatched."""
        if provider.tells_its_tools:
            return None
        task = self.start(provider, asker)
        await asyncio.wait([task], timeout=patience)
        return task.result() if task.done() else None

    async def start_those_due(self, providers: Mapping[str, Registered[Any]]) -> None:
        room = AT_ONCE - len(self._running)
        due = [path for path in await self._database.read(mounts.due) if path in providers][: max(room, 0)]
        # If this replica dies meanwhile, another takes over then.
        until = now() + timedelta(seconds=self._settings.upstream_timeout + RETRY_SECONDS)
        for path in await self._database.write(mounts.claim, due, until) if due else ():
            self.start(providers[path], Asker())

    async def read(self, path: str, function: Callable[..., Result], *arguments: Any) -> Result:
        """Reads what a mount's server said in a child process, within the limits on any heavy work."""
        settings = self._settings
        try:
            return await self._children.run(settings.work_seconds, function, *arguments)
        except TimeoutError:
            fault = over_limit("The time to read them", "work_seconds", settings.work_seconds)
        except ChildDied:
            fault = over_limit("The memory to read them", "work_bytes", settings.work_bytes)
        except (msgspec.MsgspecError, RecursionError):
            fault = "They are not a JSON array of tools."
        raise bad_reply(path, f"declares tools that cannot be read. {fault.removesuffix('.')}")

    async def close(self) -> None:
        tasks = list(self._running.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._children.close()

    async def _refresh(self, provider: Registered[Any], asker: Asker) -> BridgeError | None:
        path, most = provider.path, self._settings.max_mount_tools
        try:
            given = await self._declarations(provider, asker)
            digest = await asyncio.to_thread(_digest, given, most)
            listing = (
                None if digest == provider.stored.digest else await self.read(path, read_listing, path, given, most)
            )
            due_at = self._after(self._settings.mount_refresh_seconds) if provider.is_listed_regularly else None
            await self._feed.write(mounts.note_listing, provider.mount, digest, listing, due_at)
        except BridgeError as error:
            await self._note_failure(provider, error)
            return error
        except Exception:
            log.exception("The tools of /%s could not be listed.", path)
            failure = BridgeError(
                "internal", f"The tools of /{path} could not be listed. The service's log has the cause."
            )
            await self._note_failure(provider, failure)
            return failure
        return None

    async def _declarations(self, provider: Registered[Any], asker: Asker) -> Declarations:
        # Each request has a limit of its own. This one ends a server that has pages without end.
        seconds = 2 * self._settings.upstream_timeout
        try:
            async with asyncio.timeout(seconds):
                return await provider.declarations(asker)
        except TimeoutError:
            message = f"The server of /{provider.path} did not list its tools in {seconds:g} s."
            raise BridgeError("unavailable", message, reason="upstream_timeout", retryable=True) from None

    async def _note_failure(self, provider: Registered[Any], error: BridgeError) -> None:
        health, body = provider.stored.health, replace(error.body, upstream=None)
        is_repeated = health.error is not None and health.error.reason == body.reason
        if is_repeated and health.checked_at and health.checked_at > self._after(-REPEAT_SECONDS):
            return
        is_refused = body.reason == "token_refused" or body.details.get("status") in (401, 403)
        if is_refused and provider.is_listed_by_callers and provider.stored.digest:
            # It is about one caller's account, and the others' may be good.
            return
        if body.reason == "not_connected":
            # It is about one caller, whose link is nobody else's business.
            if provider.stored.digest:
                return
            body = replace(body, message=f"Nobody has connected an account with /{provider.path} yet.", details={})
        elif not is_repeated:
            log.warning("The tools of /%s could not be listed. %s", provider.path, error)
        seconds = min(RETRY_SECONDS, self._settings.mount_refresh_seconds)
        due_at = self._after(seconds) if provider.is_listed_regularly else None
        with suppress(BridgeError):
            await self._feed.write(mounts.note_failure, provider.mount, body, due_at)

    @staticmethod
    def _after(seconds: float) -> datetime:
        return now() + timedelta(seconds=seconds)


def _digest(given: Declarations, most: int) -> str:
    return blake2b(msgspec.msgpack.encode([FORMAT, most, given.pages, given.warnings]), digest_size=16).hexdigest()
