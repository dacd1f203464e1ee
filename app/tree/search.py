"""`~search`: tool-bridge's search over the tree, and over the trees that are mounted in it."""

import asyncio
from collections.abc import Mapping
from time import monotonic
from typing import Any

from app.catalog.indexer import Indexer
from app.core.errors import BridgeError
from app.core.mount_records import is_within, tree_path
from app.core.principal import Principal
from app.core.rules import ANY, ANY_NUMBER, Rule, Rules
from app.core.wire import convert
from app.runtime.context import RequestContext
from app.runtime.descriptions import Description
from app.runtime.heavy_work import HeavyWork
from app.runtime.mounts import Mounts
from app.runtime.places import Node, Target
from app.runtime.provider import Provider
from app.search.tree_search import (
    BUDGET_HEADER,
    TIME_HEADER,
    Asked,
    Found,
    Source,
    SourceStatus,
    TreeItem,
    TreePage,
    TreeQuery,
    TreeSearching,
    TreeTool,
)
from app.state.feedback import Tips

MILLISECONDS = 2500
DESCRIBING_SECONDS = 10
MOST_SOURCES = 16
WANT_SNAPSHOT = "x-tb-search-want-snapshot"
VALIDATE_SNAPSHOT = "x-tb-search-validate-snapshot"
STATUS_OF_REASON = {
    "unsupported": "unsupported",
    "cycle": "cycle",
    "hop_limit": "hop_limit",
    "bad_reply": "invalid_response",
    "upstream_timeout": "timed_out",
}


class TreeSearch:
    def __init__(self, mounts: Mounts, indexer: Indexer, tips: Tips, work: HeavyWork) -> None:
        self._mounts = mounts
        self._indexer = indexer
        self._tips = tips
        self._work = work

    async def search(self, context: RequestContext, arguments: dict[str, Any], headers: Mapping[str, str]) -> TreePage:
        """Gives a page of hits. `headers` has what a gateway that has mounted this one asks besides."""
        query, others = convert(arguments, TreeQuery), self._mounts.other_trees
        rules = _without(context.principal.tool_rules("read"), others)
        index, feedback = await self._indexer.index(), await self._tips.titles()
        searching = TreeSearching(index.snapshot(), query, rules)
        if headers.get(VALIDATE_SNAPSHOT) == "1":
            searching.check_snapshot()
            return TreePage([])
        sources = [
            each for each in others if query.opts.federation == "recursive" and await _is_asked(each, context, query)
        ]
        local = await self._work.in_thread(context, searching.leaders, feedback, bool(sources))
        page = (
            await _with_others(context.principal, searching, local, sources, headers)
            if sources
            else searching.page(local)
        )
        if headers.get(WANT_SNAPSHOT) == "1":
            page.snapshot = searching.snapshot_token
        if query.opts.detail == "full":
            deadline = asyncio.get_running_loop().time() + DESCRIBING_SECONDS
            page.items = [item for item in page.items if await self._fill_in(context, item, deadline)]
        return page

    async def _fill_in(self, context: RequestContext, item: TreeItem, deadline: float) -> bool:
        """Adds a hit's whole text and schemas. It returns False if the tool went while the search ran.

        The hit of another tree stays compact if that tree fails now, or has not answered by the deadline.
        """
        try:
            async with asyncio.timeout_at(deadline if item.source else None):
                tool = await self._mounts.find(context.principal, [*item.path.split("/"), item.tool.name])
                if not isinstance(tool, Target):
                    return False
                description = await self._mounts.describe(tool)
        except TimeoutError:
            return True
        except BridgeError as error:
            if error.body.code != "not_found" and item.source is None:
                raise
            return error.body.code != "not_found"
        await self._work.in_thread(context, _describe, item.tool, description)
        return True


def _without(rules: Rules, others: list[Provider[Any]]) -> Rules:
    """Hides the tools of other trees, which the index has only for the catalog's search."""
    hiding = [Rule((*each.path.split("/"), ANY, ANY_NUMBER)) for each in others]
    return Rules.of(rules.allow, [*rules.deny, *hiding]) if hiding else rules


async def _is_asked(provider: Provider[Any], context: RequestContext, query: TreeQuery) -> bool:
    prefix = tree_path(query.opts.path_prefix or "")
    if not (is_within(prefix, provider.path) or is_within(provider.path, prefix)):
        return False
    top = await provider.find(context.principal, ())
    return isinstance(top, Node) and await provider.shows(context.principal, top)


async def _with_others(
    principal: Principal,
    searching: TreeSearching,
    local: list[TreeItem],
    sources: list[Provider[Any]],
    headers: Mapping[str, str],
) -> TreePage:
    # A budget counts the tree that is given it.
    most = _number(headers, BUDGET_HEADER, MOST_SOURCES + 1) - 1
    deadline = monotonic() + _number(headers, TIME_HEADER, MILLISECONDS) / 1000
    asked = searching.asked(deadline, max(most // len(sources), 1))
    answers = await asyncio.gather(*(_ask(each, principal, asked) for each in sources[:most]))
    answers += [(Found([]), "budget_exhausted")] * len(sources[most:])
    page = searching.merged_page([local, *(found.items for found, _ in answers)])
    if any(status != "ok" or found.is_partial for found, status in answers):
        page.partial = True
        page.sources = [SourceStatus(each.path, status) for each, (_, status) in zip(sources, answers, strict=True)]
    return page


async def _ask(provider: Provider[Any], principal: Principal, asked: Asked) -> tuple[Found, str]:
    try:
        async with asyncio.timeout(asked.deadline - monotonic()):
            found = await provider.search(principal, asked)
    except TimeoutError:
        return Found([]), "timed_out"
    except BridgeError as error:
        return Found([]), STATUS_OF_REASON.get(error.body.reason, "unavailable")
    for item in found.items:
        item.source = Source(provider.path)
    return found, "ok"


def _number(headers: Mapping[str, str], name: str, most: int) -> int:
    text = headers.get(name, "")
    return max(min(int(text), most), 1) if text.isascii() and text.isdecimal() and len(text) < 10 else most


def _describe(tool: TreeTool, description: Description) -> None:
    tool.description = description.text
    tool.input_schema, tool.output_schema = description.input_schema(), description.output_schema()
