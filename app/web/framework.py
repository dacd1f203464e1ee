"""Makes a Litestar application of some routes, with what all of ours share."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

from litestar import Litestar, Response
from litestar.datastructures import State
from litestar.di import Provide
from litestar.openapi import OpenAPIConfig
from litestar.plugins import PluginProtocol
from litestar.types import ControllerRouterHandler, Scope

from app.core.principal import Principal
from app.runtime.service import Service
from app.web.http import ERROR, JSON, AnyRequest, context_of, error_of
from app.web.tree import TreeEntrance, tree

# What a multipart form may add around a file that is itself within the limit.
FORM_OVERHEAD = 64 * 1024


class MsgspecLitestar(Litestar):
    @staticmethod
    def _get_default_plugins(plugins: list[PluginProtocol]) -> list[PluginProtocol]:
        """By default it imports pydantic, which the MCP SDK installs: a tenth of the start-up time and the memory."""
        return plugins


class Part(Provide):
    """Gives one object to the routes that name it."""

    # Litestar compares each dependency with every other, for each route. Its own way of doing so is slow.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, part: object) -> None:
        async def provide() -> Any:
            return part

        super().__init__(provide)


def application_of(
    service: Service,
    entrance: TreeEntrance,
    routes: Sequence[ControllerRouterHandler],
    parts: dict[str, Any],
    *,
    lifespan: Sequence[Callable[[Litestar], AbstractAsyncContextManager[None]]] = (),
    description: OpenAPIConfig | None = None,
) -> Litestar:
    """A path that none of the routes takes goes to the tree."""
    return MsgspecLitestar(
        route_handlers=[tree, *routes],
        state=State({"service": service, "tree": entrance}),
        dependencies={name: Part(part) for name, part in parts.items()} | {"principal": Provide(_principal)},
        exception_handlers={Exception: _error_reply},
        request_max_body_size=service.settings.max_upload_bytes + FORM_OVERHEAD,
        logging_config=None,
        lifespan=lifespan,
        openapi_config=description,
    )


async def _principal(scope: Scope) -> Principal:
    return context_of(scope).principal


def _error_reply(request: AnyRequest, cause: Exception) -> Response[Any]:
    error = request.scope["state"][ERROR] = error_of(cause, request.scope)
    return Response(error.body, status_code=error.status, headers=error.headers, media_type=JSON)
