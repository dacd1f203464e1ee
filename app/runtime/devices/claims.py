"""The Mailbox as a device uses it: claiming an operation under a lease, and saying how it ended."""

from datetime import datetime, timedelta
from secrets import token_urlsafe

import msgspec
from msgspec import Raw
from sqlalchemy import Connection

from app.core.devices import UNFINISHED, Claim, Claimed, Operation, Outcome, Renewed
from app.core.errors import BridgeError, not_found
from app.core.principal import Principal
from app.core.wire import now
from app.runtime.devices.mailbox import ask_to_cancel, whole
from app.runtime.registry import rights
from app.settings import Settings
from app.storage import callers, mailbox
from app.storage.database import Database
from app.storage.mailbox import Queued


class Claims:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._lease = timedelta(seconds=settings.device_lease_seconds)
        self._database = database

    async def claim(self, principal: Principal, device_id: str, journal: str | None) -> Claimed:
        refusals: dict[str, BridgeError] = {}

        def claim(connection: Connection) -> Claim | None:
            while queued := mailbox.next_for(connection, device_id, principal.holder, list(refusals), lock=True):
                try:
                    rights.check_may_register(principal, queued.operation.mount_path)
                except BridgeError as error:
                    # The device may have moved to a path that it still has.
                    refusals[queued.operation.mount_path] = error
                    continue
                if queued.operation.state in UNFINISHED and _has_lost_its_caller(connection, queued):
                    message = "The key, client or person that queued this operation no longer has access."
                    ask_to_cancel(
                        connection, queued, BridgeError("permission_denied", message, reason="caller_revoked")
                    )
                if queued.operation.state in UNFINISHED:
                    return self._lend(connection, queued, journal)
            return None

        # Most claims find nothing, and those need no lock.
        is_any = await self._database.read(mailbox.next_for, device_id, principal.holder)
        claimed = await self._database.write(claim) if is_any else None
        # Raised only now, so that what was cancelled on the way stays so.
        if refusals and not claimed:
            raise refusals.popitem()[1]
        return Claimed(now(), claimed)

    async def renew(self, principal: Principal, device_id: str, operation_id: str, lease_id: str) -> Renewed:
        def renew(connection: Connection) -> Renewed:
            queued = _of_device(connection, principal, device_id, operation_id)
            _check_lease(queued, lease_id)
            until = self._extend(queued)
            mailbox.save(connection, queued)
            return Renewed(now(), until, queued.operation.cancel_requested_at)

        return await self._database.write(renew)

    async def complete(
        self, principal: Principal, device_id: str, operation_id: str, lease_id: str, outcome: Outcome, ending: bytes
    ) -> tuple[Operation, str | None]:
        """Gives the operation, and the audit's id of the call that queued it. `ending` has its result or error."""

        def complete(connection: Connection) -> tuple[Operation, str | None]:
            queued = _of_device(connection, principal, device_id, operation_id)
            operation = queued.operation
            if operation.state in (*UNFINISHED, "expired") or queued.lease_id != lease_id:
                _check_lease(queued, lease_id)
                operation.state, operation.lease_until = outcome, None
                operation.updated_at = operation.terminal_at = now()
                operation.execution_may_have_occurred = outcome == "result_unknown"
                mailbox.save(connection, queued, ending)
            elif operation.state != outcome or not _is_same(mailbox.content(connection, queued), ending):
                message = f"This operation has been completed as `{operation.state}`, which cannot be changed."
                raise BridgeError("conflict", message, reason="already_completed")
            return whole(connection, queued), queued.call_id

        return await self._database.write(complete)

    def _lend(self, connection: Connection, queued: Queued, journal: str | None) -> Claim:
        operation = queued.operation
        is_elsewhere = bool(operation.attempt and queued.journal != journal)
        operation.state, operation.attempt = "claimed", operation.attempt + 1
        queued.lease_id, queued.journal = token_urlsafe(18), None if is_elsewhere else journal
        until = self._extend(queued)
        mailbox.save(connection, queued)
        return Claim(
            operation_id=operation.operation_id,
            command_id=operation.command_id,
            target_path=operation.target_path,
            path=queued.path,
            arguments=Raw(mailbox.content(connection, queued)),
            caller=operation.caller,
            trace_id=operation.trace_id,
            created_at=operation.created_at,
            expires_at=operation.expires_at,
            attempt=operation.attempt,
            lease_id=queued.lease_id,
            lease_until=until,
            cancel_requested_at=operation.cancel_requested_at,
            claimed_elsewhere=is_elsewhere and journal is not None,
        )

    def _extend(self, queued: Queued) -> datetime:
        operation = queued.operation
        operation.updated_at = now()
        operation.lease_until = min(operation.updated_at + self._lease, operation.expires_at)
        return operation.lease_until


def _has_lost_its_caller(connection: Connection, queued: Queued) -> bool:
    return not callers.has_access(connection, queued.principal, queued.operation.caller.key_id, queued.is_by_key)


def _of_device(connection: Connection, principal: Principal, device_id: str, operation_id: str) -> Queued:
    queued = mailbox.find(connection, operation_id, lock=True)
    if queued is None or (queued.operation.device_id, queued.device_holder) != (device_id, principal.holder):
        raise not_found()
    return queued


def _check_lease(queued: Queued, lease_id: str) -> None:
    until = queued.operation.lease_until
    if queued.lease_id != lease_id or until is None or until <= now():
        message = f"That lease has ended. The operation is {queued.operation.state}."
        raise BridgeError("conflict", message, reason="lease_ended", details={"state": queued.operation.state})


def _is_same(one: bytes, other: bytes) -> bool:
    """Compares two JSON values, whose fields a client may write in another order."""
    return one == other or bool(msgspec.json.decode(one) == msgspec.json.decode(other))
