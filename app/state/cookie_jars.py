"""The jars of `keepCookies`, encrypted in the database. Every call reads its jar, so all replicas see a login."""

from collections.abc import Callable

from app.state.vault import Cipher
from app.storage import cookie_jars
from app.storage.database import Database


class CookieJars:
    """A jar that no key decrypts counts as empty: its caller logs in again."""

    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database = database
        self._cipher = cipher

    async def load(self, spec_id: str, caller: str) -> str | None:
        return self._decrypt(await self._database.read(cookie_jars.get, spec_id, caller))

    async def change(self, spec_id: str, caller: str, change: Callable[[str | None], str]) -> None:
        def changed(ciphertext: str | None) -> str:
            return self._cipher.encrypt(change(self._decrypt(ciphertext)))

        await self._database.write(cookie_jars.change, spec_id, caller, changed)

    def _decrypt(self, ciphertext: str | None) -> str | None:
        return self._cipher.decrypt(ciphertext) if ciphertext else None
