"""`system/federation`: the hosts whose trees may be mounted."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta

from app.core.errors import invalid, not_found
from app.core.wire import Done, Input, Output, now
from app.state.change_feed import ChangeFeed
from app.state.federation import Federation, bare_host
from app.storage import federation
from app.storage.audit import Record
from app.tools.builtin import Module, NoArguments

federation_module = Module("system/federation", "The hosts whose trees may be mounted as `remote` nodes.")


class OneHost(Input):
    host: Annotated[str, Meta(max_length=260, description="Without scheme or port. It covers its subdomains.")]


class HostItem(Output):
    host: str
    source: Literal["env", "store"]
    removable: bool
    updated_at: datetime | None = None


class HostList(Output):
    items: list[HostItem]


class AddedHost(Output):
    host: str
    updated_at: datetime


@federation_module.tool("list", action="admin")
async def list_hosts(arguments: NoArguments, hosts: Federation) -> HostList:
    """List the hosts. While there is none, no tree can be mounted."""
    stored = [HostItem(host, "store", True, at) for host, at in hosts.rows.items() if host not in hosts.fixed]
    return HostList([*(HostItem(host, "env", False) for host in hosts.fixed), *stored])


@federation_module.tool("add", action="admin", effect="write")
async def add_host(arguments: OneHost, feed: ChangeFeed, record: Record) -> AddedHost:
    """Let trees on a host be mounted."""
    added = AddedHost(_host(arguments), now())
    record.subject = added.host
    await feed.write(federation.put, added.host, added.updated_at)
    return added


@federation_module.tool("remove", action="admin", effect="destructive")
async def remove_host(arguments: OneHost, hosts: Federation, feed: ChangeFeed, record: Record) -> Done:
    """Take a host off the list. Its mounts stay, and fail until it is back."""
    record.subject = host = _host(arguments)
    if host in hosts.fixed:
        raise invalid(f"{host} is in SPECBRIDGE_REMOTE_HOSTS, so only that setting can remove it.", "fixed_host")
    if not await feed.write(federation.remove, host):
        raise not_found()
    return Done(True)


def _host(arguments: OneHost) -> str:
    if (host := bare_host(arguments.host)) is None:
        raise invalid("`host` is a name or an address alone, such as tools.example.com: no scheme, port or path.")
    return host
