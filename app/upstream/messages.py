"""What passes between the catalog and an upstream."""

from typing import Any

from msgspec import Struct
from yarl import URL

from app.upstream.net.addresses import web_url
from app.upstream.spliced import Spliced

MOCK_HEADER = "x-specbridge-mock"
NOTICE_HEADER = "x-specbridge-notice"
"""Holds `Reply.notice` among the reply's headers."""


class Request(Struct):
    method: str
    url: str
    """Absolute and already percent-encoded. It goes out exactly as it is."""
    headers: dict[str, str]
    body: bytes | Spliced | None = None


class Blocks(Struct):
    """The result of an MCP server's tool, for a caller that speaks MCP too. Each part is JSON."""

    media: bytes
    """Its images and sounds, unless they are too large."""
    content: bytes | None = None
    """All its blocks, unless they are too large for a model."""
    structured: bytes | None = None


class Reply(Struct):
    status: int
    headers: dict[str, str]
    """With lower-case names, credentials masked and no `set-cookie`."""
    json: bytes
    """The body as valid JSON: itself, a string for text or an empty body, `{contentType, base64}` for binary."""
    binary_type: str | None = None
    """The media type of a binary body, without parameters: `image/png`. None for JSON and text."""
    notice: str | None = None
    """What the caller must be told beside the body."""
    after_write: bool = False
    """A write was redirected, and this is the reply to the GET that followed."""
    repeatable: bool | None = None
    """Whether the call only reads. None leaves that to its method."""
    sent_credential: bool = False
    refused_account: str | None = None
    """With a 401: the binding whose account was sent."""
    missing_prefix: tuple[str, str] | None = None
    """With a 401: a binding's `prefix` field, and the word that the API seems to want there."""
    url: URL | None = None
    """What answered, after any redirects."""
    was_read: bool = False
    """Whether a `Reader` made it, from the body as that arrived."""
    advice: str = "An admin sets this API's credential in the spec's `auth`."
    """With a 401: what to do about it."""
    blocks: Blocks | None = None

    def resolve(self, link: str) -> str:
        """Makes a link in this reply absolute. A well-formed one may be signed, so it is kept byte for byte."""
        return str(web_url(link, self.url, encoded=link.isascii() and " " not in link.strip()) or "")

    @property
    def base64(self) -> str:
        """A binary body's bytes, taken out of `json` without parsing it."""
        return str(memoryview(self.json)[self.json.rindex(b'"', 0, -2) + 1 : -2], "ascii")


class Preview(Struct, omit_defaults=True):
    """A request as a dry run shows it, with credentials masked."""

    method: str
    url: str
    headers: dict[str, str]
    body: Any = None
    """The text that would be sent, or `{contentType, base64}`."""
    mock: bool = False
    """Whether mock mode would answer in place of the server."""
