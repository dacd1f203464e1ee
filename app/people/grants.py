"""Issues the tokens of sessions and clients, and finds who is calling with one."""

from datetime import datetime, timedelta
from secrets import token_hex, token_urlsafe
from typing import Any

from cachetools import LRUCache
from msgspec import Struct

from app.core.access import digest
from app.core.errors import not_found
from app.core.people import Grant, Narrowing
from app.core.principal import Principal
from app.core.wire import now
from app.people.directory import Directory
from app.settings import Settings
from app.state.change_feed import ChangeFeed
from app.state.keyring import Keyring
from app.storage import grants
from app.storage.clients import Client
from app.storage.database import Database
from app.storage.grants import Kind, Token

CACHED_TOKENS = 20_000
CODE_SECONDS = 60
PREFIXES: dict[Kind, str] = {"session": "sbs_", "code": "sbc_", "access": "sba_", "refresh": "sbr_"}


class Found(Struct):
    token: Token
    grant: Grant
    basis: object = None
    """The key, or the person and the roles, that `principal` was made from."""
    principal: Principal | None = None


class Issued(Struct):
    access_token: str
    refresh_token: str


class Grants:
    def __init__(
        self, settings: Settings, database: Database, feed: ChangeFeed, keyring: Keyring, directory: Directory
    ) -> None:
        self._settings = settings
        self._database = database
        self._feed = feed
        self._keyring = keyring
        self._directory = directory
        self._known: LRUCache[str, Found] = LRUCache(CACHED_TOKENS)
        feed.listen("people", self._forget)

    async def principal_of(self, secret: str, kind: Kind) -> Principal | None:
        """Finds the caller who has a valid access token or session."""
        if not secret.startswith(PREFIXES[kind]):
            return None
        await self._feed.keep_up()
        # Held across the read, so that a grant revoked meanwhile lands in a cache that was already thrown away.
        known = self._known
        found = known.get(secret_digest := digest(secret))
        if found is None and (found := await self.find(secret, kind)):
            known[secret_digest] = found
        return await self.acting(found) if found and now() < found.token.expires_at else None

    async def find(self, secret: str, kind: Kind) -> Found | None:
        """Finds a token, also a code or a refresh token that is spent."""
        stored = await self._database.read(grants.by_token, digest(_family(secret) if kind == "refresh" else secret))
        return Found(*stored) if stored and stored[0].kind == kind else None

    async def acting(self, found: Found) -> Principal | None:
        """Gives a grant the present rights of its key or person. None if they have none."""
        await self._feed.keep_up()
        grant = found.grant
        if grant.key_digest:
            key = await self._keyring.valid(grant.key_digest)
            if found.basis is not key:
                found.basis, found.principal = key, Principal.of_key(key.record, grant) if key else None
        else:
            person = await self._directory.present(grant.holder)
            if found.basis != (basis := (person, self._directory.roles.rows)):
                found.basis, found.principal = basis, None
                if person and (roles := self._directory.roles_of(person)):
                    scopes = [scope for role in roles for scope in role.scopes]
                    found.principal = Principal(person.id, person.id, scopes, person=person.name, grant=grant)
        return found.principal

    async def open_session(self, person_id: str) -> str:
        grant, secret = Grant(id=_new_id(), holder=person_id, created_at=now()), _new_secret("session")
        token = Token(digest(secret), grant.id, "session", _after(self._settings.session_seconds))
        await self._database.write(grants.add, grant, token)
        return secret

    async def allow(
        self, giver: Principal, bearer: str, client: Client, resource: str, narrowing: Narrowing, terms: dict[str, Any]
    ) -> tuple[Grant, str]:
        """Makes a grant, and gives it with its code. `bearer` is the giver's key, unless they are a person."""
        key_digest = None if giver.person else digest(bearer)
        if key_digest and not await self._keyring.valid(key_digest):
            raise not_found()
        grant = Grant(
            id=_new_id(),
            holder=giver.holder,
            created_at=now(),
            client_id=client.id,
            client_name=client.name,
            resource=resource,
            narrowing=None if narrowing == Narrowing(admin=True) else narrowing,
            key_digest=key_digest,
        )
        code, expiry = _new_secret("code"), _after(min(CODE_SECONDS, self._settings.sign_in_seconds))
        await self._database.write(
            grants.add, grant, Token(digest(code), grant.id, "code", expiry, digest(code), terms)
        )
        return grant, code

    async def exchange(self, found: Found, secret: str) -> Issued | None:
        """Spends a code or a refresh token. One that was spent before has been copied, so its grant ends.

        All of a grant's refresh tokens start alike, which is how the earlier ones are known without being kept.
        """
        grant, settings = found.grant, self._settings
        family = _family(secret) if found.token.kind == "refresh" else _new_secret("refresh")
        issued = Issued(_new_secret("access"), f"{family}.{token_urlsafe(24)}")
        access = Token(digest(issued.access_token), grant.id, "access", _after(settings.access_token_seconds))
        expiry, terms = _after(settings.grant_days * 86_400), {"scopes": found.token.terms["scopes"]}
        refresh = Token(digest(family), grant.id, "refresh", expiry, digest(issued.refresh_token), terms)
        is_first = await self._feed.write(grants.exchange, grant, found.token.digest, digest(secret), access, refresh)
        return issued if is_first else None

    async def end(self, grant: Grant) -> None:
        await self._feed.write(grants.remove, grant.id)

    async def _forget(self, _: list[str] | None) -> None:
        self._known = LRUCache(CACHED_TOKENS)


def _new_id() -> str:
    return f"gr_{token_hex(8)}"


def _new_secret(kind: Kind) -> str:
    return PREFIXES[kind] + token_urlsafe(24)


def _family(refresh_token: str) -> str:
    return refresh_token.partition(".")[0]


def _after(seconds: float) -> datetime:
    return now() + timedelta(seconds=seconds)
