"""All admin routes, and the settings of their OpenAPI description."""

from litestar import MediaType, Router
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.openapi.spec import Components, SecurityScheme, Server

from app.tools.info import VERSION
from app.web.admin import config, revisions, specs, tools, transfer, upload
from app.web.admin.shared import DEPENDENCIES, known_query, without_blank_fields


def admin_router() -> Router:
    return Router(
        "/admin",
        route_handlers=[
            upload.upload_document,
            *specs.ROUTES,
            *revisions.ROUTES,
            *tools.ROUTES,
            *transfer.ROUTES,
            *config.ROUTES,
        ],
        dependencies=DEPENDENCIES,
        guards=[known_query],
        middleware=[without_blank_fields],
    )


def description(public_url: str) -> OpenAPIConfig:
    return OpenAPIConfig(
        title="Specbridge admin",
        version=VERSION,
        servers=[Server(public_url or "/")],
        path="/admin/openapi.json",
        render_plugins=[JsonRenderPlugin(path="/", media_type=MediaType.JSON)],
        operation_id_creator=lambda handler, *_: handler.handler_name,
        components=Components(security_schemes={"key": SecurityScheme(type="http", scheme="bearer")}),
        security=[{"key": []}],
    )
