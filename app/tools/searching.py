"""The catalog's `search`."""

import asyncio
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated

from msgspec import Meta, structs

from app.catalog.indexer import Indexer
from app.catalog.meaning import Meaning
from app.catalog.visible import VisibleCatalog
from app.core.errors import invalid
from app.core.wire import Input, Output
from app.runtime.context import RequestContext
from app.runtime.heavy_work import HeavyWork
from app.runtime.mounts import Mounts
from app.search.documents import Card
from app.search.entries import Hit
from app.search.filters import Narrow
from app.search.finding import Need, by_words, by_words_and_meaning
from app.search.ranking import Ranked, texts_to_encode
from app.search.syntax import Request, parse
from app.tools.builtin import catalog
from app.tools.paging import cursor_at, position
from ingest.model import Effect

HITS_MOST = 50
RANKED_MOST = 1000
PHRASINGS_MOST = 5
NEAREST_MOST = 5


class Search(Input):
    query: (
        Annotated[
            str,
            Meta(description='Plain words. Also +must -not "a phrase" typo~ wild* method:post tag:pets path:/pets*'),
        ]
        | None
    ) = None
    queries: Annotated[list[str], Meta(max_length=PHRASINGS_MOST, description="Phrasings of one need")] | None = None
    limit: Annotated[int, Meta(ge=1, le=HITS_MOST)] = 10
    spec: Annotated[str, Meta(description="Domain or id")] | None = None
    tag: str | None = None
    method: str | None = None
    effect: Effect | None = None
    brief: bool = False
    cursor: str | None = None


class FoundEndpoint(Output):
    """A brief one ends with its effect."""

    id: str
    method: str
    path: str
    summary: str
    tool_path: str
    effect: Effect
    tag_id: str | None = None
    tag_name: str | None = None
    collection_id: str | None = None
    collection_title: str | None = None
    spec_id: str | None = None
    spec_domain: str | None = None


class Nearest(Output):
    specs: list[str]
    tags: list[str]


class Hits(Output):
    endpoints: list[FoundEndpoint]
    cursor: str | None = None
    weak: bool = False
    nearest: Nearest | None = None
    hint: str | None = None


@catalog.tool()
async def search(
    arguments: Search,
    context: RequestContext,
    indexer: Indexer,
    meaning: Meaning,
    work: HeavyWork,
    visible: VisibleCatalog,
    mounts: Mounts,
) -> Hits:
    """Find endpoints for a task, best first, with those that supply their ids. Start here. Next: inspect."""
    start = min(position(arguments.cursor), RANKED_MOST)
    end = start + arguments.limit
    # One more than the page shows tells whether another follows.
    ranked = await _rank(arguments, end + 1, context, indexer, meaning, work)
    shown = [_shown(card, arguments.brief) for card in ranked.cards[start:end]]
    hits = Hits(shown, cursor_at(end) if end < len(ranked.cards) and end < RANKED_MOST else None)
    if ranked.is_weak:
        hits.weak = True
        hits.nearest, hits.hint = await _advice(arguments.spec, ranked, context, visible, mounts)
    return hits


async def _rank(
    arguments: Search, count: int, context: RequestContext, indexer: Indexer, meaning: Meaning, work: HeavyWork
) -> Ranked:
    phrasings = [each for each in dict.fromkeys([arguments.query, *(arguments.queries or ())]) if each is not None]
    if not phrasings:
        raise invalid("Give `query`, or up to five phrasings of one need in `queries`.")
    requests, texts = await work.in_thread(context, _read, phrasings)
    narrow = Narrow(spec=arguments.spec, tag=arguments.tag, method=arguments.method, effect=arguments.effect)
    need = Need(requests, context.principal.tool_rules("read"), narrow)
    index = await indexer.index()
    encoded = await work.in_turn(context, meaning.of_requests, texts)
    if encoded is None:
        return await work.in_thread(context, by_words, index.snapshot(), need, count)
    return await work.in_thread(context, by_words_and_meaning, *encoded, need, count)


def _read(phrasings: list[str]) -> tuple[list[Request], list[str]]:
    requests = [parse(phrasing) for phrasing in phrasings]
    return requests, [text for request in requests for text in texts_to_encode(request)]


def _shown(card: Card, is_brief: bool) -> FoundEndpoint:
    hit = card.hit
    if is_brief:
        return FoundEndpoint(hit.id, hit.method, hit.path, hit.summary, hit.tool_path, card.effect)
    return FoundEndpoint(effect=card.effect, **structs.asdict(hit))


async def _advice(
    spec: str | None, ranked: Ranked, context: RequestContext, visible: VisibleCatalog, mounts: Mounts
) -> tuple[Nearest, str]:
    """Says where to look next. A spec that is hidden gets the same answer as one that is absent."""
    if near := [card.hit for card in (ranked.cards or ranked.nearest)[: 2 * NEAREST_MOST]]:
        return _nearest(near), "Nothing fits well. Try the API's own terms, in English, or several `queries`."
    specs = await visible.specs()
    names = [each.domain for each in specs]
    is_known = spec is not None and (spec.lower() in names or spec.lower() in (each.id for each in specs))
    # Listing families goes through the whole catalog, and adds only those of mounts.
    if not is_known and (spec or len(names) < NEAREST_MOST):
        names += [family async for family in mounts.families(context.principal)]
    if spec and not is_known and spec.lower() not in names:
        alike = await asyncio.to_thread(get_close_matches, spec[:100].lower(), set(names), NEAREST_MOST, 0)
        guess = f" The nearest is `{alike[0]}`." if alike else ""
        return Nearest(alike, []), f"No spec is named `{spec[:100]}`.{guess}"
    return Nearest([spec] if spec else _first(names), []), "Nothing matches. Try other words, or fewer filters."


def _nearest(hits: list[Hit]) -> Nearest:
    return Nearest(_first(hit.spec_domain for hit in hits), _first(hit.tag_name for hit in hits))


def _first(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))[:NEAREST_MOST]
