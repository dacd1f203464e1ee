"""Takes a call to its device: live, through the Mailbox, or live with the Mailbox to fall back on."""

import asyncio
from datetime import timedelta
from secrets import token_urlsafe

import msgspec
from msgspec import Raw, Struct

from app.core.device_frames import Answer, CallContext, CallFrame
from app.core.devices import DELIVERY_HEADER, Caller, Delivery
from app.core.errors import BridgeError
from app.core.mount_records import Mount
from app.core.wire import decoded, now
from app.providers.declared.errors import ERROR_BYTES, Said
from app.runtime.call import Call
from app.runtime.devices.mailbox import check_size
from app.runtime.devices.session import Lost, NotSent
from app.runtime.places import Target
from app.runtime.service import Service
from app.upstream.auth.masking import mask_of
from app.upstream.decoding import decode, json_of
from app.upstream.messages import Reply
from app.upstream.net.connection_errors import MAY_HAVE_ACTED
from ingest.common import media


class Errand(Struct):
    mount: Mount
    device_id: str
    tool: Target
    path: str
    """The command, as the device spells it."""
    arguments: bytes
    delivery: Delivery


class _Said(Said):
    retryable: bool = False
    reason: str = "device_error"


async def deliver(service: Service, call: Call, errand: Errand) -> Reply:
    delivery = errand.delivery
    # A repeat of a call that fell back must find its operation, even if the device has come online since.
    if delivery.mode == "mailbox" or await service.mailbox.has_repeat(
        call.principal, errand.device_id, errand.path, delivery
    ):
        return await _queue(service, call, errand)
    try:
        answer = await _ask(service, call, errand)
    except NotSent:
        if delivery.mode == "fallback":
            return await _queue(service, call, errand)
        advice = f' To queue the call, add "{call.mark}delivery": "fallback".' * (errand.tool.delivery == "both")
        raise _failure(errand, "device_offline", f"is offline. Nothing was sent.{advice}", retryable=True) from None
    if not answer.ok:
        raise _refusal(errand, answer.error)
    await call.context.hold(len(answer.value))
    content, max_nesting = bytes(answer.value) or b"null", service.settings.max_nesting
    if len(content) > 2 * max_nesting:
        checked = await call.work.by_size(
            call.context, len(content), decode, content, media.JSON, mask_of(), max_nesting
        )
        content = json_of(checked, content, max_nesting)
    return Reply(200, {DELIVERY_HEADER: "realtime"}, content)


async def _ask(service: Service, call: Call, errand: Errand) -> Answer:
    principal, seconds = call.principal, call.seconds or service.settings.device_call_seconds
    caller, call_id = Caller(principal.holder, principal.owner), token_urlsafe(12)
    context = CallContext(caller, call.context.request_id, now(), now() + timedelta(seconds=seconds))
    frame = CallFrame(call_id, errand.path, Raw(errand.arguments), context)
    try:
        async with asyncio.timeout(seconds):
            return await service.switchboard.ask(errand.mount.path, call_id, frame.text, seconds)
    except TimeoutError:
        reason, fault = "device_timeout", f"did not answer in {seconds:g} s, and was asked to stop."
    except Lost:
        reason, fault = "device_lost", "lost its connection before it answered."
    if errand.tool.effect == "read" and errand.delivery.mode == "realtime":
        raise _failure(errand, reason, fault, retryable=True)
    raise _failure(errand, reason, f"{fault} {MAY_HAVE_ACTED}")


async def _queue(service: Service, call: Call, errand: Errand) -> Reply:
    check_size(errand.arguments, "arguments")
    operation = await service.mailbox.add(
        call, errand.mount, errand.device_id, errand.tool, errand.path, errand.arguments, errand.delivery
    )
    call.record.subject = " ".join(filter(None, [call.record.subject, operation.operation_id]))
    service.switchboard.wake(errand.mount.path)
    return Reply(202, {DELIVERY_HEADER: "mailbox"}, msgspec.json.encode(operation))


def _refusal(errand: Errand, content: Raw) -> BridgeError:
    """Passes a device's error on, as that of any other mount."""
    if said := decoded(content, _Said, ERROR_BYTES):
        return said.passed_on(errand.mount.path)
    return _failure(errand, "bad_reply", "says that the call failed, but not as {code, message}.")


def _failure(errand: Errand, reason: str, fault: str, *, retryable: bool = False) -> BridgeError:
    details = {"mount": errand.mount.path, "deviceId": errand.device_id}
    message = f"The device `{errand.device_id}` {fault}"
    return BridgeError("unavailable", message, reason=reason, details=details, retryable=retryable)
