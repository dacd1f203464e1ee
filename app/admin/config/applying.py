"""Makes the service match a configuration, wholly or not at all.

The documents are read first. Everything else is one transaction, and a plan is that same transaction, undone. So a
plan finds every mistake that applying would.
"""

import asyncio
from contextlib import suppress
from time import monotonic

from msgspec import Struct
from sqlalchemy import Connection

from app.admin.config import access
from app.admin.config.documents import Declared, Reader, declared_in
from app.admin.config.inputs import secret_values
from app.admin.config.ledger import Ledger
from app.admin.config.masks import has_masks, unmasked
from app.admin.config.mounts import apply_mounts
from app.admin.config.printing import stored_config
from app.admin.config.reading import read_config
from app.admin.config.remarks import Remarks
from app.admin.config.secrets import Secrets
from app.admin.config.shapes import Change, Config, Outcome, Submission
from app.admin.config.specs import Specs, check_declared
from app.admin.config.tool_paths import Coming, unmatched_patterns
from app.admin.downloads import Downloader
from app.admin.publishing import Publisher, listed
from app.core.errors import BridgeError
from app.core.mount_records import tree_path
from app.core.principal import Principal
from app.runtime.service import Service
from app.state.leases import Leases
from app.storage import changes, mounts
from app.storage.audit import Record

LEASE = "apply"


class Options(Struct, frozen=True):
    plan: bool = False
    prune: bool = False
    refuse_breaking: bool = False
    refreshes: bool = True
    """Whether a URL that a collection already came from is downloaded again."""


class _Task(Struct):
    config: Config
    sent: Submission
    options: Options
    principal: Principal
    remarks: Remarks
    values: dict[str, str]
    declared: list[Declared] = []


class _Planned(Exception):
    """Undoes the transaction."""

    def __init__(self, outcome: Outcome, coming: Coming | None) -> None:
        self.outcome = outcome
        self.coming = coming


class Applier:
    def __init__(self, service: Service, publisher: Publisher) -> None:
        self._service = service
        self._publisher = publisher

    async def apply(self, sent: Submission, options: Options, principal: Principal, record: Record) -> Outcome:
        """Applies or plans a file. `record` is the audit's record of the whole, and each change gets one below it."""
        service, remarks = self._service, Remarks(sent.file_name, sent.config)
        config = await asyncio.to_thread(read_config, sent.config, remarks)
        check_declared(config, remarks)
        task = _Task(config, sent, options, principal, remarks, secret_values(config, sent, remarks))
        remarks.stop_on_mistakes()
        # Replicas that start together with one file take turns, and all but the first find nothing to do.
        async with Leases(service.database).hold(LEASE):
            await service.feed.catch_up(monotonic())
            if has_masks(config):
                task.config = unmasked(config, await service.database.read(stored_config), remarks)
                remarks.stop_on_mistakes()
            await self._read_documents(task)
            try:
                outcome, coming = await service.feed.write(self._change, task), None
            except _Planned as planned:
                outcome, coming = planned.outcome, planned.coming
        if outcome.applied:
            for change in outcome.changes:
                done = f"apply: {change.action} {change.kind} {change.name}"
                with service.audit.recording(principal, record.request_id, "admin", done) as own:
                    own.parent_id, own.subject = record.call_id, sent.file_name
            await self._list_mounts(task, outcome)
        # The changes may have taken effect, so nothing may fail now.
        with suppress(BridgeError):
            outcome.warnings += await unmatched_patterns(config, service.tool_sets, coming, remarks)
        return outcome

    async def _read_documents(self, task: _Task) -> None:
        service, settings = self._service, self._service.settings
        task.declared = declared_in(task.config, task.sent, service.catalog.specs, task.principal.owner, task.remarks)
        # A download may need a secret that this very file brings.
        async with service.upstreams.with_secrets(lambda name: task.values.get(name) or service.vault.get(name)) as own:
            downloader = Downloader(settings, service.catalog, own)
            publisher = self._publisher.with_downloader(downloader)
            reader = Reader(publisher, downloader, settings.max_upload_bytes, refreshes=task.options.refreshes)
            await asyncio.gather(*(reader.read(each, task.sent, task.remarks) for each in task.declared))
        task.remarks.stop_on_mistakes()

    def _change(self, connection: Connection, task: _Task) -> Outcome:
        service, config, registry = self._service, task.config, self._service.registry
        changes.begin(connection)
        ledger = Ledger(connection, config.name, task.remarks, prunes=task.options.prune)
        secrets = Secrets(ledger, service.vault.cipher)
        secrets.apply(config, task.values)
        access.apply_keys(ledger, config, task.sent)
        Specs(ledger, secrets, self._publisher, service.upstreams.allowed_hosts).apply(config, task.declared)
        apply_mounts(ledger, config, registry, task.principal, secrets)
        access.apply_roles(ledger, config)
        access.apply_tool_sets(ledger, config)
        secrets.prune(config, registry)
        task.remarks.stop_on_mistakes()
        if task.options.refuse_breaking:
            _refuse_breaking(ledger.changes)
        outcome = Outcome(not task.options.plan, ledger.changes, task.remarks.warnings, ledger.left_over)
        if task.options.plan:
            for change in outcome.changes:
                change.secret = None
            raise _Planned(outcome, Coming(connection, outcome.changes) if config.toolsets else None)
        return outcome

    async def _list_mounts(self, task: _Task, outcome: Outcome) -> None:
        """Waits a little for the tools of new mounts, as registering one does."""
        registry, written = self._service.registry, {each.name for each in outcome.changes if each.kind == "mount"}
        paths = {given: path for given in task.config.mounts if (path := tree_path(given)) in written}
        await asyncio.gather(
            *(registry.list_tools(task.principal, path) for path in paths.values()), return_exceptions=True
        )
        for given, path in paths.items():
            health = registry.stored[path].health if path in registry.stored else mounts.PENDING
            outcome.warnings += [task.remarks.at(("mounts", given), each, "mount_warning") for each in health.warnings]
            if error := health.error:
                message = f"/{path} is mounted, but its tools could not be listed. {error.message}"
                outcome.warnings.append(task.remarks.at(("mounts", given), message, error.reason))


def _refuse_breaking(found: list[Change]) -> None:
    lines = []
    for change in filter(lambda each: each.breaking, found):
        inside = [f"{change.name}: {each.endpoint}: {each.message}" for each in change.differences if each.breaking]
        lines += inside or [f"{change.action} the {change.kind} {change.name}"]
    if lines:
        message = f"Nothing was changed, because this would break callers.{listed(lines)}"
        raise BridgeError("conflict", message, reason="would_break")
