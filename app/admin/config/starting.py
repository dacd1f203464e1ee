"""Applying the configuration file that `serve` is given."""

from collections.abc import AsyncIterator
from typing import get_args

from app.admin.config.applying import Applier, Options
from app.admin.config.shapes import Submission
from app.admin.seeding import AUTHOR
from app.core.access import ADMIN_KEY_ID, Action, Scope
from app.core.principal import Principal
from app.runtime.service import Service


async def apply_at_start(service: Service, applier: Applier, sent: Submission, *, prune: bool) -> AsyncIterator[str]:
    """Yields a line about each change. No known URL is downloaded again, so a vendor's outage stops no restart."""
    admin = Principal(ADMIN_KEY_ID, AUTHOR, [Scope(pattern="**", actions=list(get_args(Action)))])
    with service.audit.recording(admin, "", "admin", "POST /admin/apply") as record:
        record.subject = sent.file_name
        outcome = await applier.apply(sent, Options(prune=prune, refreshes=False), admin, record)
    for change in outcome.changes:
        secret = f". Its secret, shown this once: {change.secret}" if change.secret else ""
        yield f"{sent.file_name}: {change.action}d the {change.kind} {change.name}{secret}"
    for warning in outcome.warnings:
        yield f"{warning.file}:{warning.line}: warning: {warning.message}"
    for each in outcome.left_over:
        yield f"{sent.file_name}: no longer has the {each.kind} {each.name}, which --prune would delete"
    if not outcome.changes:
        yield f"{sent.file_name}: unchanged"
