"""The catalog's search: one or more phrasings of a need, ranked as one list."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from app.core.rules import Rules
from app.search.documents import Card
from app.search.filters import Narrow, Scope, narrowed, visible
from app.search.ranking import CANDIDATES, Ranked, rank, texts_to_encode
from app.search.sense import Closeness
from app.search.snapshot import Snapshot
from app.search.syntax import Request

if TYPE_CHECKING:
    from app.search.vectors import Vectors

_RANK_OFFSET = 4
"""A phrasing gives a hit 1 / (this + its rank). It is small, so that each phrasing's best hits stay near the top."""


class Need(Struct):
    requests: Sequence[Request]
    rules: Rules
    narrow: Narrow

    @property
    def scope_name(self) -> Hashable:
        """Equal for needs that search among the same endpoints."""
        return self.rules, self.narrow


def by_words(snapshot: Snapshot, need: Need, count: int) -> Ranked:
    scope = _scope(snapshot, need)
    return _together([rank(snapshot, request, scope, need.scope_name, count, {}) for request in need.requests], count)


def by_words_and_meaning(vectors: "Vectors", encoded: Mapping[str, bytes], need: Need, count: int) -> Ranked:
    """`encoded` has the vectors of each request's `texts_to_encode`."""
    table = vectors.table()
    scope, rankings = _scope(table.snapshot, need), []
    for request in need.requests:
        meanings: dict[str, Closeness] = {}
        if texts := texts_to_encode(request):
            name = need.scope_name if request.filters == Scope() else None
            rows = table.rows_in(scope + request.filters, name)
            meanings = {text: table.near(encoded[text], rows) for text in texts}
        rankings.append(rank(table.snapshot, request, scope, need.scope_name, count, meanings))
    return _together(rankings, count)


def _scope(snapshot: Snapshot, need: Need) -> Scope:
    return visible(snapshot, need.rules) + narrowed(need.narrow)


def _together(rankings: list[Ranked], count: int) -> Ranked:
    """Fuses each phrasing's leading hits by reciprocal rank. Their further hits follow in turns."""
    cards: dict[str, Card] = {}
    scores: dict[str, float] = {}
    in_turns = sorted(
        ((number, card) for ranked in rankings for number, card in enumerate(ranked.cards)), key=lambda pair: pair[0]
    )
    for number, card in in_turns:
        cards.setdefault(card.hit.id, card)
        scores[card.hit.id] = scores.get(card.hit.id, 0) + (number < CANDIDATES) / (_RANK_OFFSET + number)
    best = sorted(cards.values(), key=lambda card: -round(scores[card.hit.id], 9))
    nearest = [card for ranked in rankings for card in ranked.nearest]
    return Ranked(best[:count], all(ranked.is_weak for ranked in rankings), nearest)
