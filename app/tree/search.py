"""`~search`: tool-bridge's search over the tree."""

import asyncio
from typing import Any

from app.core.errors import BridgeError
from app.core.wire import convert
from app.runtime.context import RequestContext
from app.schemas.views.inputs import input_schema
from app.schemas.views.outputs import output_schema
from app.search.tree_search import TreeItem, TreePage, TreeQuery, search_tree


async def search(context: RequestContext, arguments: dict[str, Any]) -> TreePage:
    query = convert(arguments, TreeQuery)
    page = await asyncio.to_thread(search_tree, await context.service.indexer.index(), query, context.key.reading)
    if query.opts.detail == "full":
        page.items = [item for item in page.items if await _fill_in(context, item)]
    return page


async def _fill_in(context: RequestContext, item: TreeItem) -> bool:
    """False if the tool went while the search ran."""
    _, domain, collection, node = item.path.split("/")
    try:
        tool = await context.service.catalog.tool(
            await context.visible.endpoint_at(domain, collection, node, item.tool.name)
        )
    except BridgeError as error:
        if error.body.code != "not_found":
            raise
        return False
    item.tool.description = tool.description
    item.tool.input_schema = input_schema(tool.operation, tool.schemas)
    item.tool.output_schema = output_schema(tool.operation, tool.schemas)
    return True
