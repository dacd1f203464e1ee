"""A call that waits for someone to approve it."""

from datetime import datetime
from typing import Any, Literal

from app.core.wire import Output
from ingest.model import Effect

Status = Literal["pending", "approved", "denied", "used", "expired"]


class Approval(Output, kw_only=True):
    id: str
    status: Status
    tool: str
    summary: str
    effect: Effect
    owner: str
    person: str | None = None
    client: str | None = None
    created_at: datetime
    expires_at: datetime
    decided_by: str | None = None
    decided_at: datetime | None = None
    note: str | None = None
    can_decide: bool = False
    """Whether whoever is shown it may decide it."""
    request: Any = None
    """What would be sent, as a dry run shows it."""
    controls: dict[str, Any] = {}
    """The control fields that make more requests of it."""


def approval_url(address: str, approval_id: str) -> str | None:
    return f"{address}/ui#/approvals/{approval_id}" if address else None
