"""`~search`: tool-bridge's search over the tree."""

from typing import Any

from app.catalog.indexer import Indexer
from app.core.errors import BridgeError
from app.core.wire import convert
from app.runtime.context import RequestContext
from app.runtime.descriptions import Description
from app.runtime.heavy_work import HeavyWork
from app.runtime.mounts import Mounts
from app.runtime.places import Target
from app.search.tree_search import TreeItem, TreePage, TreeQuery, TreeTool, search_tree
from app.state.feedback import Tips


class TreeSearch:
    def __init__(self, mounts: Mounts, indexer: Indexer, tips: Tips, work: HeavyWork) -> None:
        self._mounts = mounts
        self._indexer = indexer
        self._tips = tips
        self._work = work

    async def search(self, context: RequestContext, arguments: dict[str, Any]) -> TreePage:
        query, rules = convert(arguments, TreeQuery), context.principal.tool_rules("read")
        index, feedback = await self._indexer.index(), await self._tips.titles()
        page = await self._work.in_thread(context, search_tree, index, query, rules, feedback)
        if query.opts.detail == "full":
            page.items = [item for item in page.items if await self._fill_in(context, item)]
        return page

    async def _fill_in(self, context: RequestContext, item: TreeItem) -> bool:
        """Adds a hit's whole text and schemas. It returns False if the tool went while the search ran."""
        try:
            tool = await self._mounts.find(context.principal, [*item.path.split("/"), item.tool.name])
            if not isinstance(tool, Target):
                return False
            description = await self._mounts.describe(tool)
        except BridgeError as error:
            if error.body.code != "not_found":
                raise
            return False
        await self._work.in_thread(context, _describe, item.tool, description)
        return True


def _describe(tool: TreeTool, description: Description) -> None:
    tool.description = description.text
    tool.input_schema, tool.output_schema = description.input_schema(), description.output_schema()
