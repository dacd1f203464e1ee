"""Connects the one account that a mount has for all its callers. Whoever has the flow's URL can finish it."""

from datetime import timedelta

import msgspec

from app.core.access import digest
from app.core.errors import invalid
from app.core.mount_records import ACCOUNT_SCHEME, SHARED
from app.core.wire import now
from app.people.connecting import Connector, Terms
from app.people.flows import Flow
from app.state.vault import Vault
from app.storage import accounts
from app.storage.accounts import Slot
from app.storage.database import Database

CALLBACK = "/~oauth/callback"
STATE_SECONDS = 600


class SharedAccounts:
    def __init__(self, database: Database, vault: Vault, connector: Connector) -> None:
        self._database = database
        self._cipher = vault.cipher
        self._connector = connector

    async def start(self, path: str, terms: Terms, redirect_uri: str) -> str:
        """Gives the URL at which a person signs in."""
        flow = Flow()
        # It was begun by a program, so no browser has a cookie for it. The state carries its secret, encrypted.
        flow.state = self._cipher.encrypt(msgspec.json.encode([flow.secret, redirect_uri]).decode()).rstrip("=")
        expiry = now() + timedelta(seconds=STATE_SECONDS)
        link = await self._database.write(accounts.add_link, Slot(SHARED, path, ACCOUNT_SCHEME), expiry)
        return await self._connector.start_flow(link, terms, flow, redirect_uri)

    async def finish(self, state: str, code: str, issuer: str | None) -> str:
        """Gives the mount's path."""
        carried = self._cipher.decrypt(state + "=" * (-len(state) % 4)) if state.isascii() else None
        link = await self._database.write(accounts.finish_link, digest(state)) if carried else None
        if carried is None or link is None:
            raise invalid("This sign-in has expired or was used. Authorize the mount again.", "link_gone")
        secret, redirect_uri = msgspec.json.decode(carried)
        terms = await self._connector.terms(link.slot)
        # All mounts share this way back, so one server could have another's code sent to it.
        if issuer is not None and issuer != terms.issuer:
            raise invalid("The code comes from another server than the one that was asked.", "wrong_issuer")
        await self._connector.redeem(link.slot, terms, Flow(secret), code, redirect_uri)
        return link.slot.domain
