"""A collection's tools as its admin needs them: by their original names, and as tests of a credential."""

from typing import Annotated

from litestar import get
from litestar.di import NamedDependency as Given
from litestar.params import FromPath, QueryParameter

from app.admin.probes import Probe, find_probes
from app.catalog.catalog import Catalog
from app.core.errors import not_found
from app.core.principal import Principal
from app.core.upstream_settings import DEFAULT_BINDING
from app.core.wire import Output
from app.storage.specs import Collection
from app.web.admin.shared import documented
from app.web.admin.specs import COLLECTION, READS


class ToolNames(Output):
    tool_path: str
    original_name: str
    """Its key in `virtualize` and `overrides`."""


class Probes(Output):
    probes: list[Probe]


@get(COLLECTION + "/tools/{endpoint:str}", summary="Read a tool's names, by its endpoint's id", **READS, **documented())
async def read_tool(endpoint: FromPath[str], target: Given[Collection], catalog: Given[Catalog]) -> ToolNames:
    found = (await catalog.view(target)).by_id.get(endpoint)
    if found is None:
        raise not_found()
    return ToolNames(found.tool_path, found.original_name)


@get(f"{COLLECTION}/probes", summary="List harmless calls that would test a credential", **READS, **documented())
async def list_probes(
    target: Given[Collection],
    principal: Given[Principal],
    catalog: Given[Catalog],
    credential: Annotated[str, QueryParameter(description="Its name in `auth`.")] = DEFAULT_BINDING,
) -> Probes:
    return Probes(await find_probes(catalog, principal, target, credential))


ROUTES = [read_tool, list_probes]
