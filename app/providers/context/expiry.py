"""A node's `ttl`, after which it is unmounted. Its entries stay."""

from contextlib import suppress
from datetime import timedelta
from typing import Annotated

from msgspec import Meta
from sqlalchemy import Connection

from app.core.errors import BridgeError
from app.core.mount_records import Mount
from app.core.principal import Principal
from app.core.rules import Segments
from app.core.wire import now
from app.providers.declared.config import Shape
from app.providers.declared.provider import DeclaredProvider
from app.runtime.places import Node, Target
from app.storage import mounts

Ttl = Annotated[float, Meta(gt=0, le=10**9)]


class Expiring(DeclaredProvider[Shape]):
    """A mount that ends after the `ttl` in its `config`."""

    async def find(self, principal: Principal, segments: Segments) -> Node | Target | None:
        return None if await self._has_ended() else await super().find(principal, segments)

    async def by_id(self, tool_id: str) -> Target | None:
        return None if await self._has_ended() else await super().by_id(tool_id)

    async def tidy(self) -> None:
        await self._has_ended()

    async def _has_ended(self) -> bool:
        """Whether its time is over. If so, it is unmounted."""
        mine, ttl = self.mount, (self.mount.config or {}).get("ttl")
        if ttl is None or now() < mine.created_at + timedelta(seconds=ttl):
            return False
        with suppress(BridgeError):
            await self._service.feed.write(_remove_unless_replaced, mine)
        return True


def _remove_unless_replaced(connection: Connection, mine: Mount) -> None:
    stored = mounts.locked(connection, mine.path)
    if stored and (stored.mount.created_at, stored.mount.config) == (mine.created_at, mine.config):
        mounts.remove(connection, mine.path)
