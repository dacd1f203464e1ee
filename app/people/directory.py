"""The people who have signed in, with claims that are asked for again before they grow old."""

import asyncio
from datetime import timedelta
from typing import Any

from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from app.core import logs
from app.core.errors import BridgeError
from app.core.people import PERSON, Person, Role
from app.core.wire import now
from app.people.identity import IdentityProvider, Refused
from app.settings import Settings
from app.state.change_feed import ChangeFeed
from app.state.leases import Leases
from app.state.mirror import Mirror
from app.state.vault import Cipher
from app.storage import changes, people
from app.storage.database import Database
from app.upstream.error_replies import one_line

CACHED_PEOPLE = 20_000
RETRY_SECONDS = 2
NAMING_CLAIMS = ("preferred_username", "email", "name", "sub")


class Known(Struct):
    person: Person
    is_renewable: bool
    """Whether there is a refresh token with which to ask again."""


class Directory:
    def __init__(
        self, settings: Settings, database: Database, feed: ChangeFeed, cipher: Cipher, provider: IdentityProvider
    ) -> None:
        self.roles = Mirror(database, feed, "roles", people.every_role)
        self._issuer = settings.oidc_issuer.rstrip("/")
        self._settings = settings
        self._database = database
        self._feed = feed
        self._cipher = cipher
        self._provider = provider
        self._known: LRUCache[str, Known] = LRUCache(CACHED_PEOPLE)
        self._checks: dict[str, asyncio.Task[Known | BridgeError | None]] = {}
        feed.listen("people", self._forget)

    def roles_of(self, person: Person) -> list[Role]:
        return [role for role in self.roles.rows.values() if role.fits(person.claims)]

    def person_with(self, claims: dict[str, Any]) -> Person:
        names = (one_line(claims[each]) for each in NAMING_CLAIMS if isinstance(claims.get(each), str))
        # Never empty, since a principal without a name is taken for a key.
        name = next(filter(None, names), PERSON)
        return Person(PERSON + claims["sub"], name, self._issuer, claims, now())

    async def admit(self, person: Person, issued: dict[str, Any]) -> None:
        """Notes a sign-in."""

        def put(connection: Connection) -> None:
            changes.begin(connection)
            if (known := people.find(connection, person.id)) and known[0].issuer != person.issuer:
                # They would be given the other's accounts.
                raise Refused(
                    f"Someone from another identity provider has the id {person.id}. "
                    "An admin must remove that person first."
                )
            people.put(connection, person, self._ciphertext(issued), is_sign_in=True)
            changes.mark(connection, "people")

        await self._feed.write(put)

    async def turn_away(self, person: Person, issued: dict[str, Any]) -> None:
        """Notes a sign-in that no role matches. Someone who is known loses what their earlier claims gave."""
        known = await self._database.read(people.find, person.id)
        if known and known[0].issuer == person.issuer:
            await self._feed.write(people.put, person, self._ciphertext(issued), is_sign_in=False)

    async def present(self, person_id: str) -> Person | None:
        """Gives a person with claims that are recent enough to act on, or None if they must sign in again."""
        cache = self._known
        known = cache.get(person_id)
        if known is None and (stored := await self._database.read(people.find, person_id)):
            known = cache[person_id] = Known(stored[0], bool(stored[1]))
        if known is None or known.person.issuer != self._issuer:
            return None
        age = (now() - known.person.checked_at).total_seconds()
        if not known.is_renewable:
            return known.person if age < self._settings.session_seconds else None
        # Asked early and in the background, so that someone at work neither waits nor notices a short outage.
        if age > self._settings.oidc_recheck_seconds / 2:
            check = self._checks.get(person_id) or self._start_check(person_id)
            if age > self._settings.oidc_recheck_seconds:
                if isinstance(found := await asyncio.shield(check), BridgeError):
                    raise found.with_traceback(None)
                return found.person if found else None
        return known.person

    async def close(self) -> None:
        """Waits for the checks under way, since one may hold the only copy of a refresh token."""
        await asyncio.gather(*self._checks.values(), return_exceptions=True)

    def _start_check(self, person_id: str) -> "asyncio.Task[Known | BridgeError | None]":
        async def check() -> Known | BridgeError | None:
            pause = 0
            try:
                async with Leases(self._database).hold(f"person/{person_id}"):
                    known = await self._ask_again(person_id)
                # Not stored in the cache, which a removal may have emptied meanwhile.
                self._known.pop(person_id, None)
                return known
            except BridgeError as error:
                logs.outage("The identity provider", str(error))
                pause = RETRY_SECONDS
                return error
            finally:
                asyncio.get_running_loop().call_later(pause, self._checks.pop, person_id)

        self._checks[person_id] = asyncio.create_task(check())
        return self._checks[person_id]

    async def _ask_again(self, person_id: str) -> Known | None:
        stored = await self._database.read(people.find, person_id)
        refresh_token = stored and stored[1] and self._cipher.decrypt(stored[1])
        if not (stored and refresh_token):
            return None
        person = stored[0]
        # Another replica may have asked while this one waited for the lease.
        if now() - person.checked_at < timedelta(seconds=self._settings.oidc_recheck_seconds / 2):
            return Known(person, True)
        try:
            issued = await self._provider.refresh(refresh_token)
            # Stored first, since the old one may be spent whether or not the rest succeeds.
            await self._database.write(people.renew, person_id, self._ciphertext(issued))
            claims = await self._provider.claims_in(issued)
            if PERSON + claims["sub"] != person_id:
                raise Refused("The identity provider answered about someone else.")
        except Refused:
            await self._feed.write(people.sign_out, person_id)
            return None
        person = replace(person, claims=claims, checked_at=now())
        await self._feed.write(people.put, person, None, is_sign_in=False)
        return Known(person, True)

    def _ciphertext(self, issued: dict[str, Any]) -> str | None:
        token = issued.get("refresh_token")
        return self._cipher.encrypt(token) if token and isinstance(token, str) else None

    async def _forget(self, _: list[str] | None) -> None:
        self._known = LRUCache(CACHED_PEOPLE)
