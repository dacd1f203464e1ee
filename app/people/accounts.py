"""Callers' own credentials: encrypted in the database, and read into memory one by one as calls need them."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import monotonic

from cachetools import LRUCache
from msgspec import Struct

from app.core.errors import BridgeError
from app.state.change_feed import ChangeFeed
from app.state.leases import Leases
from app.state.vault import Vault
from app.storage import accounts
from app.storage.accounts import Slot
from app.storage.database import Database
from app.upstream.auth.secrets import ACCOUNT

CACHED_ACCOUNTS = 50_000
READ_AT_ONCE = 500


class Connected(Struct):
    value: str
    origins: frozenset[str]


class Accounts:
    """Holds the accounts. To the code that sends calls, each is a secret whose name starts with `ACCOUNT`."""

    def __init__(self, database: Database, feed: ChangeFeed, vault: Vault) -> None:
        self._database = database
        self._feed = feed
        self._vault = vault
        self._known: LRUCache[str, Connected | None] = LRUCache(CACHED_ACCOUNTS)
        self._loading: Counter[str] = Counter()
        feed.listen("account", self._reload)

    async def load(self, account_id: str) -> Connected | None:
        if account_id not in self._known:
            self._loading[account_id] += 1
            try:
                found = await self._read([account_id])
            finally:
                self._loading -= Counter([account_id])
            # A change that came meanwhile has put a newer one there.
            self._known.setdefault(account_id, found.get(account_id))
        return self._known[account_id]

    async def set(self, slot: Slot, origins: list[str], value: str) -> None:
        await self._feed.write(accounts.put, slot, origins, self._vault.cipher.encrypt(value))

    def secret(self, name: str) -> str | None:
        """Gives a stored secret, or an account that was loaded."""
        if not name.startswith(ACCOUNT):
            return self._vault.get(name)
        account = self._known.get(name.removeprefix(ACCOUNT))
        return account.value if account else None

    async def rotate(self, name: str, value: str) -> None:
        """Replaces the value that `secret` gives now. Raises if it was set or deleted meanwhile."""
        if not name.startswith(ACCOUNT):
            await self._vault.rotate(name, value)
            return
        known, cipher, account_id = self.secret(name), self._vault.cipher, name.removeprefix(ACCOUNT)
        ciphertext = cipher.encrypt(value)
        if not await self._feed.write(
            accounts.replace, account_id, ciphertext, lambda was: cipher.decrypt(was) == known
        ):
            raise BridgeError("conflict", "The account has changed.", reason="secret_changed")

    @asynccontextmanager
    async def lease(self, name: str) -> AsyncIterator[None]:
        """Keeps other replicas from rotating a secret or an account. Inside, `secret` gives its newest value."""
        async with Leases(self._database).hold(f"secret/{name}"):
            await self._feed.catch_up(monotonic())
            yield

    async def _reload(self, changed: list[str] | None) -> None:
        """Reads them again at once, since a call in progress may be about to ask for one."""
        if changed is None or "" in changed:
            changed = [*self._known, *self._loading]
        wanted = [each for each in changed if each in self._known or each in self._loading]
        for start in range(0, len(wanted), READ_AT_ONCE):
            found = await self._read(some := wanted[start : start + READ_AT_ONCE])
            self._known.update({each: found.get(each) for each in some})

    async def _read(self, account_ids: list[str]) -> dict[str, Connected]:
        return {
            account.slot.id: Connected(value, frozenset(account.origins))
            for account in await self._database.read(accounts.by_ids, account_ids)
            if (value := self._vault.cipher.decrypt(account.ciphertext))
        }
