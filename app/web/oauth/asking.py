"""A client's request for a grant, and the answers that go back to it through the browser."""

from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

from msgspec import Struct

from app.core.errors import BridgeError
from app.storage.clients import Client


class Asked(Struct):
    client: Client
    redirect_uri: str
    state: str | None
    resource: str
    terms: dict[str, Any]
    """What the code is later checked against."""

    def answer(self, address: str, **fields: str) -> str:
        return _with(self.redirect_uri, **fields, iss=address, **({} if self.state is None else {"state": self.state}))


class SentBack(BridgeError):
    """A faulty request of a client that can be told so."""

    def __init__(self, location: str, address: str) -> None:
        message = parse_qs(urlsplit(location).query)["error_description"][-1]
        super().__init__("invalid_argument", message, reason="bad_authorization_request")
        self.location = _with(location, iss=address)


def _with(uri: str, **fields: str) -> str:
    return f"{uri}{'&' if '?' in uri else '?'}{urlencode(fields)}"
