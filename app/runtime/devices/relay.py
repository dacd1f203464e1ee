"""Carries a live call through the database to the replica that holds the device's socket, and its answer back."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import Context
from datetime import timedelta

import msgspec

from app.core.device_frames import Answer
from app.core.errors import BridgeError
from app.core.wire import now
from app.runtime.devices.session import Lost, NotSent, Session
from app.storage import device_calls
from app.storage.database import Database
from app.storage.device_calls import Passing, Stage

# It looks often while calls pass, and ever less often after the last.
SHORTEST_PAUSE, LONGEST_PAUSE, SLOWING = 0.005, 0.1, 1.1
# A replica that has not taken a call by then is held to be dead.
PICKUP_SECONDS = 3
LOOK_SECONDS = 1
CLOCK_MARGIN_SECONDS = 30


class Relay:
    """Polls the database for calls and answers, but only while this process holds a socket or waits for one."""

    def __init__(self, database: Database, replica: str, sessions: Mapping[str, Session]) -> None:
        self._database = database
        self._replica = replica
        self._sessions = sessions
        self._asked: dict[str, asyncio.Future[Stage]] = {}
        self._passing: dict[str, asyncio.Task[None]] = {}
        self._pump: asyncio.Task[None] | None = None
        self._pause = LONGEST_PAUSE

    def start(self) -> None:
        if self._pump is None or self._pump.done():
            self._pump = asyncio.create_task(self._keep_looking(), context=Context())

    async def ask(
        self, replica: str, session: str, call_id: str, frame: str, seconds: float, is_connected: Callable[[], bool]
    ) -> Answer:
        """Like `Session.ask`, for a socket at another replica."""
        call = Passing(call_id, self._replica, replica, session, "waiting")
        ended = self._asked[call_id] = asyncio.get_running_loop().create_future()
        try:
            expires_at = now() + timedelta(seconds=seconds + CLOCK_MARGIN_SECONDS)
            await self._database.write(device_calls.add, call, frame, expires_at)
            self._pause = SHORTEST_PAUSE
            self.start()
            await self._wait(call_id, ended, min(PICKUP_SECONDS, seconds / 2), is_connected)
            if ended.result() == "unsent":
                raise NotSent
            answer = await self._database.read(device_calls.answer_of, call_id)
            if not answer:
                raise Lost
            return msgspec.json.decode(answer, type=Answer)
        except BridgeError:
            # Even a write that failed may have been committed.
            raise Lost from None
        finally:
            del self._asked[call_id]
            # To the other replica, a call that has gone is one to cancel.
            with suppress(BridgeError):
                await self._database.write(device_calls.remove, call_id)

    async def close(self) -> None:
        if self._pump:
            self._pump.cancel()
            # Their sockets have closed, so each is about to say that its call is lost.
            await asyncio.wait([self._pump, *self._passing.values()], timeout=LOOK_SECONDS)

    async def _wait(
        self, call_id: str, ended: asyncio.Future[Stage], pickup_seconds: float, is_connected: Callable[[], bool]
    ) -> None:
        await asyncio.wait([ended], timeout=pickup_seconds)
        if not ended.done() and await self._database.write(device_calls.withdraw, call_id):
            raise NotSent
        while not ended.done():
            # An answer that came just before the socket closed has one more look in which to arrive.
            was_connected = is_connected()
            await asyncio.wait([ended], timeout=LOOK_SECONDS)
            if not (was_connected or ended.done()):
                raise Lost

    async def _keep_looking(self) -> None:
        while self._sessions or self._asked:
            try:
                self._follow(await self._database.read(device_calls.of_replica, self._replica))
            except BridgeError:
                await asyncio.sleep(LOOK_SECONDS)
            self._pause = min(self._pause * SLOWING, LONGEST_PAUSE)
            await asyncio.sleep(self._pause)

    def _follow(self, calls: list[Passing]) -> None:
        for call in calls:
            ended = self._asked.get(call.id)
            if ended and not ended.done() and call.stage not in ("waiting", "taken"):
                ended.set_result(call.stage)
            elif call.stage == "waiting" and call.replica == self._replica and call.id not in self._passing:
                self._pause = SHORTEST_PAUSE
                self._passing[call.id] = asyncio.create_task(self._pass_on(call))
        for gone in self._passing.keys() - {call.id for call in calls}:
            self._passing.pop(gone).cancel()

    async def _pass_on(self, call: Passing) -> None:
        # If the database fails here, the call's own replica withdraws it or runs out of time.
        with suppress(BridgeError):
            if frame := await self._database.write(device_calls.take, call.id):
                await self._database.write(device_calls.end, call.id, *await self._ending(call, frame))

    async def _ending(self, call: Passing, frame: str) -> tuple[Stage, bytes]:
        if call.session not in self._sessions:
            return "unsent", b""
        try:
            return "answered", msgspec.json.encode(await self._sessions[call.session].ask(call.id, frame))
        except NotSent:
            return "unsent", b""
        except Lost:
            return "lost", b""
