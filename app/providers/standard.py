"""Mounts the providers that every service has, and then those that have been registered."""

from collections.abc import Callable
from functools import partial
from typing import Any

from app.core.mount_records import StoredMount
from app.providers.builtins import BuiltinProvider
from app.providers.context.mounted import PROVIDERS
from app.providers.context.provider import ContextProvider
from app.providers.declared.provider import DeclaredProvider, Toolbox, new_toolbox
from app.providers.device.provider import DeviceProvider
from app.providers.http.provider import HttpProvider
from app.providers.mcp.provider import McpProvider
from app.providers.openapi.provider import OpenApiProvider
from app.providers.plugin.provider import ContextExport, ToolsExport
from app.providers.remote.provider import RemoteProvider
from app.providers.skillhub.provider import SkillhubProvider
from app.runtime.service import Service
from app.tools.modules import MODULES


def _context(service: Service, toolbox: Toolbox, stored: StoredMount) -> DeclaredProvider[Any]:
    is_own = (stored.mount.config or {}).get("provider") in PROVIDERS
    return (ContextProvider if is_own else ContextExport)(service, toolbox, stored)


KINDS: dict[str, Callable[[Service, Toolbox, StoredMount], DeclaredProvider[Any]]] = {
    "device": DeviceProvider,
    "http": HttpProvider,
    "mcp": McpProvider,
    "remote": RemoteProvider,
    "tool": ToolsExport,
    "context": _context,
    "skillhub": SkillhubProvider,
}


async def mount_standard(service: Service) -> None:
    await service.mounts.mount(
        OpenApiProvider(
            service.settings, service.catalog, service.upstreams, service.tips, service.opener, service.connector
        )
    )
    parts = {type(part): part for part in vars(service).values()}
    for module in MODULES.values():
        await service.mounts.mount(BuiltinProvider(module, parts))
    toolbox = new_toolbox()
    await service.registry.open({name: partial(kind, service, toolbox) for name, kind in KINDS.items()})
