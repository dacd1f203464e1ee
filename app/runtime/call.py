"""What a provider is given for one call."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import Struct

from app.core.principal import Principal
from app.runtime.context import RequestContext
from app.runtime.heavy_work import HeavyWork
from app.storage.audit import Record
from app.upstream.messages import Reply


class Call(Struct):
    """One call in progress."""

    context: RequestContext
    record: Record
    """What the audit will say."""
    work: HeavyWork
    call_tool: Callable[[str, dict[str, Any]], Awaitable[Any]]
    """Calls another tool by its path, with the caller's rights and an audit record that names this call."""
    reply: Reply | None = None
    """What its result was made from, once an external tool has answered."""

    @property
    def principal(self) -> Principal:
        return self.context.principal
