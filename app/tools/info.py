"""What the service says about itself."""

from importlib.metadata import version
from time import monotonic
from typing import get_args

from app.core.access import APIS
from app.core.upstream_settings import CredentialType
from app.core.wire import Output
from app.runtime.context import RequestContext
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


class Status(Output):
    healthy: bool
    version: str
    node_count: int


@catalog.tool()
async def info(context: RequestContext, arguments: NoArguments) -> Info:
    """Show the service's version, its limits and how much this key can see. Use it to choose between browsing and
    searching. Next: spec_list or search."""
    settings = context.service.settings
    limits = CallLimits(
        settings.upstream_timeout,
        settings.max_argument_bytes,
        settings.max_reply_bytes,
        settings.inline_reply_bytes,
        settings.stored_reply_seconds,
    )
    uptime = f"{monotonic() - STARTED:.0f}s"
    return Info(VERSION, uptime, await _sizes(context), limits, Auth(list(get_args(CredentialType))))


@status.tool("get")
async def get_status(context: RequestContext, arguments: NoArguments) -> Status:
    """Show the service's version, and how many spec, collection and tag nodes this key can see."""
    sizes = await _sizes(context)
    return Status(True, VERSION, sizes.active + sizes.collections + sizes.tags)


async def _sizes(context: RequestContext) -> Sizes:
    specs = await context.visible.specs()
    counts = [counts for spec in specs for _, counts in await context.visible.collections(spec)]
    disabled = sum(
        all(collection.settings.disabled for collection in spec.collections.values())
        and context.key.may("admin", f"{APIS}/{spec.domain}", effect="read")
        for spec in context.service.catalog.specs.values()
    )
    return Sizes(
        total=len(specs) + disabled,
        active=len(specs),
        disabled=disabled,
        collections=len(counts),
        tags=sum(c.tags for c in counts),
        endpoints=sum(c.methods for c in counts),
    )
