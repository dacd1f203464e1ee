"""The frames on a device's WebSocket. Either side ignores a field that it does not know."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import Raw, Struct

from app.core.devices import Caller
from app.core.errors import Code, ErrorBody
from app.core.wire import Output

SOCKET_PATH = "/system/device/ws"
NORMAL_CLOSURE, POLICY_VIOLATION, TRY_AGAIN = 1000, 1008, 1012
REPLACED = "replaced"
"""The reason with which a socket is closed when its device has connected again."""
ABSENT = Raw(b"")
"""It is not JSON. A field is left out only if it holds this very object."""


class Frame(Struct, tag_field="type", rename="camel", omit_defaults=True):
    @property
    def text(self) -> str:
        return msgspec.json.encode(self).decode()


class Fault(Struct, omit_defaults=True):
    """An error as a device words it."""

    code: Code
    message: str
    retryable: bool = False
    reason: str = "device_error"
    details: dict[str, Any] = {}
    upstream: Any = None


class CallContext(Output):
    caller: Caller
    trace_id: str
    created_at: datetime
    expires_at: datetime


class Hello(Frame, tag="hello"):
    device_id: str
    expose: Raw
    mount_path: str | None = None
    description: str | None = None
    wake: bool = False
    """Asks for `wake` frames."""


class Ready(Frame, tag="ready"):
    mount_path: str
    warnings: list[str] = []


class Refusal(Frame, tag="error"):
    error: ErrorBody


class CallFrame(Frame, tag="call"):
    id: str
    path: str
    arguments: Raw
    context: CallContext


class Answer(Frame, tag="result"):
    id: str
    ok: bool
    value: Raw = ABSENT
    error: Raw = ABSENT


class Cancel(Frame, tag="cancel"):
    id: str


class Wake(Frame, tag="wake"):
    """Says that there is something to claim in the Mailbox."""


class Ping(Frame, tag="ping"):
    pass


class Pong(Frame, tag="pong"):
    pass


FromDevice = Hello | Answer | Ping | Pong
FromGateway = Ready | Refusal | CallFrame | Cancel | Wake | Ping | Pong
