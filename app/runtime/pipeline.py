"""The one path of every call: find the target, authorize, validate, approve, limit, call, shape, audit."""

from collections.abc import Awaitable, Callable
from functools import partial
from time import monotonic
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from app.core.errors import BridgeError, invalid, not_found
from app.runtime.approvals import Approvals
from app.runtime.call import Call, Listener
from app.runtime.context import RequestContext
from app.runtime.controls import Controls, Destination, Expected, take_controls
from app.runtime.files.saving import Saver
from app.runtime.files.store import StoredFiles
from app.runtime.heavy_work import HeavyWork
from app.runtime.jobs.bookmarks import PagePlace, PollPlace
from app.runtime.jobs.job import Send, Step
from app.runtime.jobs.pages import with_changes
from app.runtime.jobs.runner import Jobs
from app.runtime.mounts import Mounts
from app.runtime.places import Target
from app.runtime.provider import Provider
from app.runtime.shaping import Form, Result, Shaper
from app.settings import Settings
from app.state.audit import AuditLog, note_failure
from app.state.rate_limits import RateLimiter
from app.storage.audit import Entrance, Record
from app.upstream.error_replies import failure
from app.upstream.messages import Reply

ReadArguments = Callable[[Target], Awaitable[dict[str, Any]]]
"""Gives the arguments in the tool's own form. It is called only once the call is authorized."""

RECORDED_ARGUMENTS = 4_000


