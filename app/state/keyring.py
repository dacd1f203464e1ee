"""Turns a Bearer secret into its key."""

from cachetools import LRUCache

from app.core.access import Key, digest
from app.core.errors import BridgeError
from app.state.change_feed import ChangeFeed
from app.storage import keys
from app.storage.database import Database

CACHED_KEYS = 10_000


class Keyring:
    def __init__(self, database: Database, feed: ChangeFeed) -> None:
        self._database = database
        self._feed = feed
        self._known: LRUCache[str, Key] = LRUCache(CACHED_KEYS)
        feed.listen("keys", self._forget)

    async def authenticate(self, secret: str) -> Key:
        key = await self._find(digest(secret)) if secret else None
        if key is None or not key.is_valid:
            message = "The key is missing, unknown, expired or disabled. Send `Authorization: Bearer <key>`."
            raise BridgeError("permission_denied", message, status=401, headers={"www-authenticate": "Bearer"})
        return key

    async def _find(self, secret_digest: str) -> Key | None:
        await self._feed.keep_up()
        # Held across the read, so that a key revoked meanwhile lands in a cache that was already thrown away.
        known = self._known
        key = known.get(secret_digest)
        if key is None and (record := await self._database.read(keys.by_digest, secret_digest)):
            key = known[secret_digest] = Key(record)
        return key

    async def _forget(self, _: list[str] | None) -> None:
        self._known = LRUCache(CACHED_KEYS)
