"""Keys and their scopes, as they are stored."""

import hashlib
import secrets
from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta

from app.core.wire import Input, Output, Text, now
from ingest.model import Effect

Action = Literal["read", "write", "call", "register", "admin"]

ADMIN_KEY_ID = "admin"
APIS = "apis"


class Scope(Input):
    pattern: Annotated[
        Text, Meta(min_length=1, max_length=1000, description="A tree path. `*` is one segment, `**` any number.")
    ]
    actions: Annotated[list[Action], Meta(min_length=1)]
    effect: Literal["allow", "deny", "approve"] | None = None
    effects: Annotated[list[Effect], Meta(min_length=1, description="Only tools with these effects.")] | None = None

    def __post_init__(self) -> None:
        # Such a pattern would match nothing, which for a deny is a hole that nobody sees.
        if any(not segment or ("*" in segment and segment not in ("*", "**")) for segment in self.segments):
            raise ValueError("A pattern matches whole segments: use a name, `*` or `**` between slashes")

    @property
    def segments(self) -> tuple[str, ...]:
        return tuple(self.pattern.strip("/").lower().split("/"))


Scopes = Annotated[list[Scope], Meta(max_length=1000)]
Expiry = Annotated[datetime, Meta(tz=True)]
RateLimit = Annotated[str, Meta(description="Endpoint calls, such as `60/minute`.")]


class KeyRecord(Output):
    id: str
    owner: str
    scopes: list[Scope]
    created_at: datetime
    description: str | None = None
    expires_at: datetime | None = None
    disabled: bool = False
    register_paths: list[str] | None = None
    rate_limit: str | None = None

    @property
    def is_valid(self) -> bool:
        return not self.disabled and (self.expires_at is None or now() < self.expires_at)


def in_utc(expiry: datetime) -> datetime:
    try:
        return expiry.astimezone(UTC)
    except OverflowError:
        raise ValueError("`expiresAt` must fall in the years 1 to 9999, in UTC") from None


def new_secret() -> str:
    return "tbk_" + secrets.token_urlsafe(16)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