class Pipeline:
    def __init__(
        self,
        settings: Settings,
        mounts: Mounts,
        approvals: Approvals,
        limiter: RateLimiter,
        shaper: Shaper,
        jobs: Jobs,
        files: StoredFiles,
        work: HeavyWork,
        audit: AuditLog,
    ) -> None:
        self._settings = settings
        self._mounts = mounts
        self._approvals = approvals
        self._limiter = limiter
        self._shaper = shaper
        self._jobs = jobs
        self._files = files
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
        listener: Listener | None = None,
    ) -> Result:
        """Calls the tool at a path, and records the call however it ends."""

        async def call_tool(path: str, arguments: dict[str, Any]) -> Any:
            async def given(_: Target) -> dict[str, Any]:
                return dict(arguments)

            await context.confirm()
            return (await self.call(context, entrance, path.strip("/").lower(), given, "bare", record)).value

        with self._audit.recording(context.principal, context.request_id, entrance, f"/{path}") as record:
            record.parent_id = parent.call_id if parent else None
            target = await self._mounts.find(context.principal, path.split("/"))
            if not isinstance(target, Target):
                raise not_found()
            return await self.run(Call(context, record, self._work, call_tool, listener=listener), target, read, form)

    async def run(self, call: Call, target: Target, read: ReadArguments, form: Form) -> Result:
        """Takes a call on from its target. `invoke` enters here, so that its record is that of the tool it names."""
        call.record.tool = f"/{target.path}"
        if not target.is_callable_by(call.principal):
            raise not_found()
        provider = self._mounts.provider_of(target)
        arguments = await read(target)
        call.mark = "~" if form == "bare" else ""
        if not provider.is_external:
            return await self._run_builtin(call, provider, target, arguments)

        controls = take_controls(arguments, self._settings.max_call_seconds, call.mark)
        if controls.delivery and not target.delivery:
            raise invalid(f"`{call.mark}delivery` is only for a device's tools. Nothing was sent.", "bad_delivery")
        call.delivery = controls.delivery
        if self._settings.audit_arguments:
            start = msgspec.json.encode(arguments)[: 4 * RECORDED_ARGUMENTS]
            call.record.arguments = start.decode(errors="ignore")[:RECORDED_ARGUMENTS]
        place = await self._jobs.place(call, target, arguments, controls) if controls.pages or controls.next else None
        step = place.step if place else Step()
        validated = await provider.validate(call, target, with_changes(arguments, step.changes))
        selection = await self._shaper.compile(call, controls.select)
        if controls.expect:
            _check_expected(controls.expect, provider.destination(target, validated), target)
        if controls.dry_run:
            call.record.outcome = "dry_run"
            return Result(await self._preview(call, target, validated, step))
        if controls.approval or target.is_held_for(call.principal):
            await self._admit(call, target, arguments, controls, validated, step)
        call.seconds = controls.timeout
        # A selection or a file needs the whole result, so its events are not relayed one by one.
        call.listener = None if selection or controls.save else call.listener
        saver = await self._saver(call, target, controls, place) if controls.save else None
        if place or controls.stream or controls.wait is not None or call.listener:
            description, send = await provider.describe(target), self._sender(call, target, arguments, validated)
            recheck = partial(self._find_again, call, target)
            reply = await self._jobs.follow(call, description, arguments, controls, place, send, recheck)
        else:
            reply = await self._send(call, provider, target, validated)
        return await self._shaper.shape(call, target, await saver.finish(reply) if saver else reply, selection, form)

    async def _run_builtin(
        self, call: Call, provider: Provider[Any], target: Target, arguments: dict[str, Any]
    ) -> Result:
        # Of the control fields it takes only this one, and only if a scope can hold it.
        named = {"~approval": arguments.pop("~approval", None)} if target.needs else {}
        controls = take_controls(named, 0, call.mark)
        validated = await provider.validate(call, target, arguments)
        if controls.approval or target.is_held_for(call.principal):
            await self._admit(call, target, arguments, controls, validated, Step())
            await self._approvals.spend(call)
        return Result(await provider.call(call, target, validated), reply=call.reply)

    async def _admit(
        self, call: Call, target: Target, arguments: dict[str, Any], controls: Controls, validated: Any, step: Step
    ) -> None:
        controls = replace(controls, approval=controls.approval or call.context.approval)
        destination = self._mounts.provider_of(target).destination(target, validated)
        preview = partial(self._preview, call, target, validated, step)
        await self._approvals.admit(call, target, arguments, controls, destination, preview)

    async def _preview(self, call: Call, target: Target, validated: Any, step: Step) -> Any:
        first = await self._first(call, target, validated, step)
        return await self._mounts.provider_of(target).preview(call, target, first)

    async def _first(self, call: Call, target: Target, validated: Any, step: Step) -> Any:
        """A call's first request is its own, unless it goes on from a `next` that names a URL."""
        return await self._mounts.provider_of(target).follow(call, target, validated, step) if step.url else validated

    async def _saver(
        self, call: Call, target: Target, controls: Controls, place: PagePlace | PollPlace | None
    ) -> Saver:
        """Has replies saved as they arrive. Of pages or events, it is the job's result that is saved."""
        await self._files.check_room(call.context)
        is_waiting = controls.wait is not None or isinstance(place, PollPlace)
        saver = Saver(self._settings, self._files, call, target, is_waiting=is_waiting)
        call.reader = None if isinstance(place, PagePlace) else saver
        return saver

    async def _send(self, call: Call, provider: Provider[Any], target: Target, validated: Any) -> Reply:
        await self._spend_rate_limits(call, provider, target)
        if call.approval:
            await self._approvals.spend(call)
        async with call.context.while_wanted():
            answer = await provider.call(call, target, validated)
        return answer if isinstance(answer, Reply) else Reply(200, {}, msgspec.json.encode(answer))

    def _sender(self, call: Call, target: Target, arguments: dict[str, Any], validated: Any) -> Send:
        """Makes the function that sends a job's requests. Each after the first is authorized and recorded anew."""
        provider, context, is_first = self._mounts.provider_of(target), call.context, True
        deadline = call.seconds and monotonic() + call.seconds

        async def send(step: Step) -> Reply:
            nonlocal is_first
            if is_first:
                is_first = False
                return await self._send(call, provider, target, await self._first(call, target, validated, step))
            entrance = cast("Entrance", call.record.entrance)
            with self._audit.recording(call.principal, context.request_id, entrance, call.record.tool) as record:
                record.parent_id, record.approved_by = call.record.call_id, call.record.approved_by
                child = replace(call, record=record, seconds=deadline and round(max(deadline - monotonic(), 0.1), 1))
                present = await self._find_again(call, target)
                # Only a read is ever sent twice. A poll is a GET, whatever started the job.
                if present.effect != "read" and (step.is_page or not step.url):
                    raise not_found()
                if step.url:
                    following = await provider.follow(child, present, validated, step)
                else:
                    following = await provider.validate(child, present, with_changes(arguments, step.changes))
                reply = await self._send(child, provider, present, following)
                if reply.status >= 300:
                    note_failure(record, failure(reply, "GET"))
                return reply

        return send

    async def _find_again(self, call: Call, target: Target) -> Target:
        """Refuses to go on if the caller's key, its rights or the tool have gone since the call began."""
        await call.context.confirm()
        present = await self._mounts.find(call.principal, target.path.split("/"))
        if not isinstance(present, Target) or not present.is_callable_by(call.principal):
            raise not_found()
        if present.is_held_for(call.principal) and not call.record.approved_by:
            raise not_found()
        return present

    async def _spend_rate_limits(self, call: Call, provider: Provider[Any], target: Target) -> None:
        if limit := call.principal.rate_limit:
            await self._limiter.spend(limit, "key", call.principal.holder)
        for each in provider.rate_limits(target):
            await self._limiter.spend(each.text, each.kind, each.subject)


def _check_expected(expected: Expected, actual: Destination, target: Target) -> None:
    details = msgspec.to_builtins(actual)
    if expected.mock not in (None, actual.mock):
        change = f"Mock mode is now {'on' if actual.mock else 'off'}"
    elif expected.origin is not None and expected.origin.lower().rstrip("/") != actual.origin:
        change = f"The call would now go to {actual.origin or 'no server'}"
    elif expected.effect not in (None, target.effect):
        change, details = f"The tool's effect is now `{target.effect}`", {"effect": target.effect}
    else:
        return
    message = f"{change}, which is not what `~expect` says. Nothing was sent."
    raise BridgeError("conflict", message, reason="not_as_expected", details=details)
