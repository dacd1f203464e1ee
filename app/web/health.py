"""What load balancers and Prometheus ask."""

from collections.abc import Awaitable, Callable

from prometheus_client import CONTENT_TYPE_LATEST

from app.core import metrics
from app.core.errors import BridgeError, not_found
from app.runtime.service import Service
from app.tools.info import VERSION
from app.web.asgi import Scope, Whole
from app.web.http import context_of, json_reply


async def healthz(service: Service, scope: Scope) -> Whole:
    return json_reply({"healthy": True, "version": VERSION})


async def livez(service: Service, scope: Scope) -> Whole:
    return json_reply({"live": True})


async def readyz(service: Service, scope: Scope) -> Whole:
    try:
        await service.feed.keep_up()
        ready = True
    except BridgeError:
        ready = False
    return json_reply({"ready": ready, "checks": {"database": {"ok": ready}}}, 200 if ready else 503)


async def prometheus(service: Service, scope: Scope) -> Whole:
    if not context_of(scope).principal.may("read", "system/status", effect="read"):
        raise not_found()
    return Whole(200, [(b"content-type", CONTENT_TYPE_LATEST.encode())], metrics.exposition())


PROBES: dict[str, Callable[[Service, Scope], Awaitable[Whole]]] = {
    "/healthz": healthz,
    "/livez": livez,
    "/readyz": readyz,
    "/metrics": prometheus,
}
