"""Makes a Litestar application of some routes, with what all of ours share."""

from collections.abc import Sequence
from typing import Any

from litestar import Litestar, Request, Response
from litestar.datastructures import State
from litestar.di import Provide
from litestar.exceptions import HTTPException, ValidationException
from litestar.openapi import OpenAPIConfig
from litestar.plugins import PluginProtocol
from litestar.types import ControllerRouterHandler, Scope

from app.core.errors import BridgeError, invalid, not_found
from app.core.principal import Principal
from app.runtime.service import Service
from app.web.http import ERROR, JSON, context_of, error_of

AnyRequest = Request[Any, Any, Any]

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
    routes: Sequence[ControllerRouterHandler],
    parts: dict[str, Any],
    description: OpenAPIConfig | None = None,
    **state: Any,
) -> Litestar:
    """Routes are given the `parts` that they name."""
    return MsgspecLitestar(
        route_handlers=routes,
        state=State({"service": service, **state}),
        dependencies={name: Part(part) for name, part in parts.items()} | {"principal": Provide(_principal)},
        exception_handlers={Exception: _error_reply},
        request_max_body_size=service.settings.max_upload_bytes + FORM_OVERHEAD,
        logging_config=None,
        openapi_config=description,
    )


async def _principal(scope: Scope) -> Principal:
    return context_of(scope).principal


def _error_reply(request: AnyRequest, cause: Exception) -> Response[Any]:
    error = request.scope["state"][ERROR] = _refusal(cause) or error_of(cause, request.scope)
    return Response(error.body, status_code=error.status, headers=error.headers, media_type=JSON)


def _refusal(error: Exception) -> BridgeError | None:
    """Words Litestar's own refusals as ours."""
    if isinstance(error, ValidationException) and isinstance(error.extra, list):
        return invalid(" ".join(f"{fault['message'][:200]} - at `{fault.get('key')}`." for fault in error.extra))
    if isinstance(error, HTTPException) and error.status_code < 500:
        return not_found() if error.status_code in (404, 405) else invalid(error.detail)
    return None
