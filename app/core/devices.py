"""What is kept of a device: what it exposes, whether it is there, and the operations in its Mailbox."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct

from app.core.wire import END, ONE_LINE, Input, Output, now

DEVICE = "device"
DEVICE_ID = r"^[A-Za-z0-9._-]{1,128}" + END
DELIVERY_HEADER = "x-tb-delivery"
STALE_AFTER = timedelta(seconds=90)
DAY_SECONDS = 86_400
LONGEST_TTL_SECONDS = 7 * DAY_SECONDS
MAILBOX_BYTES = 256 * 1024
"""The most that an operation's arguments, or its result, may have."""

DeviceId = Annotated[str, Meta(pattern=DEVICE_ID)]
Channels = Literal["realtime", "mailbox", "both"]
"""The ways by which a command can be reached."""
Mode = Literal["realtime", "mailbox", "fallback"]
Outcome = Literal["succeeded", "rejected", "failed", "result_unknown"]
State = Literal["queued", "claimed", "succeeded", "rejected", "failed", "result_unknown", "cancelled", "expired"]
UNFINISHED: tuple[State, ...] = ("queued", "claimed")


class Delivery(Input):
    """`~delivery`: the way that one call is to take."""

    mode: Mode
    ttl_seconds: Annotated[int, Meta(ge=1, le=LONGEST_TTL_SECONDS)] | None = None
    idempotency_key: Annotated[str, Meta(min_length=1, max_length=255, pattern=ONE_LINE)] | None = None


class ExposedNode(Output):
    path: str
    """Below the device's mount."""
    kind: str
    description: str
    capabilities: list[str] = []
    queues: dict[str, Channels] = {}
    """Those of its commands that are not just `realtime`."""
    read_only: bool = False


class Presence(Output):
    state: Literal["online", "offline", "stale"]
    last_seen_at: datetime | None = None


class Whereabouts(Struct, gc=False):
    """Where a device's socket is. One that is offline has no `session` and no `replica`."""

    path: str
    device_id: str
    session: str | None
    replica: str | None
    last_seen_at: datetime

    def is_away_since(self, moment: datetime) -> bool:
        return self.presence.state != "online" and self.last_seen_at < moment

    @property
    def presence(self) -> Presence:
        if self.session is None:
            return Presence("offline", self.last_seen_at)
        return Presence("stale" if now() - self.last_seen_at > STALE_AFTER else "online", self.last_seen_at)


class Caller(Output):
    key_id: str
    owner: str


class Operation(Output, kw_only=True):
    operation_id: str
    command_id: str
    device_id: str
    mount_path: str
    target_path: str
    caller: Caller
    trace_id: str
    state: State
    attempt: int
    execution_may_have_occurred: bool
    """Whether a device may have run it without saying how that ended."""
    created_at: datetime
    updated_at: datetime
    expires_at: datetime
    lease_until: datetime | None = None
    cancel_requested_at: datetime | None = None
    terminal_at: datetime | None = None
    result: Any = None
    error: Any = None


class Claim(Output, kw_only=True):
    """An operation as the device that is to run it sees it."""

    operation_id: str
    command_id: str
    target_path: str
    path: str
    arguments: Raw
    caller: Caller
    trace_id: str
    created_at: datetime
    expires_at: datetime
    attempt: int
    lease_id: str
    lease_until: datetime
    cancel_requested_at: datetime | None = None
    claimed_elsewhere: bool = False
    """Whether an earlier attempt went to another `journal` than the one that this claim named."""


class Claimed(Output):
    server_now: datetime
    operation: Claim | None = None


class Renewed(Output):
    server_now: datetime
    lease_until: datetime
    cancel_requested_at: datetime | None = None
