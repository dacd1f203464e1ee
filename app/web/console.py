"""The web console at /ui."""

from litestar.types import ControllerRouterHandler

ROUTES: list[ControllerRouterHandler] = []
