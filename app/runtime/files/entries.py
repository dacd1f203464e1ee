"""Opens an entry of a mount by its `node://` URI, to download it or to send it as a file."""

from abc import ABC, abstractmethod
from typing import cast

from app.core.errors import BridgeError
from app.core.mount_records import parents
from app.runtime.call import Call
from app.runtime.context import RequestContext
from app.runtime.files.opened import Opened
from app.runtime.places import Target
from app.runtime.registry.registry import Registry
from app.state.audit import AuditLog
from app.storage.audit import Entrance

SCHEME = "node://"


class HoldsEntries(ABC):
    """A mount whose entries have URIs."""

    @abstractmethod
    async def reading_tool(self) -> Target | None:
        """Gives the tool that reads an entry. Whoever may call it may send entries as files."""

    @abstractmethod
    async def open_entry(self, context: RequestContext, path: str) -> Opened | None: ...


class EntryOpener:
    def __init__(self, registry: Registry, audit: AuditLog) -> None:
        self._registry = registry
        self._audit = audit

    async def for_call(self, call: Call, uri: str) -> Opened:
        """Opens an entry with the caller's rights, and records that as a read."""
        context, principal = call.context, call.principal
        holder, path = self._holder_of(uri)
        tool = await holder.reading_tool()
        if tool is None or not tool.is_callable_by(principal):
            raise no_such_entry(uri)
        entrance = cast("Entrance", call.record.entrance)
        with self._audit.recording(principal, context.request_id, entrance, f"/{tool.path}") as record:
            record.parent_id, record.subject = call.record.call_id, path
            if tool.is_held_for(principal):
                message = f"Reading {uri[:200]} needs approval, so it cannot be a ref. Send what /{tool.path} gives."
                raise BridgeError("permission_denied", message, reason="ref_needs_approval")
            if (opened := await holder.open_entry(context, path)) is None:
                raise no_such_entry(uri)
        call.versions[uri] = opened.version
        return opened

    async def for_link(self, context: RequestContext, uri: str, version: str) -> Opened:
        holder, path = self._holder_of(uri)
        opened = await holder.open_entry(context, path)
        if opened is None or opened.version != version:
            message = "The entry has changed or is gone. Read it again for a new link."
            raise BridgeError("not_found", message, reason="bad_link")
        return opened

    def _holder_of(self, uri: str) -> tuple[HoldsEntries, str]:
        whole = uri.removeprefix(SCHEME)
        for mount in parents(whole[:2000]):
            if isinstance(holder := self._registry.providers.get(mount.lower()), HoldsEntries):
                return holder, whole[len(mount) + 1 :]
        raise no_such_entry(uri)


def no_such_entry(uri: str) -> BridgeError:
    message = f"There is no entry at {uri[:200]} that this key may read. `list` and `search` show what there is."
    return BridgeError("not_found", message, reason="no_such_entry", details={"uri": uri[:200]})
