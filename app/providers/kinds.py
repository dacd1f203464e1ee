"""The kinds of mount that can be registered."""

from collections.abc import Callable
from functools import partial
from typing import Any

from app.core.mount_records import OWN_STORES, StoredMount
from app.providers.context.provider import ContextProvider
from app.providers.declared.provider import DeclaredProvider, Toolbox, new_toolbox
from app.providers.device.provider import DeviceProvider
from app.providers.http.provider import HttpProvider
from app.providers.mcp.provider import McpProvider
from app.providers.plugin.provider import ContextExport, ToolsExport
from app.providers.remote.provider import RemoteProvider
from app.providers.skillhub.provider import SkillhubProvider
from app.runtime.registry.kind import Kind
from app.runtime.service import Service


def _context(service: Service, toolbox: Toolbox, stored: StoredMount) -> DeclaredProvider[Any]:
    is_own = (stored.mount.config or {}).get("provider") in OWN_STORES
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


def kinds_of(service: Service) -> dict[str, Kind]:
    toolbox = new_toolbox()
    return {name: partial(kind, service, toolbox) for name, kind in KINDS.items()}
