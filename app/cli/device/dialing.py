"""Keeps a socket to the service open, and answers the live calls on it."""

import asyncio
import random
from collections.abc import Callable
from contextlib import suppress

import msgspec
from aiohttp import ClientWebSocketResponse, WSMsgType
from msgspec import Raw

from app.cli.device.gateway import Gateway
from app.cli.device.offering import Offering
from app.cli.failures import Unreachable
from app.core.device_frames import (
    REPLACED,
    Answer,
    CallFrame,
    Cancel,
    FromGateway,
    Hello,
    Ping,
    Pong,
    Ready,
    Refusal,
    Wake,
)
from app.core.errors import BridgeError

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 15
TOO_BIG = 1009


class Dialer:
    def __init__(
        self, gateway: Gateway, offering: Offering, hello: Hello, wake: Callable[[], None], tell: Callable[[str], None]
    ) -> None:
        self._gateway = gateway
        self._offering = offering
        self._hello = hello
        self._wake = wake
        self._tell = tell
        self._calls: dict[str, asyncio.Task[None]] = {}
        self._frames: msgspec.json.Decoder[FromGateway] = msgspec.json.Decoder(FromGateway)
        self._pause = FIRST_PAUSE
        self._trouble = ""
        self._is_stopping = False

    async def stay_connected(self) -> None:
        """Raises what connecting again would not mend."""
        while True:
            try:
                async with self._gateway.socket() as socket:
                    await socket.send_str(self._hello.text)
                    await self._listen(socket)
            except BridgeError as error:
                if not error.body.retryable:
                    raise
                if self._trouble != str(error):
                    self._trouble = str(error)
                    self._tell(f"{error} Trying again.")
            # At random, so that the devices of a service that restarts do not all come at once.
            await asyncio.sleep(self._pause * random.uniform(0.5, 1))
            self._pause = min(self._pause * 1.5, LONGEST_PAUSE)

    async def finish(self) -> None:
        """Turns new calls away, and waits for those in progress."""
        self._is_stopping = True
        await asyncio.gather(*self._calls.values(), return_exceptions=True)

    async def _listen(self, socket: ClientWebSocketResponse) -> None:
        while (message := await socket.receive()).type == WSMsgType.TEXT:
            try:
                frame = self._frames.decode(message.data)
            except msgspec.ValidationError:
                continue  # A later service may have more to say.
            match frame:
                case Ready():
                    self._on_ready(frame)
                case CallFrame():
                    self._start(socket, frame)
                case Cancel() if frame.id in self._calls:
                    self._calls[frame.id].cancel()
                case Wake():
                    self._wake()
                case Ping():
                    await socket.send_str(Pong().text)
                case Refusal(error):
                    raise BridgeError(error.code, error.message, reason=error.reason, retryable=error.retryable)
        if message.extra == REPLACED:
            # To connect again would be to take turns with it for ever.
            text = f"Another device has connected as `{self._gateway.device_id}`. Give each its own --id."
            raise BridgeError("conflict", text, reason=REPLACED)
        if message.data == TOO_BIG:
            raise Unreachable("The service takes no message of this size. Raise its SPECBRIDGE_MAX_REPLY_BYTES.")
        raise Unreachable(f"The connection to {self._gateway.url} was lost.")

    def _on_ready(self, ready: Ready) -> None:
        self._pause, self._trouble = FIRST_PAUSE, ""
        count = len(self._offering.tools)
        self._tell(f"Connected to {self._gateway.url}: {count} tool{'s' * (count != 1)} at /{ready.mount_path}")
        for warning in ready.warnings:
            self._tell(warning)
        self._wake()

    def _start(self, socket: ClientWebSocketResponse, call: CallFrame) -> None:
        self._calls[call.id] = asyncio.create_task(self._answer(socket, call))
        self._calls[call.id].add_done_callback(lambda _: self._calls.pop(call.id, None))

    async def _answer(self, socket: ClientWebSocketResponse, call: CallFrame) -> None:
        try:
            if self._is_stopping:
                message = "The device is stopping. Nothing was sent."
                raise BridgeError("unavailable", message, reason="device_offline", retryable=True)
            context = call.context
            seconds = (context.expires_at - context.created_at).total_seconds()
            value = await self._offering.call(call.path, call.arguments, context.caller, context.trace_id, seconds)
            answer = Answer(call.id, True, value)
        except BridgeError as error:
            answer = Answer(call.id, False, error=Raw(msgspec.json.encode(error.without_headers())))
        # If the socket has closed, the service has told the caller that the outcome is unknown.
        with suppress(ConnectionError):
            await socket.send_str(answer.text)
