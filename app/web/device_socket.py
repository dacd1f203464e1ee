"""The gateway's side of a device's WebSocket."""

import asyncio
import re
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from app.core.device_frames import SOCKET_PATH, Answer, FromDevice, Hello, Ping, Pong
from app.core.devices import DEVICE_ID
from app.core.errors import BridgeError, invalid, not_found
from app.providers.device.mounting import mount_device
from app.runtime.authentication import bad_key, bearer
from app.runtime.context import RequestContext
from app.runtime.devices.session import Session
from app.runtime.service import Service
from app.web.asgi import Receive, Scope, Send
from app.web.gate import refuse
from app.web.http import context_of, error_of

HELLO_SECONDS = 30

_FRAMES: msgspec.json.Decoder[FromDevice] = msgspec.json.Decoder(FromDevice)


class Gone(Exception):
    """The socket has closed."""


async def serve_device(service: Service, scope: Scope, receive: Receive, send: Send) -> None:
    try:
        device_id, context = _device_id(scope), context_of(scope)
        _check_may_be_a_device(service, context, device_id)
    except BridgeError as error:
        return await refuse(error, scope, receive, send)
    await receive()
    await send({"type": "websocket.accept", "subprotocol": None, "headers": []})
    session = Session(device_id, context, send)
    try:
        await _greet(service, session, context, receive)
        # From here on it is no request in progress. The number of mounts bounds such sockets.
        context.allowance.end()
        while session.is_open:
            await _hear(session, await _next_frame(receive))
    except Gone:
        pass
    except Exception as cause:
        session.refuse(error_of(cause, scope))
    finally:
        await session.finish()
        if session.path:
            await service.switchboard.remove(session)


def _device_id(scope: Scope) -> str:
    if scope["path"].lower().removesuffix("/") != SOCKET_PATH:
        raise not_found()
    if not bearer(scope):
        raise bad_key()
    device_id = dict(parse_qsl(scope["query_string"].decode("latin-1"))).get("deviceId", "")
    if not re.match(DEVICE_ID, device_id):
        raise invalid("Give `?deviceId=`, with up to 128 of A-Z, a-z, 0-9, `.`, `_` and `-`.", "bad_device_id")
    return device_id


def _check_may_be_a_device(service: Service, context: RequestContext, device_id: str) -> None:
    """Refuses a key that may register nowhere before it can send a frame of many megabytes."""
    if not context.principal.node_rules("register").allow:
        with service.audit.recording(context.principal, context.request_id, "http", SOCKET_PATH) as record:
            record.subject = device_id
            message = "A device needs a key that may `register` at its path."
            raise BridgeError("permission_denied", message, reason="may_not_register")


async def _greet(service: Service, session: Session, context: RequestContext, receive: Receive) -> None:
    try:
        async with asyncio.timeout(HELLO_SECONDS):
            while isinstance(hello := await _next_frame(receive), Ping | Pong):
                await _hear(session, hello)
    except TimeoutError:
        message = f"No `hello` came in {HELLO_SECONDS} s."
        raise BridgeError("unavailable", message, reason="no_hello", retryable=True) from None
    if not isinstance(hello, Hello):
        raise invalid("The first frame must be `hello`.", "bad_frame")
    await context.hold(len(hello.expose))
    await context.confirm()
    with service.audit.recording(context.principal, context.request_id, "http", SOCKET_PATH) as record:
        record.subject = session.device_id
        ready = await mount_device(service, session, hello)
    await session.tell(ready)
    service.switchboard.add(session)


async def _hear(session: Session, frame: FromDevice) -> None:
    match frame:
        case Answer():
            session.hear(frame)
        case Ping():
            await session.tell(Pong())
        case Hello():
            raise invalid("`hello` is said once. To expose something else, connect again.", "bad_frame")


async def _next_frame(receive: Receive) -> FromDevice:
    message: Any = await receive()
    if message["type"] != "websocket.receive":
        raise Gone
    if message.get("text") is None:
        raise invalid("A frame is JSON text, not binary.", "bad_frame")
    try:
        return _FRAMES.decode(message["text"])
    except (msgspec.MsgspecError, RecursionError) as error:
        raise invalid(f"That is not a device's frame: {str(error)[:300]}.", "bad_frame") from None
