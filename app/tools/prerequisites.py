"""The endpoints that supply a tool's arguments, as far as the caller can see them."""

from app.catalog.tool import Tool
from app.core.wire import Output
from app.runtime.context import RequestContext

SUPPLIERS_PER_ARGUMENT = 2


class Prerequisite(Output):
    argument: str
    endpoint: str
    endpoint_id: str | None = None
    tool_path: str | None = None
    field: str = ""


async def prerequisites(context: RequestContext, tool: Tool, *, by_path: bool) -> list[Prerequisite]:
    """The tree names a supplier by its tool path, and the catalog by its id."""
    view = await context.service.catalog.view(tool.endpoint.collection)
    found: list[Prerequisite] = []
    for supplier in tool.suppliers:
        endpoint = view.by_id.get(supplier.endpoint_id)
        has_room = sum(other.argument == supplier.argument for other in found) < SUPPLIERS_PER_ARGUMENT
        if endpoint and has_room and context.visible.sees(endpoint):
            found.append(
                Prerequisite(
                    argument=supplier.argument,
                    endpoint=f"{endpoint.method} {endpoint.path}",
                    endpoint_id=None if by_path else endpoint.id,
                    tool_path=endpoint.tool_path if by_path else None,
                    field=supplier.field,
                )
            )
    return found
