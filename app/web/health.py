"""What load balancers and Prometheus ask."""

from typing import Any

from litestar import Response, get
from litestar.di import NamedDependency
from prometheus_client import CONTENT_TYPE_LATEST

from app.core import metrics
from app.core.errors import BridgeError, not_found
from app.core.principal import Principal
from app.state.change_feed import ChangeFeed
from app.tools.info import VERSION


@get("/healthz", include_in_schema=False)
async def healthz() -> dict[str, Any]:
    return {"healthy": True, "version": VERSION}


@get("/livez", include_in_schema=False)
async def livez() -> dict[str, bool]:
    return {"live": True}


@get("/readyz", include_in_schema=False)
async def readyz(feed: NamedDependency[ChangeFeed]) -> Response[dict[str, Any]]:
    try:
        await feed.keep_up()
        ready = True
    except BridgeError:
        ready = False
    return Response({"ready": ready, "checks": {"database": {"ok": ready}}}, status_code=200 if ready else 503)


@get("/metrics", include_in_schema=False)
async def prometheus(principal: NamedDependency[Principal]) -> Response[bytes]:
    if not principal.may("read", "system/status", effect="read"):
        raise not_found()
    return Response(metrics.exposition(), headers={"content-type": CONTENT_TYPE_LATEST})


ROUTES = [healthz, livez, readyz, prometheus]
