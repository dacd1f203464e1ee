"""The order of the catalog's search.

The index picks candidates, and they are scored here. Tantivy's own scores count deleted endpoints, and those that the
key cannot see; these count neither, so they depend only on what the caller could have listed.
"""

import re
from itertools import chain, islice
from math import log

from msgspec import Struct
from tantivy import Query

from app.search.documents import SCHEMA, Card
from app.search.english import CALLER, FUNCTION_WORDS, METHODS_BY_VERB
from app.search.entries import Hit
from app.search.filters import ENDPOINTS, Scope, any_of, has
from app.search.snapshot import Match, Snapshot
from app.search.syntax import Request
from app.search.text import analyze

_CANDIDATES = 50
_CANDIDATES_PER_CLAUSE = 15
_MAX_TERMS = 64
_MAX_CLAUSES = 12
_SERVED_HITS = 5
_CLAUSE_BREAK = re.compile(r"[,;.!?]\s|\s(?:and|then)\s|[，；。]")

P = {"k": 2, "name": 1.0, "method": 1.5, "sup": 0.9, "exact": 0.5, "whole": 0.2}


class _Clause(Struct):
    weights: dict[str, float]
    methods: frozenset[str]


class _Candidate(Struct):
    card: Card
    place: int
    score: float = 0


def rank(snapshot: Snapshot, request: Request, scope: Scope, count: int) -> list[Hit]:
    """The first `count` hits. A larger count only adds to the end, so pages agree."""
    return _Ranking(snapshot, request, scope).first(count)


class _Ranking:
    def __init__(self, snapshot: Snapshot, request: Request, scope: Scope) -> None:
        self._snapshot = snapshot
        self._request = request
        self._scope = scope
        self._filtered = scope + request.filters
        self._candidates: dict[int, _Candidate] = {}
        self._rarity: dict[str, float] = {}

    def first(self, count: int) -> list[Hit]:
        request = self._request
        words = _terms(request.prose)
        terms = list(dict.fromkeys(words + _terms(request.exact)))
        if not terms and not request.patterns:
            matches = self._snapshot.in_order(self._filtered.apply(ENDPOINTS), count) if request.is_open else []
            return [self._snapshot.card(match).hit for match in matches]
        scored = [*map(_term, terms if request.is_open else words), *request.alternatives]
        if request.is_open:
            scored += [Query.const_score_query(ENDPOINTS, 0), *request.filters.required]
        matches = self._snapshot.leaders(self._filtered.apply(any_of(scored)), max(count, _CANDIDATES))
        hits = {}
        if not request.patterns:
            hits = {each.place: each.card.hit for each in self._rescored(terms, matches[:_CANDIDATES])}
        rest = (self._snapshot.card(match).hit for match in matches if match.place not in hits)
        return list(islice(chain(hits.values(), rest), count))

    def _rescored(self, terms: list[str], matches: list[Match]) -> list[_Candidate]:
        total = self._snapshot.count(self._scope.apply(ENDPOINTS))
        for term in [*terms, *CALLER]:
            frequency = self._snapshot.count(self._scope.apply(_term(term)))
            self._rarity[term] = log(1 + (total - frequency + 0.5) / (frequency + 0.5))
        self._admit(matches)
        whole = self._clause(self._request.prose)
        for term in terms:
            whole.weights.setdefault(term, self._rarity[term] * P["exact"])
        texts = [text for text in _CLAUSE_BREAK.split(self._request.prose) if len(_terms(text)) > 1][:_MAX_CLAUSES]
        clauses = [self._clause(text) for text in texts] if len(texts) > 1 else []
        for clause in clauses:
            query = self._filtered.apply(any_of(map(_term, clause.weights)))
            self._admit(self._snapshot.leaders(query, _CANDIDATES_PER_CLAUSE)[:_CANDIDATES_PER_CLAUSE])
        candidates = list(self._candidates.values())
        for clause in clauses or [whole]:
            scores = [_score(each.card, clause) for each in candidates]
            best = max(scores, default=0) or 1
            for candidate, score in zip(candidates, scores, strict=True):
                candidate.score = max(candidate.score, score / best)
        if clauses:
            whole.methods = frozenset()
            scores = [_score(each.card, whole) for each in candidates]
            best = max(scores, default=0) or 1
            for candidate, score in zip(candidates, scores, strict=True):
                candidate.score += P["whole"] * score / best
        if self._request.prose:
            self._add_suppliers()
        return self._best_first()

    def _clause(self, text: str) -> _Clause:
        sequence = analyze(text).sequence
        weights = {term: self._rarity[term] for term in _terms(text) if term in self._rarity}
        methods = next((METHODS_BY_VERB[term] for term in sequence[:4] if term in METHODS_BY_VERB), frozenset())
        return _Clause(weights, methods)

    def _admit(self, matches: list[Match]) -> None:
        for match in matches:
            if match.place not in self._candidates:
                self._candidates[match.place] = _Candidate(self._snapshot.card(match), match.place)

    def _best_first(self) -> list[_Candidate]:
        return sorted(self._candidates.values(), key=lambda each: (-round(each.score, 6), each.place))

    def _add_suppliers(self) -> None:
        served = [(each.score, ids) for each in self._best_first()[:_SERVED_HITS] for ids in each.card.suppliers]
        wanted = {id for _, ids in served for id in ids}
        if wanted:
            query = self._filtered.apply(any_of(has("id", id) for id in wanted))
            self._admit(self._snapshot.in_order(query, len(wanted)))
        by_id = {each.card.hit.id: each for each in self._candidates.values()}
        for score, ids in served:
            if supplier := next((by_id[id] for id in ids if id in by_id), None):
                supplier.score = max(supplier.score, score * P["sup"])


def _score(card: Card, clause: _Clause) -> float:
    score = 0.0
    for term, weight in clause.weights.items():
        if frequency := card.frequencies.get(term):
            score += weight * frequency / (frequency + P["k"])
    named = sum(sum(term in clause.weights for term in name) / len(name) for name in card.names if name) / 2
    score *= 1 + P["name"] * named
    if card.hit.method in clause.methods:
        score *= P["method"]
    return score / 2 if card.deprecated else score


def _terms(text: str) -> list[str]:
    terms = list(dict.fromkeys(analyze(text).meaning))
    return ([term for term in terms if term not in FUNCTION_WORDS] or terms)[:_MAX_TERMS]


def _term(term: str) -> Query:
    return Query.term_query(SCHEMA, "text", term, "freq")
