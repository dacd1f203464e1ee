"""Upstream credentials: encrypted in the database, decrypted in memory for the call path."""

import base64
import hashlib
import logging
from functools import cached_property
from typing import TYPE_CHECKING

from app.core import home
from app.core.errors import BridgeError
from app.settings import Settings
from app.state.change_feed import ChangeFeed
from app.storage import secrets
from app.storage.database import Database

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

log = logging.getLogger(__name__)


class Cipher:
    """Encrypts with the first of some comma-separated keys, and decrypts with any."""

    def __init__(self, keys: str) -> None:
        self._digests = [hashlib.sha256(key.strip().encode()).digest() for key in keys.split(",")]

    @classmethod
    def of(cls, settings: Settings) -> "Cipher":
        return cls(settings.secret_key or home.read(settings.home_path, home.SECRET_KEY) or "")

    def encrypt(self, value: str) -> str:
        return self._keys[0].encrypt(value.encode()).decode()

    def decrypt(self, ciphertext: str) -> str | None:
        return _decrypt(ciphertext, self._keys)

    def is_current(self, ciphertext: str) -> bool:
        return _decrypt(ciphertext, self._keys[:1]) is not None

    @cached_property
    def _keys(self) -> list["Fernet"]:
        # The library takes 8 MB, which a service without secrets is spared.
        from cryptography.fernet import Fernet

        return [Fernet(base64.urlsafe_b64encode(digest)) for digest in self._digests]


def _decrypt(ciphertext: str, keys: list["Fernet"]) -> str | None:
    from cryptography.fernet import InvalidToken, MultiFernet

    try:
        return MultiFernet(keys).decrypt(ciphertext).decode()
    except InvalidToken:
        return None


class Vault:
    def __init__(self, database: Database, feed: ChangeFeed, cipher: Cipher) -> None:
        self.cipher = cipher
        self._database = database
        self._feed = feed
        self._values: dict[str, str] = {}
        feed.listen("secrets", self._reload)

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def get(self, name: str) -> str | None:
        return self._values.get(name)

    async def set(self, name: str, value: str) -> None:
        await self._feed.write(secrets.put, name, self.cipher.encrypt(value))

    async def rotate(self, name: str, value: str) -> None:
        """Replaces the value that `get` gives now. Raises if an admin has set or deleted the secret meanwhile."""
        known, cipher = self.get(name), self.cipher
        if not await self._feed.write(
            secrets.replace, name, cipher.encrypt(value), lambda stored: cipher.decrypt(stored) == known
        ):
            raise BridgeError("conflict", f"The secret `{name}` has changed.", reason="secret_changed")

    async def _reload(self, _: list[str] | None) -> None:
        values = {}
        for secret in await self._database.read(secrets.every):
            value = self.cipher.decrypt(secret.ciphertext)
            if value is None:
                log.error("The secret %r cannot be decrypted: replicas must share SPECBRIDGE_SECRET_KEY.", secret.name)
            else:
                values[secret.name] = value
        self._values = values
