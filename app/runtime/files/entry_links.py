"""The links in an entry's `$ref`, by which one version of it is downloaded without a key."""

import re
from time import time

import msgspec
from msgspec import Struct

from app.core.errors import BridgeError
from app.core.principal import Principal
from app.core.wire import decoded
from app.runtime.authentication import AsgiScope
from app.runtime.context import RequestContext
from app.runtime.files.links import LinkHolder
from app.settings import Settings
from app.state.vault import Cipher
from app.storage.callers import has_access
from app.storage.database import Database

LINKED = re.compile(r"/~ref/(.*)")


class EntryLink(Struct, array_like=True, tag="ref"):
    uri: str
    version: str
    caller: str
    holder: str
    is_key: bool
    expires: float


class EntryLinkHolder(LinkHolder):
    def __init__(self, link: EntryLink) -> None:
        super().__init__(link.caller)
        self.link = link


class EntryLinks:
    """Makes links, and authenticates those who follow one. A link holds all that it needs, so none is stored."""

    def __init__(self, settings: Settings, database: Database, cipher: Cipher) -> None:
        self._settings = settings
        self._database = database
        self._cipher = cipher

    def to(self, context: RequestContext, uri: str, version: str) -> str:
        principal, expires = context.principal, round(time() + self._settings.entry_link_seconds, 1)
        link = EntryLink(uri, version, principal.id, principal.holder, principal.is_key, expires)
        return f"{context.address()}/~ref/{self._cipher.encrypt(msgspec.json.encode(link).decode()).rstrip('=')}"

    async def authenticate(self, scope: AsgiScope) -> Principal | None:
        linked = LINKED.fullmatch(scope.get("path", "")) if scope.get("method") == "GET" else None
        if not linked:
            return None
        link = self._read(linked[1])
        # An entry outlasts whoever read it, but their links end with their access.
        if (
            link
            and time() < link.expires
            and await self._database.read(has_access, link.caller, link.holder, link.is_key)
        ):
            return EntryLinkHolder(link)
        message = "This link has expired or was changed. Read the entry again for a new one."
        raise BridgeError("not_found", message, reason="bad_link")

    def _read(self, token: str) -> EntryLink | None:
        text = self._cipher.decrypt(token + "=" * (-len(token) % 4)) if token.isascii() else None
        return decoded(text.encode(), EntryLink) if text else None
