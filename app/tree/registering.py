"""`~register` and `~authorize`."""

from typing import Any, Literal

from app.core.errors import BridgeError, invalid
from app.core.mount_records import NewMount, tree_path
from app.core.packing import unpacked
from app.core.principal import Principal
from app.core.wire import Input, Output, Text, convert
from app.runtime.context import RequestContext
from app.runtime.places import Place
from app.runtime.registry import rights
from app.runtime.registry.kind import no_oauth
from app.runtime.registry.registry import Registry
from app.tools.registry import MountedNode, node_of


class Authorize(Input):
    redirect_uri: Text | None = None


class Authorization(Output):
    status: Literal["authorized", "redirect"]
    authorization_url: str | None = None


async def register_at(registry: Registry, principal: Principal, at: list[str], body: dict[str, Any]) -> MountedNode:
    path = "/".join(at)
    if not (isinstance(body.get("path"), str) and tree_path(body["path"]) == path):
        raise invalid(f"`path` must be the path in the URL, `{path[:200]}`.", "bad_path")
    # A large body is unpacked only for a caller who may use it.
    registry.check_path(principal, path)
    return node_of(await registry.write(principal, convert(unpacked(body), NewMount)), principal)


async def authorize_at(
    registry: Registry, context: RequestContext, place: Place, body: dict[str, Any]
) -> Authorization:
    given, provider = convert(body, Authorize), registry.providers.get(place.path)
    if not (
        context.principal.may("register", place.path, "write")
        and rights.is_in_register_paths(context.principal, place.path)
    ):
        raise BridgeError(
            "permission_denied", f"This key may not `register` at /{place.path}.", reason="may_not_register"
        )
    if provider is None:
        raise no_oauth(place.path)
    url = await provider.authorization_url(context.principal, given.redirect_uri, context.address())
    return Authorization("redirect" if url else "authorized", url)
