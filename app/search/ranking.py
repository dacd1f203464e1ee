"""The order of the catalog's search, for one phrasing of a request.

The index and the vectors pick candidates, and they are scored here. Tantivy's own scores count deleted endpoints, and
those that the key cannot see; these count neither.
"""

from collections.abc import Hashable, Mapping
from math import log

from msgspec import Struct
from tantivy import Query

from app.search.documents import SCHEMA, Card, title_of
from app.search.filters import ENDPOINTS, Scope, any_of, has, with_text
from app.search.sense import Closeness, as_task, detail_of, likelihood, trust_in_words
from app.search.snapshot import Match, Snapshot
from app.search.syntax import Request
from app.search.text import analyze
from app.search.wording import Clause, clauses_of, coverage, relevance, terms_of

CANDIDATES = 50
_CANDIDATES_PER_CLAUSE = 15
_WHOLE_REQUEST_SHARE = 0.5
_SERVED_HITS = 5
_SUPPLIER_SHARE = 0.9
_LEAST_SUPPLIER_SHARE, _MOST_SUPPLIER_SHARE = 0.8, 0.95
_VARIETY = 0.3

_RELATED = 0.15
"""The closeness below which meaning alone makes no hit."""
_ALIKE = 0.4
"""The closeness from which two endpoints look alike."""
_CLOSE = 0.35
"""The closeness from which an endpoint fits well."""
_COVERED = 0.5
"""The coverage from which an endpoint fits well."""


class Ranked(Struct):
    cards: list[Card]
    is_weak: bool = False
    """Whether nothing fits well."""
    nearest: list[Card] = []
    """The closest in meaning, even if too far to be hits."""


class _Candidate(Struct):
    card: Card
    place: int
    score: float = 0


def texts_to_encode(request: Request) -> list[str]:
    """Names the texts whose `Closeness` ranking can use."""
    if request.patterns or not analyze(request.prose).sequence:
        return []
    return [as_task(text) for text in (_whole_text(request), *clauses_of(request.prose))]


def _whole_text(request: Request) -> str:
    return f"{request.prose}{request.exact}".strip()


def rank(
    snapshot: Snapshot,
    request: Request,
    scope: Scope,
    scope_name: Hashable,
    count: int,
    meanings: Mapping[str, Closeness],
) -> Ranked:
    """The first `count` hits. A larger count only adds to the end, so pages agree."""
    ranked = _Ranking(snapshot, request, scope, scope_name, meanings).first(count)
    if named := _named(snapshot, request, scope, ranked):
        ids = {card.hit.id for card in named}
        return Ranked([*named, *(card for card in ranked.cards if card.hit.id not in ids)])
    return ranked


def _named(snapshot: Snapshot, request: Request, scope: Scope, ranked: Ranked) -> list[Card]:
    """Finds the endpoints whose summary, or its first sentence, is the whole query, whatever that means as syntax."""
    matches = snapshot.in_order(scope.apply(has("title", title_of(request.text))), _CANDIDATES_PER_CLAUSE)
    leading = ranked.cards[:CANDIDATES]
    ranks = {card.hit.id: number for number, card in enumerate(leading)}
    cards = {card.hit.id: card for card in map(snapshot.card, matches)}
    cards |= {card.hit.id: card for card in leading if cards and title_of(card.hit.summary) == title_of(request.text)}
    return sorted(
        cards.values(),
        key=lambda card: (
            title_of(card.hit.summary) != title_of(request.text),
            card.deprecated,
            card.hit.summary != request.text,
            ranks.get(card.hit.id, CANDIDATES),
        ),
    )


