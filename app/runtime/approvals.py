"""The pipeline's step that holds a call until someone approves it, and then lets it through once."""

import hashlib
from collections.abc import Awaitable, Callable
from datetime import timedelta
from secrets import token_hex
from typing import Any

import msgspec

from app.core.approvals import Approval, approval_url
from app.core.errors import ApprovalLink, BridgeError, invalid
from app.core.wire import now
from app.runtime.call import Call
from app.runtime.controls import Controls, Destination
from app.runtime.places import Target
from app.settings import Settings
from app.storage import approvals
from app.storage.approvals import Held
from app.storage.database import Database
from app.upstream.messages import Preview

MOST_OPEN = 100
SHOWN_BYTES = 256 * 1024
REQUIRED = "approval_required"
# These make more requests of one call, or make it later, so an approval covers them.
FOLLOWING = ("pages", "next", "stream", "wait", "delivery")


class Approvals:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self._database = database

    async def admit(
        self,
        call: Call,
        target: Target,
        arguments: dict[str, Any],
        controls: Controls,
        destination: Destination,
        preview: Callable[[], Awaitable[Any]],
    ) -> None:
        """Returns only if the call names an approval of this very request, which `spend` then uses up."""
        _check_size(msgspec.json.encode(arguments))
        shown = await preview()
        following = {name: value for name in FOLLOWING if (value := getattr(controls, name))}
        # A signed query changes by the second, and the arguments say what is in it.
        route = (shown.method, shown.url.partition("?")[0]) if isinstance(shown, Preview) else None
        facts = call.principal.id, target.path, arguments, following, destination, route, *call.versions.items()
        fingerprint = hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()
        if controls.approval:
            held = await self._named(call, controls.approval, fingerprint)
        else:
            held = await self._ask(call, target, fingerprint, following, shown)
        call.record.subject = held.approval.id
        if not controls.approval or held.approval.status != "approved":
            raise _refusal(call, held.approval)
        call.approval = held.approval

    async def spend(self, call: Call) -> None:
        """Comes last before the call is made, so that a refusal by a rate limit does not waste an approval."""
        approval, call.approval = call.approval, None
        if approval:
            if not await self._database.write(approvals.use, approval.id):
                present = await self._database.read(approvals.find, approval.id)
                raise _refusal(call, present.approval) if present else _unknown(call)
            call.record.approved_by = approval.decided_by

    async def _named(self, call: Call, approval_id: str, fingerprint: str) -> Held:
        held = await self._database.read(approvals.find, approval_id)
        if held is None or held.principal != call.principal.id:
            raise _unknown(call)
        if held.fingerprint != fingerprint:
            message = (
                "That approval is for another request. Nothing was sent. "
                f"Repeat the call exactly, or leave `{call.mark}approval` out to ask for this one."
            )
            raise BridgeError("conflict", message, reason="approval_mismatch")
        return held

    async def _ask(self, call: Call, target: Target, fingerprint: str, following: dict[str, Any], shown: Any) -> Held:
        principal, request = call.principal, _check_size(msgspec.json.encode(shown))
        if same := await self._database.read(approvals.open_for, principal.holder, fingerprint):
            return same
        approval = Approval(
            id=f"ap_{token_hex(8)}",
            status="pending",
            tool=f"/{target.path}",
            summary=target.summary,
            effect=target.effect,
            owner=principal.owner,
            person=principal.person,
            client=principal.client,
            created_at=now(),
            expires_at=now() + timedelta(seconds=self._settings.approval_seconds),
            controls=following,
        )
        held = Held(
            approval=approval,
            principal=principal.id,
            holder=principal.holder,
            credential=principal.credential,
            fingerprint=fingerprint,
            original_name=target.original_name,
            other_nodes=target.other_nodes,
        )
        notifies = bool(self._settings.approval_webhook_url)
        if stored := await self._database.write(approvals.add, held, request, MOST_OPEN, notifies=notifies):
            return stored
        message = f"This caller already has {MOST_OPEN} calls that wait for approval. Nothing was sent."
        raise BridgeError("rate_limited", message, reason="too_many_approvals")


def _check_size(content: bytes) -> bytes:
    if len(content) > SHOWN_BYTES:
        message = (
            f"This call needs approval, and a request over {SHOWN_BYTES // 1024} KB cannot be shown to an approver. "
            "Nothing was sent. Send less, or give a file as `ref:<path>`."
        )
        raise invalid(message, "approval_too_large")
    return content


def _unknown(call: Call) -> BridgeError:
    message = f"This caller has no such approval. Nothing was sent. Leave `{call.mark}approval` out to ask for one."
    return BridgeError("not_found", message, reason="approval_unknown")


def _refusal(call: Call, approval: Approval) -> BridgeError:
    field = f"{call.mark}approval"
    match approval.status:
        case "used":
            message = (
                "An earlier call used that approval, and may have taken effect. Nothing was sent now. "
                f"If that call failed, leave `{field}` out to ask again."
            )
            return BridgeError("conflict", message, reason="approval_used")
        case "expired":
            message = f"That approval has expired. Nothing was sent. Leave `{field}` out to ask again."
            return BridgeError("conflict", message, reason="approval_expired")
        case "denied":
            message = f"{approval.decided_by} denied this call. Nothing was sent. {approval.note or ''}".strip()
            return BridgeError("permission_denied", message, reason="approval_denied")
    url = approval_url(call.context.address(), approval.id)
    waits = f"This call needs approval. Ask the user to {'open `approval.url`' if url else 'have it approved'}, then"
    return BridgeError(
        "permission_denied",
        f"Nothing was sent. {waits if approval.status == 'pending' else 'This call is approved:'} "
        f'repeat it with "{field}": "{approval.id}".',
        reason=REQUIRED,
        details={"status": approval.status},
        approval=ApprovalLink(id=approval.id, url=url, expires_at=approval.expires_at),
    )
