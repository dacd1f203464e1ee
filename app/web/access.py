"""`/~access`: who the caller is and what it may do, so that a client need not find out by being refused."""

from typing import Annotated, get_args

from litestar import get
from litestar.di import NamedDependency
from litestar.params import QueryParameter

from app.core.access import APIS
from app.core.errors import BridgeError
from app.core.principal import Principal
from app.core.wire import Output
from app.runtime.mounts import Mounts
from app.runtime.places import Node, Target
from app.web.admin.shared import administers
from ingest.model import Effect

SYSTEM = "system"


class Access(Output):
    """Only what is allowed. The scopes themselves stay unsaid, since a deny names what it hides."""

    id: str
    owner: str
    admin: list[Effect]
    """The effects of the admin routes that it may use: on the path's spec or, with no path, on any spec."""
    tools: list[str]
    """What it may call: the tool at the path or, with no path, the tools below `system`."""
    person: str | None = None
    client: str | None = None


@get("/~access", include_in_schema=False)
async def access(
    principal: NamedDependency[Principal],
    mounts: NamedDependency[Mounts],
    path: Annotated[str, QueryParameter(max_length=2000)] = "",
) -> Access:
    segments = path.strip("/").lower().split("/") if path.strip("/") else []
    tools = await _tool_at(mounts, principal, segments) if segments else await _system_tools(mounts, principal)
    return Access(
        principal.id,
        principal.owner,
        [effect for effect in get_args(Effect) if _administers(principal, segments, effect)],
        [tool.path for tool in tools if tool.is_callable_by(principal)],
        principal.person,
        principal.client,
    )


def _administers(principal: Principal, segments: list[str], effect: Effect) -> bool:
    if segments:
        return segments[0] == APIS and len(segments) > 1 and administers(principal, segments[1], effect)
    # A pattern stands for the specs that it matches: `*` is a name that only a `*` denies.
    rules = principal.node_rules("admin").below((APIS,), 1)
    return any(rules.permit(rule.pattern, effect) for rule in rules.allow)


async def _tool_at(mounts: Mounts, principal: Principal, segments: list[str]) -> list[Target]:
    try:
        place = await mounts.find(principal, segments)
    except BridgeError as error:
        if error.body.code != "not_found":
            raise
        return []
    return [place] if isinstance(place, Target) else []


async def _system_tools(mounts: Mounts, principal: Principal) -> list[Target]:
    modules = await mounts.children(principal, Node(path=SYSTEM, description=""))
    return [tool for module in modules for tool in await mounts.tools(principal, module)]
