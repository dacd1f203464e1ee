"""The one path of every call: find the target, authorize, validate, limit, call, shape, audit."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from app.core.errors import BridgeError, not_found
from app.runtime.arguments import Destination, take_controls
from app.runtime.call import Call
from app.runtime.context import RequestContext
from app.runtime.heavy_work import HeavyWork
from app.runtime.mounts import Mounts
from app.runtime.places import Target
from app.runtime.provider import Provider
from app.runtime.shaping import Form, Result, Shaper
from app.settings import Settings
from app.state.audit import AuditLog
from app.state.rate_limits import RateLimiter
from app.storage.audit import Entrance, Record
from app.upstream.messages import Reply

ReadArguments = Callable[[Target], Awaitable[dict[str, Any]]]
"""Gives the arguments in the tool's own form. It is called only once the call is authorized."""

RECORDED_ARGUMENTS = 4_000


class Pipeline:
    def __init__(
        self, settings: Settings, mounts: Mounts, limiter: RateLimiter, shaper: Shaper, work: HeavyWork, audit: AuditLog
    ) -> None:
        self._settings = settings
        self._mounts = mounts
        self._limiter = limiter
        self._shaper = shaper
        self._work = work
        self._audit = audit

    async def call(
        self,
        context: RequestContext,
        entrance: Entrance,
        path: str,
        read: ReadArguments,
        form: Form,
        parent: Record | None = None,
    ) -> Result:
        """Calls the tool at a path, and records the call however it ends."""

        async def call_tool(path: str, arguments: dict[str, Any]) -> Any:
            async def given(_: Target) -> dict[str, Any]:
                return dict(arguments)

            return (await self.call(context, entrance, path.strip("/").lower(), given, "bare", record)).value

        with self._audit.recording(context.principal, context.request_id, entrance, f"/{path}") as record:
            record.parent_id = parent.call_id if parent else None
            target = await self._mounts.find(context.principal, path.split("/"))
            if not isinstance(target, Target):
                raise not_found()
            return await self.run(Call(context, record, self._work, call_tool), target, read, form)

    async def run(self, call: Call, target: Target, read: ReadArguments, form: Form) -> Result:
        """Takes a call on from its target. `invoke` enters here, so that its record is that of the tool it names."""
        call.record.tool = f"/{target.path}"
        if not target.is_callable_by(call.principal):
            raise not_found()
        provider = self._mounts.provider_of(target)
        arguments = await read(target)
        if not provider.is_external:
            value = await provider.call(call, target, await provider.validate(call, target, arguments))
            return Result(value, reply=call.reply)

        controls = take_controls(arguments)
        if self._settings.audit_arguments:
            start = msgspec.json.encode(arguments)[: 4 * RECORDED_ARGUMENTS]
            call.record.arguments = start.decode(errors="ignore")[:RECORDED_ARGUMENTS]
        validated = await provider.validate(call, target, arguments)
        selection = await self._shaper.compile(call, controls.select)
        if controls.expect:
            _check_expected(controls.expect, provider.destination(target, validated))
        if controls.dry_run:
            call.record.outcome = "dry_run"
            return Result(await provider.preview(call, target, validated))
        await self._spend_rate_limits(call, provider, target)
        async with call.context.while_wanted():
            answer = await provider.call(call, target, validated)
        reply = answer if isinstance(answer, Reply) else Reply(200, {}, msgspec.json.encode(answer))
        return await self._shaper.shape(call, target, reply, selection, form)

    async def _spend_rate_limits(self, call: Call, provider: Provider[Any], target: Target) -> None:
        if limit := call.principal.rate_limit:
            await self._limiter.spend(limit, "key", call.principal.id)
        for each in provider.rate_limits(target):
            await self._limiter.spend(each.text, each.kind, each.subject)


def _check_expected(expected: Destination, actual: Destination) -> None:
    if expected.mock not in (None, actual.mock):
        change = f"Mock mode is now {'on' if actual.mock else 'off'}"
    elif expected.origin is not None and expected.origin.lower().rstrip("/") != actual.origin:
        change = f"The call would now go to {actual.origin or 'no server'}"
    else:
        return
    message = f"{change}, which is not what `~expect` says. Nothing was sent."
    raise BridgeError("conflict", message, reason="not_as_expected", details=msgspec.to_builtins(actual))
