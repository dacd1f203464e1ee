"""Works off the Mailbox, oldest first and one operation at a time."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw

from app.cli.device.gateway import Gateway
from app.cli.device.journal import BEGUN, Journal
from app.cli.device.offering import NO_SUCH_TOOL, Offering
from app.core import background
from app.core.devices import MAILBOX_BYTES, Claim, Claimed, Outcome, Renewed
from app.core.errors import BridgeError

# The service says when there is work. This is in case that is missed.
LOOK_SECONDS = 60
RETRY_SECONDS = 1
LONGEST_RENEWAL_SECONDS = 5
BEGINNING_BYTES = 16 * 1024
# With these, the API was certainly not called.
REFUSALS = (NO_SUCH_TOOL, "bad_arguments", "absent_or_hidden")


class Worker:
    def __init__(self, gateway: Gateway, offering: Offering, journal: Journal, tell: Callable[[str], None]) -> None:
        self.has_work = asyncio.Event()
        self._gateway = gateway
        self._offering = offering
        self._journal = journal
        self._tell = tell
        self._is_stopping = False

    async def work(self) -> None:
        """Returns after `stop`, once the operation in hand has been reported."""
        await self.has_work.wait()
        while not self._is_stopping:
            self.has_work.clear()
            # The socket meets the same trouble, reports it, and ends the program if it will last.
            with suppress(BridgeError):
                claimed = await self._gateway.post("claim", {"journal": self._journal.id}, Claimed)
                if claim := claimed.operation:
                    lease_seconds = (claim.lease_until - claimed.server_now).total_seconds()
                    await self._report(claim, await self._ending(claim, lease_seconds))
                    continue
            await background.pause(LOOK_SECONDS, until=self.has_work)

    def stop(self) -> None:
        self._is_stopping = True
        self.has_work.set()

    async def _ending(self, claim: Claim, lease_seconds: float) -> bytes:
        """Runs an operation, unless there is any chance that it has run."""
        known = await asyncio.to_thread(self._journal.ending_of, claim.operation_id)
        if known == BEGUN:
            return _unknown("The device stopped while it was running this operation.", "device_restarted")
        if known:
            return known
        if claim.claimed_elsewhere:
            return _unknown("The device has lost its journal since this operation was claimed.", "journal_lost")
        if claim.cancel_requested_at:
            return _ended("rejected", _cancelled("It was cancelled before it began."))
        await asyncio.to_thread(self._journal.begin, claim.operation_id)
        ending = await self._run(claim, lease_seconds)
        await asyncio.to_thread(self._journal.end, claim.operation_id, ending)
        return ending

    async def _run(self, claim: Claim, lease_seconds: float) -> bytes:
        tool = self._offering.tools.get(claim.path)
        only_reads = tool is None or tool.effect == "read"
        call = asyncio.create_task(self._offering.call(claim.path, claim.arguments, claim.caller, claim.trace_id))
        pause: float | None = min(lease_seconds / 3, LONGEST_RENEWAL_SECONDS)
        while not (await asyncio.wait([call], timeout=pause))[0]:
            try:
                renewed = await self._gateway.post("renew", _lease_of(claim), Renewed)
            except BridgeError as error:
                # A lost lease stays lost. If the operation comes back, the journal then has its ending.
                pause = None if error.body.reason == "lease_ended" else pause
                continue
            # A write is left to finish, since stopping it would only make its outcome unknown.
            if renewed.cancel_requested_at and only_reads and call.cancel():
                return _ended("failed", _cancelled("It was cancelled while it ran."))
        try:
            return _succeeded(call.result())
        except BridgeError as error:
            return _ended(_outcome_of(error, only_reads), error)

    async def _report(self, claim: Claim, ending: bytes) -> None:
        fields, is_cut = msgspec.json.decode(ending, type=dict[str, Raw]), False
        self._tell(f"{claim.operation_id} {claim.path}: {msgspec.json.decode(fields['outcome'])}")
        while True:
            try:
                await self._gateway.post("complete", _lease_of(claim) | fields, Raw)
                return
            except BridgeError as error:
                if error.body.code == "invalid_argument" and "result" in fields and not is_cut:
                    # The service may allow less nesting than the device does.
                    fields["result"], is_cut = Raw(_cut(bytes(fields["result"]))), True
                elif self._is_stopping or not error.body.retryable:
                    raise
            await asyncio.sleep(RETRY_SECONDS)


def _outcome_of(error: BridgeError, only_reads: bool) -> Outcome:
    body = error.body
    if body.reason in REFUSALS:
        return "rejected"
    # A write's failure is retryable only if nothing can have been done. A 502 or a 504 is a proxy's, not the API's.
    has_answered = body.upstream is not None and body.upstream.status not in (502, 504)
    return "failed" if only_reads or body.retryable or has_answered else "result_unknown"


def _succeeded(result: Raw) -> bytes:
    content = msgspec.json.format(result, indent=-1)
    kept = content if len(content) <= MAILBOX_BYTES else _cut(content)
    return msgspec.json.encode({"outcome": "succeeded", "result": Raw(kept)})


def _cut(result: bytes) -> bytes:
    """Stands for a result that the Mailbox does not take. The operation has had its effect, so it must not fail."""
    beginning = result[:BEGINNING_BYTES].decode(errors="ignore")
    return msgspec.json.encode({"truncated": True, "size": len(result), "beginning": beginning})


def _ended(outcome: Outcome, error: BridgeError) -> bytes:
    return msgspec.json.encode({"outcome": outcome, "error": error.without_headers()})


def _unknown(cause: str, reason: str) -> bytes:
    message = f"{cause} It may have taken effect, so it was not run again."
    return _ended("result_unknown", BridgeError("unavailable", message, reason=reason))


def _cancelled(message: str) -> BridgeError:
    return BridgeError("conflict", message, reason="cancelled")


def _lease_of(claim: Claim) -> dict[str, Any]:
    return {"operationId": claim.operation_id, "leaseId": claim.lease_id}
