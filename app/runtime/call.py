"""What a provider is given for one call."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from msgspec import Raw, Struct

from app.core.approvals import Approval
from app.core.devices import Delivery
from app.core.file_names import file_name, file_type, named_by
from app.core.principal import Principal
from app.core.wire import Output
from app.runtime.context import RequestContext
from app.runtime.heavy_work import HeavyWork
from app.storage.audit import Record
from app.upstream.messages import Reply
from app.upstream.reading import Reader


class Event(Output, kw_only=True):
    event: str | None = None
    id: str | None = None
    data: Raw


class Listener(Protocol):
    """A caller that takes a stream's events as they come."""

    async def start(self, head: Reply) -> None: ...

    async def event(self, event: Event) -> None: ...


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
    listener: Listener | None = None
    seconds: float | None = None
    """The time that its caller gives it, in place of the usual limit."""
    reader: Reader | None = None
    """What should take the reply's body as it arrives. A provider that cannot do that returns the whole."""
    url: str = ""
    """What it first asked for, from which a saved reply may take its name."""
    mark: str = "~"
    """What its caller writes before the name of a control field."""
    delivery: Delivery | None = None
    approval: Approval | None = None
    """The one that lets it through, until that is spent."""
    versions: dict[str, str] = {}
    """Of the entries that it sends as files, by URI. An approval holds for just these."""

    @property
    def principal(self) -> Principal:
        return self.context.principal

    def progress(self, message: str) -> None:
        """Tells the caller how the call is going, if it asked to know."""
        if self.context.on_progress:
            self.context.on_progress(message)

    def named_file(self, reply: Reply, content_type: str) -> tuple[str, str]:
        """Gives the name and the type that a reply has as a file. Failing all else, it is named after its tool."""
        given = named_by(reply.headers.get("content-disposition", ""), self.url)
        name = file_name(given, content_type, self.record.tool.rpartition("/")[2])
        return name, file_type(content_type, name)
