"""The Mailbox as callers use it: queuing a call, following it, and cancelling it."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from hashlib import sha256
from secrets import token_urlsafe
from time import monotonic

import msgspec
from msgspec import Raw
from msgspec.structs import replace
from sqlalchemy import Connection

from app.core.device_frames import ABSENT
from app.core.devices import DAY_SECONDS, MAILBOX_BYTES, UNFINISHED, Caller, Delivery, Operation, State
from app.core.errors import BridgeError, not_found, over_limit
from app.core.mount_records import Mount
from app.core.principal import Need, Principal
from app.core.wire import now
from app.runtime.call import Call
from app.runtime.context import RequestContext
from app.runtime.places import Target
from app.settings import Settings
from app.storage import mailbox
from app.storage.database import Database
from app.storage.mailbox import Queued

FIRST_PAUSE, LONGEST_PAUSE = 0.05, 1


class Mailbox:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self._database = database

    async def add(
        self, call: Call, mount: Mount, device_id: str, tool: Target, path: str, arguments: bytes, delivery: Delivery
    ) -> Operation:
        """Queues a call that the pipeline has let through. `path` is its command as the device spells it."""
        principal, seconds, present = call.principal, delivery.ttl_seconds or DAY_SECONDS, now()
        operation_id = f"dop_{token_urlsafe(18)}"
        operation = Operation(
            operation_id=operation_id,
            command_id=operation_id,
            device_id=device_id,
            mount_path=mount.path,
            target_path=tool.path,
            caller=Caller(principal.holder, principal.owner),
            trace_id=call.context.request_id,
            state="queued",
            attempt=0,
            execution_may_have_occurred=False,
            created_at=present,
            updated_at=present,
            expires_at=present + timedelta(seconds=seconds),
        )
        queued = Queued(
            operation=operation,
            path=path,
            effect=tool.effect,
            original_name=tool.original_name,
            principal=principal.id,
            is_by_key=principal.is_key,
            call_id=call.record.call_id,
            device_holder=mount.registered_by,
            fingerprint="",
        )
        if repeat_key := _repeat_key(principal, device_id, path, delivery):
            queued.fingerprint = await call.work.in_thread(call.context, _fingerprint, arguments, seconds)
        return await self._database.write(self._add, queued, arguments, repeat_key)

    async def has_repeat(self, principal: Principal, device_id: str, path: str, delivery: Delivery) -> bool:
        """Whether a call with this idempotency key has been queued."""
        key = _repeat_key(principal, device_id, path, delivery)
        return bool(key and await self._database.read(mailbox.repeated, key))

    async def get(self, context: RequestContext, operation_id: str, device_id: str | None, wait: float) -> Operation:
        """Waits up to `wait` seconds for it to end."""

        def read(connection: Connection) -> Operation:
            return whole(connection, _open_to(context.principal, mailbox.find(connection, operation_id), device_id))

        deadline, pause = monotonic() + wait, FIRST_PAUSE
        while (operation := await self._database.read(read)).state in UNFINISHED and monotonic() < deadline:
            async with context.while_wanted():
                await asyncio.sleep(min(pause, deadline - monotonic()))
            pause = min(pause * 1.5, LONGEST_PAUSE)
            await context.confirm()
        return operation

    async def page(
        self, principal: Principal, device_id: str | None, states: Sequence[State], before: int, most: int
    ) -> tuple[list[Operation], int | None]:
        """Gives the newest first, and the `before` of the next page. What the caller may not see leaves a gap."""
        owner = None if principal.tool_rules("admin").allow else principal.owner
        found = await self._database.read(mailbox.newest_first, device_id, owner, states, before, most + 1)
        shown = [queued.operation for _, queued in found[:most] if _may(principal, queued, "read")]
        return shown, found[most - 1][0] if len(found) > most else None

    async def cancel(self, principal: Principal, operation_id: str, device_id: str | None) -> Operation:
        def cancel(connection: Connection) -> Operation:
            queued = _open_to(principal, mailbox.find(connection, operation_id, lock=True), device_id, "call")
            if queued.operation.state in UNFINISHED:
                ask_to_cancel(connection, queued)
            return whole(connection, queued)

        return await self._database.write(cancel)

    async def pending(self) -> dict[str, int]:
        return await self._database.read(mailbox.pending)

    def _add(self, connection: Connection, queued: Queued, arguments: bytes, repeat_key: str | None) -> Operation:
        operation, most = queued.operation, self._settings.device_operations
        if not mailbox.lock_device(connection, operation.mount_path):
            message = f"/{operation.mount_path} has just changed. Nothing was queued."
            raise BridgeError("unavailable", message, reason="mount_changed", retryable=True)
        if repeat_key and (earlier := mailbox.repeated(connection, repeat_key)):
            if earlier.fingerprint != queued.fingerprint:
                message = "That idempotency key was used with other arguments or another TTL. Nothing was queued."
                raise BridgeError("conflict", message, reason="idempotency_mismatch")
            return whole(connection, earlier)
        if sum(mailbox.pending(connection, operation.device_id).values()) >= most:
            fault = over_limit("The number of operations that wait for this device", "device_operations", most)
            details = {"setting": "SPECBRIDGE_DEVICE_OPERATIONS", "limit": most}
            message = f"{fault} Nothing was queued."
            raise BridgeError("rate_limited", message, reason="mailbox_full", details=details, retryable=True)
        mailbox.add(connection, queued, arguments, repeat_key)
        return operation


class Ending(msgspec.Struct, omit_defaults=True):
    result: Raw = ABSENT
    error: Raw = ABSENT


def check_size(content: bytes, what: str) -> None:
    if len(content) > MAILBOX_BYTES:
        message = f"The Mailbox takes at most {MAILBOX_BYTES // 1024} KB of {what}. Nothing was stored."
        raise BridgeError("rate_limited", message, reason="mailbox_too_large", details={"limit": MAILBOX_BYTES})


def ask_to_cancel(connection: Connection, queued: Queued, why: BridgeError | None = None) -> None:
    """Ends an operation that no device has seen. Of any other, only its device knows whether it can be stopped."""
    operation = queued.operation
    operation.updated_at = now()
    operation.cancel_requested_at = operation.cancel_requested_at or operation.updated_at
    if operation.state == "claimed":
        mailbox.save(connection, queued)
    else:
        operation.state, operation.terminal_at = "cancelled", operation.updated_at
        mailbox.save(connection, queued, msgspec.json.encode({"error": why.body} if why else {}))


def whole(connection: Connection, queued: Queued) -> Operation:
    """Gives an operation with its result or error."""
    if queued.operation.state in (*UNFINISHED, "expired"):
        return queued.operation
    ending = msgspec.json.decode(mailbox.content(connection, queued), type=Ending)
    return replace(queued.operation, result=ending.result or None, error=ending.error or None)


def _open_to(principal: Principal, queued: Queued | None, device_id: str | None, need: Need = "read") -> Queued:
    if queued is None or device_id not in (None, queued.operation.device_id) or not _may(principal, queued, need):
        raise not_found()
    return queued


def _may(principal: Principal, queued: Queued, need: Need) -> bool:
    """Whether an operation is open to a principal. Another key of its owner needs the right to the tool itself."""
    operation, effect = queued.operation, queued.effect
    tool = Target(path=operation.target_path, kind="", summary="", effect=effect, original_name=queued.original_name)
    is_owners = principal.owner == operation.caller.owner and tool.permits(principal, need, effect)
    return principal.id == queued.principal or is_owners or tool.permits(principal, "admin", effect)


def _repeat_key(principal: Principal, device_id: str, path: str, delivery: Delivery) -> str | None:
    key = delivery.idempotency_key
    return key and sha256(msgspec.json.encode([principal.owner, device_id, path, key])).hexdigest()


def _fingerprint(arguments: bytes, seconds: int) -> str:
    return sha256(msgspec.json.encode([msgspec.json.decode(arguments), seconds], order="sorted")).hexdigest()
