"""What passes between the catalog and an upstream."""

from typing import Any

from msgspec import Struct


class Request(Struct):
    method: str
    url: str
    """Absolute and already percent-encoded. It goes out exactly as it is."""
    headers: dict[str, str]
    body: bytes | None = None


class Reply(Struct):
    status: int
    headers: dict[str, str]
    """With lower-case names, credentials masked and no `set-cookie`."""
    json: bytes
    """The body as valid JSON: itself, a string for text or an empty body, `{contentType, base64}` for binary."""
    sent_credential: bool = False


class Preview(Struct, omit_defaults=True):
    """A request as a dry run shows it, with credentials masked."""

    method: str
    url: str
    headers: dict[str, str]
    body: Any = None
    """The text that would be sent, or `{contentType, base64}`."""
