"""All admin routes, and their own OpenAPI description."""

from functools import cache
from typing import Any

from litestar import Litestar, Router, get
from litestar.openapi import OpenAPIConfig
from litestar.openapi.spec import Components, SecurityScheme

from app.tools.info import VERSION
from app.web.admin import revisions, specs, transfer, upload


@get("/openapi.json", include_in_schema=False)
async def describe() -> dict[str, Any]:
    return _description()


def admin_router() -> Router:
    handlers = [describe, upload.upload_document, *specs.ROUTES, *revisions.ROUTES, *transfer.ROUTES]
    return Router("/admin", route_handlers=handlers)


@cache
def _description() -> dict[str, Any]:
    """From an application of its own, since in the real one Litestar would add HTML pages under /admin."""
    config = OpenAPIConfig(
        title="Specbridge admin",
        version=VERSION,
        operation_id_creator=lambda handler, *_: handler.handler_name,
        components=Components(security_schemes={"key": SecurityScheme(type="http", scheme="bearer")}),
        security=[{"key": []}],
    )
    return Litestar([admin_router()], openapi_config=config, logging_config=None).openapi_schema.to_schema()
