"""Signed links, by which a person downloads one file without a key."""

import hmac
import re
import secrets
from base64 import urlsafe_b64encode
from datetime import datetime
from math import ceil
from time import time
from urllib.parse import parse_qsl

from sqlalchemy import Connection

from app.core.errors import BridgeError
from app.core.principal import Principal
from app.runtime.authentication import AsgiScope
from app.runtime.context import RequestContext
from app.settings import Settings
from app.storage import files, grants, keys, replies
from app.storage.database import Database

LINKED = re.compile("/~files/((?:file|reply)_[0-9a-f]{24})")


class LinkHolder(Principal):
    """Someone who follows a link. They have no scopes, and limits of their own, so as not to crowd out the owner."""

    def __init__(self, file_owner: str) -> None:
        super().__init__(f"link:{file_owner}", "link", ())
        self.file_owner = file_owner


class Links:
    """Makes links, and authenticates those who follow one."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self._database = database

    def to(self, context: RequestContext, path: str, link_key: str, expiry: datetime) -> str | None:
        """Makes a link that ends no later than its file. There is none where the service has no address."""
        address = context.address()
        expires = str(ceil(min(time() + self._settings.file_link_seconds, expiry.timestamp())))
        return f"{address}/~files/{path}?expires={expires}&signature={_signed(link_key, expires)}" if address else None

    async def authenticate(self, scope: AsgiScope) -> Principal | None:
        linked = LINKED.fullmatch(scope.get("path", "")) if scope.get("method") == "GET" else None
        query = dict(parse_qsl(scope["query_string"].decode("latin-1"))) if linked else {}
        if not linked or "signature" not in query:
            return None
        expires = query.get("expires", "")
        if re.fullmatch("[0-9]{1,12}", expires) and time() < int(expires):
            owner, link_key = await self._database.read(_signer_of, linked[1])
            if link_key and hmac.compare_digest(_signed(link_key, expires).encode(), query["signature"].encode()):
                return LinkHolder(owner)
        message = "This link has expired or was changed, or its file is gone. Ask whoever gave it for a new one."
        raise BridgeError("permission_denied", message, reason="bad_link")


def new_link_key() -> str:
    return secrets.token_urlsafe(24)


def owner_of(principal: Principal) -> str:
    """Says whose files a principal reads."""
    return principal.file_owner if isinstance(principal, LinkHolder) else principal.id


def _signer_of(connection: Connection, path: str) -> tuple[str, str | None]:
    """Gives a file's owner and link key. A key that is disabled or has expired takes its links along."""
    found = files.find(connection, path) or replies.facts(connection, path)
    key = keys.by_id(connection, grants.holder_of(connection, found.key_id) or found.key_id) if found else None
    return (found.key_id, found.link_key) if found and (key is None or key.is_valid) else ("", None)


def _signed(link_key: str, expires: str) -> str:
    # A model copies the link, and pays for every character.
    return urlsafe_b64encode(hmac.digest(link_key.encode(), expires.encode(), "sha256")[:18]).decode()
