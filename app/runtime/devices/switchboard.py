"""Knows where every device is, keeps this process's sockets honest, and puts calls through."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from secrets import token_hex
from time import monotonic

from app.core.device_frames import NORMAL_CLOSURE, REPLACED, TRY_AGAIN, Answer, Wake
from app.core.devices import DEVICE, Presence, Whereabouts
from app.core.errors import BridgeError
from app.core.wire import now
from app.runtime.devices.relay import Relay
from app.runtime.devices.session import NotSent, Session
from app.runtime.registry.registry import Registry
from app.settings import Settings
from app.state.change_feed import ChangeFeed
from app.storage import device_calls, devices, mailbox, mounts
from app.storage.database import Database

HEARTBEAT_SECONDS = 30
# A change to a key is noticed at once. This is for one that expires.
RECHECK_SECONDS = 15
RECHECKS_PER_TURN = 50


class Switchboard:
    def __init__(self, settings: Settings, database: Database, feed: ChangeFeed, registry: Registry) -> None:
        self.replica = token_hex(8)
        """Names this process."""
        self._settings = settings
        self._database = database
        self._feed = feed
        self._registry = registry
        self._places: dict[str, Whereabouts] = {}
        self._sessions: dict[str, Session] = {}
        self._left: list[str] = []
        """The sessions that have ended, which the database is yet to be told of."""
        self._noting = asyncio.Lock()
        self._relay = Relay(database, self.replica, self._sessions)
        self._heartbeat_at = self._recheck_at = 0.0
        feed.listen("device", self._reload)
        feed.listen("mount", self._reload)
        feed.listen("keys", self._recheck_soon)
        feed.listen("people", self._recheck_soon)
        feed.listen("roles", self._recheck_soon)

    def presence(self, path: str) -> Presence:
        place = self._places.get(path)
        return place.presence if place else Presence("offline")

    async def ask(self, path: str, call_id: str, frame: str, seconds: float) -> Answer:
        """Like `Session.ask`, wherever the socket is. Its caller ends the wait after `seconds`."""
        place = self._places.get(path)
        if place is None or place.session is None or place.replica is None:
            raise NotSent
        if session := self._sessions.get(place.session):
            return await session.ask(call_id, frame)
        if place.presence.state == "stale":
            raise NotSent

        def is_connected() -> bool:
            return path in self._places and self._places[path].session == place.session

        return await self._relay.ask(place.replica, place.session, call_id, frame, seconds, is_connected)

    def add(self, session: Session) -> None:
        self._sessions[session.id] = session
        self._relay.start()
        for other in self._sessions.values():
            if other.device_id == session.device_id and other is not session:
                self._close_if_displaced(other)

    async def remove(self, session: Session) -> None:
        self._sessions.pop(session.id, None)
        self._left.append(session.id)
        with suppress(BridgeError):
            await self._note_those_left()

    def wake(self, path: str) -> None:
        """Tells a device of new work at once, if its socket is here. Another replica finds out within a second."""
        place = self._places.get(path)
        session = self._sessions.get(place.session or "") if place else None
        if session and session.wants_waking:
            session.tell_soon(Wake())

    async def keep_up(self) -> None:
        """Does what there is to do in the background."""
        await self._note_those_left()
        if not (sessions := list(self._sessions.values())):
            return
        await self._feed.keep_up()
        for session in sessions:
            self._close_if_displaced(session)
        if self._recheck_at <= monotonic():
            await self._recheck(sessions)
        if self._heartbeat_at <= monotonic():
            await self._database.write(devices.note_seen, self.replica)
            self._heartbeat_at = monotonic() + HEARTBEAT_SECONDS
        if listening := [each for each in sessions if each.wants_waking]:
            awaited = await self._database.read(mailbox.with_work)
            for session in listening:
                if (session.device_id, session.principal.holder) in awaited:
                    session.tell_soon(Wake())

    async def tidy(self) -> None:
        limit = now() - timedelta(seconds=self._settings.device_offline_seconds)
        mounted = [path for path, each in self._registry.stored.items() if each.mount.kind == DEVICE]
        if mounted:
            await self._database.write(device_calls.remove_expired)
            await self._database.write(mailbox.remove_ended_beyond, self._settings.device_ended_operations)
        if any(path not in self._places or self._places[path].is_away_since(limit) for path in mounted):
            await self._database.write(devices.remove_unseen_since, limit)

    async def close(self) -> None:
        await self._relay.close()

    async def _note_those_left(self) -> None:
        """Marks devices as offline. Those that leave together, as at a shutdown, share one write."""
        async with self._noting:
            if left := list(self._left):
                await self._feed.write(devices.leave, left)
                del self._left[: len(left)]

    async def _recheck(self, sessions: list[Session]) -> None:
        self._recheck_at = monotonic() + RECHECK_SECONDS
        for number, session in enumerate(sessions, 1):
            await session.recheck()
            if not number % RECHECKS_PER_TURN:
                await asyncio.sleep(0)

    def _close_if_displaced(self, session: Session) -> None:
        place, stored = self._places.get(session.path), self._registry.stored.get(session.path)
        if place and place.session == session.id:
            return
        if any(each.session and each.device_id == session.device_id for each in self._places.values()) or (
            place and place.session
        ):
            session.close(NORMAL_CLOSURE, REPLACED)
        elif stored and stored.mount.kind == DEVICE:
            session.close(TRY_AGAIN, "mount_changed")
        else:
            session.refuse(BridgeError("conflict", f"/{session.path} was unmounted.", reason="unmounted"))

    async def _recheck_soon(self, _: list[str] | None) -> None:
        self._recheck_at = 0

    async def _reload(self, changed: list[str] | None) -> None:
        if changed is None or devices.EVERY in changed or len(changed) > mounts.MANY:
            self._places = await self._database.read(devices.load)
        else:
            loaded = await self._database.read(devices.load, changed)
            for path in changed:
                self._places.pop(path, None)
            self._places |= loaded
