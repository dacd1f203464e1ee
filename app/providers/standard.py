"""Mounts the providers that every service has, and then those that have been registered."""

from functools import partial

from app.providers.builtins import BuiltinProvider
from app.providers.openapi.provider import OpenApiProvider
from app.runtime.registry.kind import Kind
from app.runtime.service import Service
from app.tools.modules import MODULES


async def mount_standard(service: Service) -> None:
    await service.mounts.mount(
        OpenApiProvider(
            service.settings, service.catalog, service.upstreams, service.tips, service.opener, service.connector
        )
    )
    parts = {type(part): part for part in vars(service).values()}
    for module in MODULES.values():
        await service.mounts.mount(BuiltinProvider(module, parts))
    await service.registry.open(partial(_kinds, service))


def _kinds(service: Service) -> dict[str, Kind]:
    """Only a service that has a mount loads them."""
    from app.providers.kinds import kinds_of

    return kinds_of(service)
