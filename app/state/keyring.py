"""Finds who holds a key, from its secret."""

from cachetools import LRUCache
from msgspec import Struct

from app.core.access import KeyRecord, digest
from app.core.principal import Principal
from app.state.change_feed import ChangeFeed
from app.storage import keys
from app.storage.database import Database

CACHED_KEYS = 10_000


class Key(Struct):
    record: KeyRecord
    principal: Principal


class Keyring:
    def __init__(self, database: Database, feed: ChangeFeed) -> None:
        self._database = database
        self._feed = feed
        self._known: LRUCache[str, Key] = LRUCache(CACHED_KEYS)
        feed.listen("keys", self._forget)

    async def principal_of(self, secret: str) -> Principal | None:
        key = await self.valid(digest(secret))
        return key.principal if key else None

    async def valid(self, secret_digest: str) -> Key | None:
        """Finds a key, unless it is disabled or has expired."""
        await self._feed.keep_up()
        # Held across the read, so that a key revoked meanwhile lands in a cache that was already thrown away.
        known = self._known
        key = known.get(secret_digest)
        if key is None and (record := await self._database.read(keys.by_digest, secret_digest)):
            key = known[secret_digest] = Key(record, Principal.of_key(record))
        return key if key and key.record.is_valid else None

    async def _forget(self, _: list[str] | None) -> None:
        self._known = LRUCache(CACHED_KEYS)
