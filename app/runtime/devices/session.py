"""One device's socket, and the calls that wait for an answer on it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from secrets import token_hex
from time import time_ns
from typing import Any

from app.core.background import Background
from app.core.device_frames import POLICY_VIOLATION, TRY_AGAIN, Answer, Cancel, Frame, Refusal
from app.core.errors import BridgeError
from app.core.principal import Principal
from app.runtime.context import RequestContext
from app.runtime.registry import rights

# A device that reads nothing for this long does not get the frame.
TELL_SECONDS = 5


class NotSent(Exception):
    """A call has certainly not reached its device."""


class Lost(Exception):
    """A call was sent, and its answer can no longer come."""


class Session:
    def __init__(self, device_id: str, context: RequestContext, send: Callable[[Any], Awaitable[None]]) -> None:
        """`send` is the socket's ASGI function."""
        self.id = f"{time_ns():016x}{token_hex(4)}"
        """A later socket has a greater one."""
        self.device_id = device_id
        self.path = ""
        self.wants_waking = False
        self.is_open = True
        self._context = context
        self._send = send
        self._waiting: dict[str, asyncio.Future[Answer | None]] = {}
        self._telling = Background()

    @property
    def principal(self) -> Principal:
        return self._context.principal

    async def ask(self, call_id: str, frame: str) -> Answer:
        """Sends a call, and waits without limit. If the wait is cancelled, the device is told."""
        try:
            is_allowed = await self.recheck()
        except BridgeError:
            raise NotSent from None
        if not (is_allowed and self.is_open):
            raise NotSent
        waiting = self._waiting[call_id] = asyncio.Future[Answer | None]()
        try:
            if not await self._write({"type": "websocket.send", "text": frame}):
                raise NotSent
            if answer := await waiting:
                return answer
            raise Lost
        except asyncio.CancelledError:
            self.tell_soon(Cancel(call_id))
            raise
        finally:
            del self._waiting[call_id]

    def hear(self, answer: Answer) -> None:
        """Hands an answer to the call that waits for it. A second or a late one is dropped."""
        waiting = self._waiting.get(answer.id)
        if waiting and not waiting.done():
            waiting.set_result(answer)

    async def recheck(self) -> bool:
        """Closes the socket if its key could not open it now. Raises if the database cannot say."""
        try:
            await self._context.confirm()
            rights.check_may_register(self.principal, self.path)
        except BridgeError as error:
            if error.body.code != "permission_denied":
                raise
            self.refuse(error)
            return False
        return True

    async def tell(self, frame: Frame) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(TELL_SECONDS):
                if self.is_open:
                    await self._write({"type": "websocket.send", "text": frame.text})

    def tell_soon(self, frame: Frame) -> None:
        self._telling.start(self.tell(frame))

    def refuse(self, error: BridgeError) -> None:
        self.close(TRY_AGAIN if error.body.retryable else POLICY_VIOLATION, error.body.reason, Refusal(error.body))

    def close(self, code: int, reason: str, last: Frame | None = None) -> None:
        """Closes the socket. That takes effect at once, however slowly the device reads."""

        async def say_goodbye() -> None:
            if last:
                await self._write({"type": "websocket.send", "text": last.text})
            await self._write({"type": "websocket.close", "code": code, "reason": reason})

        if self.is_open:
            self._telling.start(say_goodbye())
            self._end()

    async def finish(self) -> None:
        """Ends the calls that wait, and sends what is left to say, once nothing more will be read."""
        self._end()
        await self._telling.finish(TELL_SECONDS)

    def _end(self) -> None:
        self.is_open = False
        for waiting in self._waiting.values():
            if not waiting.done():
                waiting.set_result(None)

    async def _write(self, message: dict[str, Any]) -> bool:
        try:
            await self._send(message)
        # By ASGI, a socket that has gone raises the first. Uvicorn raises the second for one that it closed itself.
        except (OSError, RuntimeError):
            return False
        return True
