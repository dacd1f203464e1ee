"""`system/store`: what the service's own stores hold, also where nothing is mounted over them any more."""

from typing import Literal

from app.core.errors import BridgeError, not_found
from app.core.mount_records import MountPath, tree_path
from app.core.principal import Principal
from app.core.wire import Input, Output
from app.runtime.registry.registry import Registry
from app.state.blobs import Blobs
from app.storage import entries
from app.storage.audit import Record
from app.storage.database import Database
from app.tools.builtin import Module
from app.tools.paging import Options, page

store_module = Module("system/store", "What contexts and skillhubs keep in the service's own database.")


class OneStore(Input):
    path: MountPath
    kind: Literal["context", "skillhub"] = "context"


class StoreUse(Output):
    path: str
    kind: str
    entries: int
    bytes: int
    mounted: bool


class StorePage(Output):
    items: list[StoreUse]
    cursor: str | None = None


class Emptied(Output):
    entries: int


@store_module.tool("list", action="admin")
async def list_stores(arguments: Options, database: Database, registry: Registry, principal: Principal) -> StorePage:
    """List the stores that hold anything, with their sizes. Entries stay when their node is unmounted."""
    found = []
    for each in await database.read(entries.every_store):
        kind, _, path = each.name.partition(":")
        if principal.may("read", path):
            found.append(StoreUse(path, kind, each.entries, each.bytes, _is_mounted(registry, kind, path)))
    return StorePage(*page(found, arguments.limit, arguments.cursor))


@store_module.tool("delete", action="admin", effect="destructive")
async def delete_store(
    arguments: OneStore, blobs: Blobs, registry: Registry, principal: Principal, record: Record
) -> Emptied:
    """Delete every entry of a store that is no longer mounted."""
    record.subject = path = tree_path(arguments.path)
    if not principal.may("admin", path, "destructive"):
        raise not_found()
    count = 0
    while not _is_mounted(registry, arguments.kind, path):
        if not (removed := await blobs.write(principal.share, entries.remove_some, f"{arguments.kind}:{path}")):
            if not count:
                raise not_found()
            return Emptied(count)
        count += removed
    raise BridgeError("conflict", f"/{path} is mounted. Unmount it first.", reason="still_mounted")


def _is_mounted(registry: Registry, kind: str, path: str) -> bool:
    mount = registry.stored[path].mount if path in registry.stored else None
    return bool(mount and mount.kind == kind and (mount.config or {}).get("provider") in ("storage", "r2"))
