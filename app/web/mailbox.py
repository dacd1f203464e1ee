"""`/~device`: the Mailbox over HTTP, for devices and for callers."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw

from app.core.device_frames import ABSENT, Fault
from app.core.devices import MAILBOX_BYTES, DeviceId, Operation, Outcome
from app.core.errors import BridgeError, invalid, not_found
from app.core.wire import Input, Text, convert, decode_object
from app.runtime.authentication import header
from app.runtime.context import RequestContext
from app.runtime.devices.claims import Claims
from app.runtime.devices.mailbox import Ending, check_size
from app.runtime.places import Target
from app.runtime.service import Service
from app.web.framework import AnyRequest
from app.web.http import read_arguments

IDEMPOTENCY_HEADER = "x-tb-idempotency-key"

Id = Annotated[Text, Meta(min_length=1, max_length=100)]


class Claiming(Input):
    device_id: DeviceId
    journal: Id | None = None
    # The oldest operation is found at once, so there is never a cursor to follow.
    cursor: str | None = None
    limit: Annotated[int, Meta(ge=1)] | None = None


class Leased(Input):
    device_id: DeviceId
    operation_id: Id
    lease_id: Id


class Completing(Leased):
    outcome: Outcome
    result: Any = None
    error: Fault | None = None


class MailboxEntrance:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._claims = Claims(service.settings, service.database)

    async def answer(self, request: AnyRequest, context: RequestContext, words: list[str]) -> Any:
        service, principal = self._service, context.principal
        content = await read_arguments(request, service.settings)

        async def read(_: Target | None = None) -> dict[str, Any]:
            return await service.decoder.decode(context, content)

        match words:
            case ["operations", "get" | "list" | "cancel" as name]:
                return (await service.pipeline.call(context, "http", f"system/operation/{name}", read, "bare")).value
            case ["mailbox", "claim"]:
                claiming = convert(await read(), Claiming)
                return await self._claims.claim(principal, claiming.device_id, claiming.journal)
            case ["mailbox", "renew"]:
                leased = convert(await read(), Leased)
                return await self._claims.renew(principal, leased.device_id, leased.operation_id, leased.lease_id)
            case ["mailbox", "complete"]:
                return await self._complete(context, content)
        raise not_found()

    async def _complete(self, context: RequestContext, content: bytes) -> Operation:
        service, principal = self._service, context.principal
        with service.audit.recording(principal, context.request_id, "http", "/~device/mailbox/complete") as record:
            # Room for the other fields, and for a result that is indented.
            check_size(content[MAILBOX_BYTES:], "a result")
            given, ending = await service.work.in_thread(context, _completion, content, service.settings.max_nesting)
            record.subject = f"{given.operation_id} {given.outcome}"
            operation, record.parent_id = await self._claims.complete(
                principal, given.device_id, given.operation_id, given.lease_id, given.outcome, ending
            )
            return operation


def _completion(content: bytes, max_nesting: int) -> tuple[Completing, bytes]:
    """Checks a completion, and also gives its result or error with numbers as the device wrote them."""
    given = convert(decode_object(content, max_nesting), Completing)
    result = msgspec.json.decode(content, type=Ending).result
    if given.outcome == "succeeded" and (not result or given.error):
        raise invalid("The outcome `succeeded` takes a `result`, and no `error`.")
    if given.outcome != "succeeded" and given.result is not None:
        raise invalid(f"The outcome `{given.outcome}` takes no `result`.")
    if given.outcome in ("rejected", "failed") and not given.error:
        raise invalid(f"The outcome `{given.outcome}` needs an `error`.")
    if given.outcome == "succeeded":
        ending = Ending(result=Raw(msgspec.json.format(result, indent=-1)))
    else:
        said = given.error and {"retryable": given.error.retryable} | msgspec.to_builtins(given.error)
        ending = Ending(error=Raw(msgspec.json.encode(said)) if said else ABSENT)
    check_size(bytes(ending.result or ending.error), "a result")
    return given, msgspec.json.encode(ending)


def with_delivery_terms(arguments: dict[str, Any], request: AnyRequest) -> dict[str, Any]:
    """Moves the query's TTL and the header's idempotency key into `~delivery`, where other entrances have them."""
    if (mode := arguments.get("~delivery")) not in ("mailbox", "fallback"):
        return arguments
    terms: dict[str, Any] = {"mode": mode}
    for name, text in request.query_params.multi_items():
        if name != "ttlSeconds" or name in terms:
            raise _bad_query()
        terms[name] = int(text) if text.isascii() and text.isdigit() and len(text) < 10 else text
    if key := header(request.scope, IDEMPOTENCY_HEADER.encode()):
        terms["idempotencyKey"] = key
    return arguments | {"~delivery": terms}


def _bad_query() -> BridgeError:
    return invalid("The query of a call that may be queued takes one `ttlSeconds`, and nothing else.", "bad_delivery")
