"""Asks another gateway's `~search`, and takes only the hits that are what was asked for."""

from time import monotonic

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from app.core.errors import BridgeError
from app.core.rules import MAX_DEPTH
from app.core.wire import decoded
from app.providers.remote.gateway import Gateway
from app.providers.remote.pages import is_path
from app.runtime.registry.kind import Asker, bad_reply
from app.runtime.registry.reading import effect_of
from app.search.tree_search import (
    BUDGET_HEADER,
    FEDERATED,
    MAX_LIMIT,
    TIME_HEADER,
    Asked,
    Relevance,
    TreeItem,
    TreeTool,
)

REPLY_BYTES = 512 * 1024
DESCRIPTION_LENGTH = 1024


class _Described(Struct):
    capabilities: list[str] = []


class _Tool(Struct):
    name: str
    description: str = ""
    effect: str | None = None


class _Counts(Struct, rename="camel"):
    matched_term_count: int
    total_term_count: int


class _Item(Struct):
    path: str
    relevance: _Counts
    tool: _Tool


class _Found(Struct):
    items: list[_Item]
    cursor: str | None = None
    partial: bool = False


async def is_federated(gateway: Gateway) -> bool:
    try:
        reply = await gateway.send(gateway.request("~describe"), Asker(), only_reads=True)
    except BridgeError as error:
        if error.body.code != "not_found":
            raise
        return False
    described = decoded(reply.json, _Described, REPLY_BYTES)
    return described is not None and FEDERATED in described.capabilities


async def next_page(
    gateway: Gateway, mount: str, asked: Asked, prefix: str, cursor: str | None
) -> tuple[list[TreeItem], str | None, bool]:
    """Gives its hits with their paths here, its cursor, and whether one of its own sources failed."""
    options = asked.query.opts
    options = replace(options, limit=min(asked.count, MAX_LIMIT), cursor=cursor, path_prefix=prefix or None)
    given = msgspec.to_builtins(replace(options, detail="compact", federation="recursive"))
    body = {"query": asked.query.query, "opts": {name: value for name, value in given.items() if value is not None}}
    # It must be done before we stop waiting, or one slow source of its own would cost us all its hits.
    left = max(round((asked.deadline - monotonic()) * 800), 1)
    headers = {TIME_HEADER: str(left), BUDGET_HEADER: str(asked.sources)}
    reply = await gateway.send(gateway.request("~search", msgspec.json.encode(body), headers), Asker(), only_reads=True)
    if (found := decoded(reply.json, _Found, REPLY_BYTES)) is None:
        raise bad_reply(mount, "gave no page of hits")
    return [_item(each, mount, asked) for each in found.items[:MAX_LIMIT]], found.cursor, found.partial


def _item(found: _Item, mount: str, asked: Asked) -> TreeItem:
    matched, total, path = found.relevance.matched_term_count, found.relevance.total_term_count, f"{mount}/{found.path}"
    is_in_tree = (
        is_path(f"{found.path}/{found.tool.name}") and "/" not in found.tool.name and path.count("/") + 2 <= MAX_DEPTH
    )
    if not is_in_tree or not 1 <= matched <= total == asked.terms:
        raise bad_reply(mount, "gave a hit that is not of this search")
    effect = effect_of(found.tool.effect)
    tool = TreeTool(
        found.tool.name, found.tool.description[:DESCRIPTION_LENGTH], effect, confirm=effect == "destructive"
    )
    return TreeItem(path, Relevance(matched / total, matched, total), tool)