class _Ranking:
    def __init__(
        self,
        snapshot: Snapshot,
        request: Request,
        scope: Scope,
        scope_name: Hashable,
        meanings: Mapping[str, Closeness],
    ) -> None:
        self._snapshot = snapshot
        self._request = request
        self._scope = scope
        self._scope_name = scope_name
        self._meanings = meanings
        self._filtered = scope + request.filters
        self._total = snapshot.size if scope == Scope() else snapshot.count(scope.apply(ENDPOINTS), scope_name)
        self._holders: dict[str, int] = {}
        self._candidates: dict[int, _Candidate] = {}
        self._fits_well = False
        self._detail = detail_of(request.text)

    def first(self, count: int) -> Ranked:
        """Returns at least `count` hits if there are so many, and all that were scored."""
        request, count = self._request, max(count, CANDIDATES)
        whole = self._clause(request.prose)
        whole.text = _whole_text(request)
        wanted = [*self._terms(whole), *request.alternatives]
        for term in terms_of(request.exact):
            if term not in whole.weights:
                whole.weights[term] = self._rarity(term)
                whole.worth += whole.weights[term]
            whole.asked.add(term)
        if request.is_open:
            if not whole.weights and not request.patterns and not self._meanings:
                return self._unscored(self._snapshot.in_order(self._filtered.apply(ENDPOINTS), count))
            wanted += [Query.const_score_query(ENDPOINTS, 0), *request.filters.required]
        matches = self._snapshot.leaders(self._filtered.apply(any_of(wanted)), count)
        if request.patterns:  # Only the index knows which words a pattern stands for.
            return self._unscored(matches[:count])
        self._admit(matches[:CANDIDATES])
        self._admit_nearest(whole, CANDIDATES)
        clauses = [self._clause(text) for text in clauses_of(request.prose)]
        self._score(whole, clauses)
        if not clauses:
            self._vary(whole)
        if request.prose:
            self._raise_suppliers(self._supplier_share(clauses))
        cards = [candidate.card for candidate in self._best_first()]
        rest = [match for match in matches if match.place not in self._candidates][: max(count - len(cards), 0)]
        nearest = [] if cards else self._nearest(whole, _SERVED_HITS, -1)
        is_weak = not cards or not (self._fits_well or not request.prose)
        return Ranked(cards + self._cards(rest), is_weak, self._cards(nearest))

    def _clause(self, text: str) -> Clause:
        terms = terms_of(text)
        return Clause.of(text, {term: self._rarity(term) for term in terms}, set(filter(self._count, terms)))

    def _count(self, term: str) -> int:
        if term not in self._holders:
            query = self._scope.apply(Query.term_query(SCHEMA, "text", term, "basic"))
            self._holders[term] = self._snapshot.count(query, (self._scope_name, term))
        return self._holders[term]

    def _rarity(self, term: str) -> float:
        """BM25's inverse document frequency."""
        return log((self._total + 1) / (self._count(term) + 0.5))

    def _score(self, whole: Clause, clauses: list[Clause]) -> None:
        """A request of several clauses asks for several things, so the best match of each clause scores alike."""
        for clause in clauses:
            matches = self._snapshot.leaders(self._filtered.apply(any_of(self._terms(clause))), _CANDIDATES_PER_CLAUSE)
            self._admit(matches[:_CANDIDATES_PER_CLAUSE])
            self._admit_nearest(clause, _CANDIDATES_PER_CLAUSE)
        columns = [self._scores(clause) for clause in [whole, *clauses]]
        for candidate, overall, *by_clause in zip(self._candidates.values(), *columns, strict=True):
            candidate.score = max(by_clause, default=0) + _WHOLE_REQUEST_SHARE * overall

    def _scores(self, clause: Clause) -> list[float]:
        """Blends words and meaning. An endpoint that has no vector yet goes by its words."""
        cards = [candidate.card for candidate in self._candidates.values()]
        by_words = _relative([relevance(card, clause) for card in cards])
        covered = max((coverage(card, clause) for card in cards), default=0)
        meaning = self._meanings.get(as_task(clause.text))
        closeness = meaning.to([card.text_hash for card in cards]) if meaning else {}
        self._fits_well |= covered >= _COVERED or max(closeness.values(), default=0) >= _CLOSE
        if not closeness:
            return by_words
        by_meaning = _relative(
            [likelihood(card, clause, closeness.get(card.text_hash, 0), self._detail) for card in cards]
        )
        trust = trust_in_words(covered, self._detail)
        blended = [
            trust * words**1.5 + (1 - trust) * sense if card.text_hash in closeness else words
            for card, words, sense in zip(cards, by_words, by_meaning, strict=True)
        ]
        return _relative(blended)

    def _vary(self, whole: Clause) -> None:
        """Lowers the first hit's look-alikes in its own API. If it is wrong or not enough, so are they."""
        meaning = self._meanings.get(as_task(whole.text))
        if meaning and self._candidates:
            first, *others = self._best_first()
            others = [each for each in others if each.card.hit.spec_id == first.card.hit.spec_id]
            alike = meaning.between(first.card.text_hash, [each.card.text_hash for each in others])
            for each in others:
                each.score -= _VARIETY * first.score * max(alike.get(each.card.text_hash, 0) - _ALIKE, 0)

    def _supplier_share(self, clauses: list[Clause]) -> float:
        """One detailed request leaves its look-ups unsaid. A list of steps says them, and a vague one is a guess."""
        if not self._meanings:
            return _SUPPLIER_SHARE
        return _LEAST_SUPPLIER_SHARE + (_MOST_SUPPLIER_SHARE - _LEAST_SUPPLIER_SHARE) * self._detail * (not clauses)

    def _raise_suppliers(self, share: float) -> None:
        """The best supplier of each argument comes just after the hit that needs it."""
        served = [(each.score, ids) for each in self._best_first()[:_SERVED_HITS] for ids in each.card.suppliers]
        by_id: dict[str, _Candidate | None] = {each.card.hit.id: each for each in self._candidates.values()}
        for score, ids in served:
            for id in ids:
                if id not in by_id:
                    matches = self._snapshot.in_order(self._filtered.apply(has("id", id)), 1)
                    self._admit(matches)
                    by_id[id] = self._candidates[matches[0].place] if matches else None
                if supplier := by_id[id]:
                    supplier.score = max(supplier.score, score * share)
                    break

    def _terms(self, clause: Clause) -> list[Query]:
        """In a union of nothing but these, tantivy skips the endpoints that cannot be among the best."""
        return [
            self._snapshot.weighted(field, term, self._rarity(term))
            for term in clause.weights
            for field in ("text", "heading")
        ]

    def _nearest(self, clause: Clause, count: int, least: float) -> list[Match]:
        meaning = self._meanings.get(as_task(clause.text))
        hashes = [each for each, closeness in meaning.nearest(count).items() if closeness >= least] if meaning else []
        # Several endpoints may have one text, so the index cuts the list again.
        in_turn = any_of(Query.const_score_query(with_text(each), count - at) for at, each in enumerate(hashes))
        return self._snapshot.leaders(self._filtered.apply(in_turn), count)[:count] if hashes else []

    def _admit_nearest(self, clause: Clause, count: int) -> None:
        self._admit(self._nearest(clause, count, _RELATED))

    def _admit(self, matches: list[Match]) -> None:
        for match in matches:
            if match.place not in self._candidates:
                self._candidates[match.place] = _Candidate(self._snapshot.card(match), match.place)

    def _best_first(self) -> list[_Candidate]:
        return sorted(self._candidates.values(), key=lambda each: (-round(each.score, 6), each.place))

    def _cards(self, matches: list[Match]) -> list[Card]:
        return [self._snapshot.card(match) for match in matches]

    def _unscored(self, matches: list[Match]) -> Ranked:
        return Ranked(self._cards(matches), is_weak=not matches)


def _relative(scores: list[float]) -> list[float]:
    best = max(scores, default=0) or 1
    return [score / best for score in scores]
