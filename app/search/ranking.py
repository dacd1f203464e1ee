"""The order of the catalog's search.

The index picks candidates, and they are scored here. Tantivy's own scores count deleted endpoints, and those that the
key cannot see; these count neither.
"""

import re
from math import log

from msgspec import Struct
from tantivy import Query

from app.search import english
from app.search.documents import SCHEMA, Card
from app.search.entries import Hit
from app.search.filters import ENDPOINTS, Scope, any_of, has
from app.search.snapshot import Match, Snapshot
from app.search.syntax import Request
from app.search.text import analyze

_CANDIDATES = 50
_CANDIDATES_PER_CLAUSE = 15
_MAX_TERMS = 64
_MAX_CLAUSES = 12
_CLAUSE_BREAK = re.compile(r"[,;.!?]\s|\s(?:and|then)\s|[，；。]")

_SATURATION = 2
"""The weighted frequency at which a term earns half of its worth."""
_ACTION_FACTOR = 1.5
_WHOLE_REQUEST_SHARE = 0.5
_SERVED_HITS = 5
_SUPPLIER_SHARE = 0.9


class _Clause(Struct):
    weights: dict[str, float]
    actions: tuple[str, ...]
    asked: set[str]
    """Its terms, their abbreviations (`repo`, `org`) and the other verbs for its actions."""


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
        self._total = snapshot.size if scope == Scope() else snapshot.count(scope.apply(ENDPOINTS))
        self._holders: dict[str, int] = {}
        self._candidates: dict[int, _Candidate] = {}

    def first(self, count: int) -> list[Hit]:
        request = self._request
        whole = self._clause(request.prose)
        wanted = [self._containing(whole), *request.alternatives]
        for term in _terms(request.exact):
            whole.weights.setdefault(term, self._rarity(term))
            whole.asked.add(term)
        if request.is_open:
            if not whole.weights and not request.patterns:
                return self._hits(self._snapshot.in_order(self._filtered.apply(ENDPOINTS), count))
            wanted += [Query.const_score_query(ENDPOINTS, 0), *request.filters.required]
        matches = self._snapshot.leaders(self._filtered.apply(any_of(wanted)), max(count, _CANDIDATES))
        if request.patterns:  # Only the index knows which words a pattern stands for.
            return self._hits(matches[:count])
        self._admit(matches[:_CANDIDATES])
        self._score(whole)
        if request.prose:
            self._raise_suppliers()
        hits = [candidate.card.hit for candidate in self._best_first()[:count]]
        rest = [match for match in matches if match.place not in self._candidates]
        return hits + self._hits(rest[: count - len(hits)])

    def _clause(self, text: str) -> _Clause:
        weights = {term: self._rarity(term) for term in _terms(text) if self._count(term)}
        for verb in weights.keys() & english.ACTION_OF_VERB:
            weights[verb] /= 2  # They mostly say which action is meant, and that is scored apart.
        actions = english.actions_of_request(analyze(text).sequence)
        abbreviations = {term[:length] for term in weights for length in range(3, len(term))}
        verbs = {verb for verb, action in english.ACTION_OF_VERB.items() if action in actions}
        return _Clause(weights, actions, {*weights, *abbreviations, *verbs})

    def _count(self, term: str) -> int:
        if term not in self._holders:
            query = self._scope.apply(Query.term_query(SCHEMA, "text", term, "basic"))
            self._holders[term] = self._snapshot.count(query)
        return self._holders[term]

    def _rarity(self, term: str) -> float:
        """BM25's inverse document frequency."""
        return log((self._total + 1) / (self._count(term) + 0.5))

    def _score(self, whole: _Clause) -> None:
        """A request of several clauses asks for several things, so the best match of each clause scores alike."""
        texts = [text for text in _CLAUSE_BREAK.split(self._request.prose) if len(_terms(text)) > 1][:_MAX_CLAUSES]
        clauses = [self._clause(text) for text in texts] if len(texts) > 1 else []
        for clause in clauses:
            matches = self._snapshot.leaders(self._filtered.apply(self._containing(clause)), _CANDIDATES_PER_CLAUSE)
            self._admit(matches[:_CANDIDATES_PER_CLAUSE])
        columns = [self._relative_scores(clause) for clause in [whole, *clauses]]
        for candidate, overall, *by_clause in zip(self._candidates.values(), *columns, strict=True):
            candidate.score = max(by_clause, default=0) + _WHOLE_REQUEST_SHARE * overall

    def _relative_scores(self, clause: _Clause) -> list[float]:
        scores = [_relevance(candidate.card, clause) for candidate in self._candidates.values()]
        best = max(scores, default=0) or 1
        return [score / best for score in scores]

    def _raise_suppliers(self) -> None:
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
                    supplier.score = max(supplier.score, score * _SUPPLIER_SHARE)
                    break

    def _containing(self, clause: _Clause) -> Query:
        return any_of(
            self._snapshot.weighted(field, term, self._rarity(term))
            for term in clause.weights
            for field in ("text", "heading")
        )

    def _admit(self, matches: list[Match]) -> None:
        for match in matches:
            if match.place not in self._candidates:
                self._candidates[match.place] = _Candidate(self._snapshot.card(match), match.place)

    def _best_first(self) -> list[_Candidate]:
        return sorted(self._candidates.values(), key=lambda each: (-round(each.score, 6), each.place))

    def _hits(self, matches: list[Match]) -> list[Hit]:
        return [self._snapshot.card(match).hit for match in matches]


def _relevance(card: Card, clause: _Clause) -> float:
    """BM25F, raised for an endpoint that does what is asked and whose name says little else."""
    score = 0.0
    for term, weight in clause.weights.items():
        if frequency := card.frequencies.get(term):
            score += weight * frequency / (frequency + _SATURATION)
    if not score:
        return 0
    score *= 1 + _share_asked(card.summary, clause) + _share_asked(card.route, clause)
    if card.action in clause.actions:
        score *= _ACTION_FACTOR
    return score / 2 if card.deprecated else score


def _share_asked(terms: list[str], clause: _Clause) -> float:
    """Squared, so that "Create an issue" stands well clear of "Create an issue comment"."""
    return (len(clause.asked.intersection(terms)) / len(terms)) ** 2 if terms else 0


def _terms(text: str) -> list[str]:
    caller = [english.CALLER_TERM] if english.CALLER.search(text) else []
    terms = list(dict.fromkeys(analyze(text).meaning + caller))
    return ([term for term in terms if term not in english.FUNCTION_WORDS] or terms)[:_MAX_TERMS]
