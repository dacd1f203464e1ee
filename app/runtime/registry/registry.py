"""The registered mounts: stored in the database, and given a provider in every process."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from time import monotonic
from typing import Any

import msgspec
from msgspec.structs import asdict, replace
from sqlalchemy import Connection

from app.core.errors import BridgeError, invalid, limit_error, not_found, suggestion
from app.core.mount_records import (
    ACCOUNT_SCHEME,
    DIRECTORY,
    RESERVED,
    SHARED,
    Mount,
    NewMount,
    StoredMount,
    checked_path,
    tree_path,
)
from app.core.principal import Principal
from app.core.wire import now
from app.people.connecting import Connector
from app.runtime.mounts import Mounts
from app.runtime.registry import rights
from app.runtime.registry.kind import Asker, Kind, Registered
from app.runtime.registry.listings import Listings
from app.settings import Settings
from app.state.change_feed import ChangeFeed
from app.storage import accounts, mounts
from app.storage.accounts import Slot
from app.storage.database import Database

# Registering waits this long for the first list of tools. A slower one arrives in the background.
PATIENCE_SECONDS = 10
# Lists that fell due during a stop wait this long, so that a start serves its callers first.
QUIET_SECONDS = 5

log = logging.getLogger(__name__)


class Registry:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        feed: ChangeFeed,
        tree: Mounts,
        listings: Listings,
        connector: Connector,
    ) -> None:
        self.stored: dict[str, StoredMount] = {}
        """By path, in order."""
        self.providers: dict[str, Registered[Any]] = {}
        self._settings = settings
        self._database = database
        self._feed = feed
        self._tree = tree
        self._listings = listings
        self._connector = connector
        self._load_kinds: Callable[[], Mapping[str, Kind]] | None = None
        self._quiet_until = 0.0
        self._retired: list[Registered[Any]] = []
        feed.listen("mount", self._reload)
        feed.listen("mount_health", self._reload_health)

    async def open(self, kinds: Callable[[], Mapping[str, Kind]]) -> None:
        """Puts the stored mounts into the tree. It asks no server, and reads no tool."""
        self._load_kinds = kinds
        self._quiet_until = monotonic() + min(QUIET_SECONDS, self._settings.mount_refresh_seconds)
        await self._reload(None)

    async def write(self, principal: Principal, given: NewMount, patched: Mount | None = None) -> StoredMount:
        """Creates or replaces a mount. `patched` is the one that `given` was made from, which keeps its owner."""
        mount = self.checked(principal, given, patched)
        # One whose `ttl` has run out goes first, or the new one would get its age and end at once.
        if not patched and mount.path in self.providers:
            await self.providers[mount.path].tidy()
        if mount.kind != DIRECTORY and not (patched and patched.config == mount.config):
            await self._kinds[mount.kind](StoredMount(mount, mounts.PENDING)).probe()
        stored = StoredMount(await self._feed.write(self.store, principal, mount, patched), mounts.PENDING)
        await self.list_tools(principal, mount.path)
        return self.stored.get(mount.path, stored)

    def checked(self, principal: Principal, given: NewMount, patched: Mount | None) -> Mount:
        """Makes the checks that need no transaction, and gives what is to be stored."""
        path = self.check_path(principal, given.path)
        _check_config(given, self._kinds)
        fields: dict[str, Any] = asdict(given) | {"path": path, "description": given.description.strip()}
        mount = Mount(**fields, registered_by=principal.holder, created_at=now(), updated_at=now())
        mount.is_trusted = rights.administers(principal, path)
        if patched:
            mount.registered_by = patched.registered_by
        if patched and patched.config == mount.config:
            mount.is_trusted = patched.is_trusted
        elif mount.kind != DIRECTORY:
            provider = self._kinds[mount.kind](StoredMount(mount, mounts.PENDING))
            if provider.is_guarded:
                rights.check_may_use_secrets(principal)
            provider.check()
        return mount

    async def list_tools(self, principal: Principal, path: str) -> None:
        if path in self.providers:
            await self._listings.refresh(self.providers[path], Asker.waiting(principal), PATIENCE_SECONDS)

    async def note_connected(self, principal: Principal, slot: Slot) -> None:
        """Lists a mount that has waited for a first account. Search and MCP's lists would never ask it."""
        provider = self.providers.get(slot.path)
        if provider and provider.is_listed_by_callers and not provider.stored.digest:
            await self.list_tools(principal, slot.path)

    async def remove(self, principal: Principal, given_path: str) -> None:
        await self._feed.write(self.remove_in, principal, given_path)

    def remove_in(self, connection: Connection, principal: Principal, given_path: str) -> None:
        path = self.check_path(principal, given_path)
        present = mounts.locked(connection, path)
        rights.check_may_replace(principal, present.mount if present else None)
        rights.check_room(path, None, mounts.kinds(connection))
        if present is None:
            raise not_found()
        mounts.remove(connection, path)

    def secret_names(self, mount: Mount) -> Sequence[str]:
        """Names the secrets of a mount that need not be stored yet. One that this release cannot read has none."""
        kind = self._kinds.get(mount.kind)
        try:
            return kind(StoredMount(mount, mounts.PENDING)).secret_names if kind else ()
        except BridgeError:
            return ()

    def users_of(self, secret: str) -> list[str]:
        return [path for path, provider in self.providers.items() if secret in provider.secret_names]

    async def keep_up(self) -> None:
        """Does what there is to do in the background."""
        if self.stored and monotonic() >= self._quiet_until:
            await self._feed.keep_up()
            await self._listings.start_those_due(self.providers)

    async def tidy(self) -> None:
        retired, self._retired = self._retired, []
        await asyncio.gather(*(each.close() for each in retired), *(each.tidy() for each in self.providers.values()))

    async def close(self) -> None:
        await self._listings.close()
        await asyncio.gather(*(each.close() for each in [*self._retired, *self.providers.values()]))

    def check_path(self, principal: Principal, given: str) -> str:
        """Gives a path as the tree spells it, if the principal may register there."""
        path = tree_path(given) if tree_path(given).partition("/")[0] in RESERVED else checked_path(given)
        rights.check_may_register(principal, path)
        if self._tree.is_fixed(path):
            raise BridgeError("conflict", f"The service has something of its own at /{path}.", reason="reserved_path")
        return path

    def store(self, connection: Connection, principal: Principal, mount: Mount, patched: Mount | None) -> Mount:
        """Does the part of `write` that must be one transaction. The path has passed `check_path`."""
        stored, kinds = mounts.locked(connection, mount.path), mounts.kinds(connection)
        present = stored.mount if stored else None
        rights.check_may_replace(principal, present)
        if patched and present != patched:
            raise BridgeError("conflict", f"/{mount.path} changed meanwhile. Read it, and try again.")
        rights.check_room(mount.path, mount.kind, kinds)
        if present:
            mount = replace(mount, created_at=present.created_at)
        elif len(kinds) >= self._settings.max_mounts:
            raise limit_error("The number of mounts", "max_mounts", self._settings.max_mounts)
        mounts.put(connection, mount, present)
        # Registering again is how a mount gets another account.
        if not patched:
            accounts.remove(connection, Slot(SHARED, mount.path, ACCOUNT_SCHEME).id)
        return mount

    @cached_property
    def _kinds(self) -> Mapping[str, Kind]:
        assert self._load_kinds
        return self._load_kinds()

    async def _reload(self, changed: list[str] | None) -> None:
        if not self._load_kinds:
            return
        loaded = await self._database.read(mounts.load, changed)
        kept = {path: each for path, each in self.stored.items() if changed is not None and path not in changed}
        self.stored = dict(sorted((kept | loaded).items()))
        before = self.providers
        self.providers = {path: made for path, each in self.stored.items() if (made := self._provider(each))}
        self._retired += [each for path, each in before.items() if self.providers.get(path) is not each]
        directories = {
            path: each.mount.description for path, each in self.stored.items() if each.mount.kind == DIRECTORY
        }
        self._connector.mounts = {path: each for path, each in self.providers.items() if each.takes_accounts}
        self._tree.set_registered(self.providers.values(), directories)

    async def _reload_health(self, changed: list[str] | None) -> None:
        """Leaves the tree as it is, so that nothing that was made from it is dropped."""
        for path, fresh in (await self._database.read(mounts.load, changed) if changed else {}).items():
            if path in self.stored:
                self.stored[path].health = fresh.health

    def _provider(self, stored: StoredMount) -> Registered[Any] | None:
        mount, present = stored.mount, self.providers.get(stored.mount.path)
        if present and (present.mount.config, present.mount.is_trusted) == (mount.config, mount.is_trusted):
            present.stored = stored
            return present
        try:
            _check_config(mount, self._kinds)
            return None if mount.kind == DIRECTORY else self._kinds[mount.kind](stored)
        except BridgeError as error:
            # A newer release may have written it. It stays in the registry, so that it can be seen and removed.
            log.error("/%s is not mounted. %s", mount.path, error)
            stored.health = replace(stored.health, state="failing", error=error.body)
            return None


def _check_config(mount: NewMount | Mount, kinds: Mapping[str, Kind]) -> None:
    known = [*kinds, DIRECTORY]
    if mount.kind not in known:
        advice = suggestion(mount.kind, known) or f" The kinds are {', '.join(known)}."
        raise invalid(f"`{mount.kind[:100]}` is not a kind that can be mounted.{advice}", "unknown_kind")
    if mount.kind == DIRECTORY:
        if mount.virtualize or mount.config not in (None, {"kind": DIRECTORY}):
            raise invalid("A directory takes no `config` and no `virtualize`.")
    elif (mount.config or {}).get("kind") != mount.kind:
        raise invalid(f'A mount of this kind needs a `config` that begins {{"kind": "{mount.kind}"}}.')
    # PostgreSQL can store one in JSON, but not look inside that value again.
    if b"\\u0000" in msgspec.json.encode(mount.config):
        raise invalid("`config` holds a NUL character. Remove it.")
