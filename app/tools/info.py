"""What the service says about itself."""

import asyncio
from importlib.metadata import version
from time import monotonic
from typing import get_args

from msgspec.structs import replace

from app.catalog.catalog import Catalog
from app.catalog.meaning import Meaning, SearchStatus
from app.catalog.visible import VisibleCatalog
from app.core.access import APIS
from app.core.principal import Principal
from app.core.upstream_settings import CredentialType
from app.core.wire import Output
from app.settings import Settings
from app.tools.builtin import Module, NoArguments, catalog

VERSION = version("specbridge")
STARTED = monotonic()

status = Module("system/status", "The service's health and size.")


class Sizes(Output):
    total: int
    active: int
    disabled: int
    collections: int
    tags: int
    endpoints: int


class CallLimits(Output):
    timeout_seconds: float
    max_argument_bytes: int
    max_reply_bytes: int
    inline_reply_bytes: int
    stored_reply_seconds: float


class Auth(Output):
    methods: list[str]


class Info(Output):
    version: str
    uptime: str
    specs: Sizes
    limits: CallLimits
    auth: Auth
    search: SearchStatus


class Status(Output):
    healthy: bool
    version: str
    node_count: int


@catalog.tool()
async def info(
    arguments: NoArguments, settings: Settings, principal: Principal, everything: Catalog, meaning: Meaning
) -> Info:
    """Show the service's version, its limits and how much this key can see. Use it to choose between browsing and
    searching. Next: spec_list or search."""
    limits = CallLimits(
        settings.upstream_timeout,
        settings.max_argument_bytes,
        settings.max_reply_bytes,
        settings.inline_reply_bytes,
        settings.stored_reply_seconds,
    )
    uptime = f"{monotonic() - STARTED:.0f}s"
    sizes, auth = await _sizes(everything, principal), Auth(list(get_args(CredentialType)))
    search = await asyncio.to_thread(meaning.status, principal.tool_rules("read"))
    return Info(VERSION, uptime, sizes, limits, auth, search)


@status.tool("get")
async def get_status(arguments: NoArguments, principal: Principal, everything: Catalog) -> Status:
    """Show the service's version, and how many spec, collection and tag nodes this key can see."""
    sizes = await _sizes(everything, principal)
    return Status(True, VERSION, sizes.active + sizes.collections + sizes.tags)


async def _sizes(everything: Catalog, principal: Principal) -> Sizes:
    async def disabled_domains() -> list[str]:
        specs = everything.specs.values()
        return [spec.domain for spec in specs if all(each.settings.disabled for each in spec.collections.values())]

    active = await VisibleCatalog(everything, principal).survey(_active_sizes)
    domains = await everything.survey("disabled", disabled_domains)
    disabled = sum(principal.may("admin", f"{APIS}/{domain}", effect="read") for domain in domains)
    return replace(active, total=active.total + disabled, disabled=disabled)


async def _active_sizes(visible: VisibleCatalog) -> Sizes:
    by_spec = [await visible.collections(spec) async for spec in visible.each_spec()]
    counts = [counts for collections in by_spec for _, counts in collections]
    return Sizes(
        total=len(by_spec),
        active=len(by_spec),
        disabled=0,
        collections=len(counts),
        tags=sum(c.tags for c in counts),
        endpoints=sum(c.methods for c in counts),
    )
