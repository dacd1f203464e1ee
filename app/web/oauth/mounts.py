"""The route by which a browser comes back from authorizing a mount."""

from litestar import get
from litestar.types import ASGIApp

from app.core.errors import BridgeError
from app.people.sharing import CALLBACK
from app.runtime.registry.kind import Asker
from app.runtime.registry.registry import PATIENCE_SECONDS
from app.web.framework import AnyRequest
from app.web.http import context_of
from app.web.oauth.pages import code_in, notice
from app.web.oauth.server import service_of


@get(CALLBACK, include_in_schema=False)
async def callback(request: AnyRequest) -> ASGIApp:
    service, context, given = service_of(request), context_of(request.scope), request.query_params
    try:
        await service.feed.keep_up()
        path = await service.shared_accounts.finish(given.get("state", ""), code_in(given), given.get("iss"))
    except BridgeError as error:
        return notice(context.address(), error.status, "The mount is not authorized", str(error))
    with service.audit.recording(context.principal, context.request_id, "admin", f"GET {CALLBACK}") as record:
        record.subject = f"/{path}"
    if provider := service.registry.providers.get(path):
        await service.listings.refresh(provider, Asker(), PATIENCE_SECONDS)
    link = "Show the mount", f"{context.address()}/ui#/mounts/{path}"
    return notice(context.address(), 200, "The mount is authorized", f"/{path} now uses this account.", link=link)
