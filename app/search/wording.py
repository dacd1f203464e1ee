"""How well an endpoint's words answer a request's."""

import re

from msgspec import Struct

from app.search import english
from app.search.documents import Card
from app.search.text import analyze

_MAX_TERMS = 64
_MAX_CLAUSES = 12
_CLAUSE_BREAK = re.compile(r"[,;.!?]\s|\s(?:and|then)\s|[，；。]")

_SATURATION = 2
"""The weighted frequency at which a term earns half of its worth."""
_ACTION_FACTOR = 1.5


class Clause(Struct):
    text: str
    weights: dict[str, float]
    """Of those of its terms that some endpoint has."""
    worth: float
    """The weight of all its terms."""
    actions: tuple[str, ...]
    is_question: bool
    """Whether it asks to be told something, rather than to have something changed."""
    asked: set[str]
    """Its terms, their abbreviations (`repo`, `org`) and the other verbs for its actions."""

    @classmethod
    def of(cls, text: str, rarities: dict[str, float], known: set[str]) -> "Clause":
        # Verbs mostly say which action is meant, and that is scored apart.
        every = {term: rarity / 2 if term in english.ACTION_OF_VERB else rarity for term, rarity in rarities.items()}
        weights = {term: weight for term, weight in every.items() if term in known}
        if english.CALLER_TERM not in known:  # Where no endpoint is about the caller, "my" asks for nothing.
            every.pop(english.CALLER_TERM, None)
        actions = english.actions_of_request(analyze(text).sequence)
        abbreviations = {term[:length] for term in weights for length in range(3, len(term))}
        verbs = {verb for verb, action in english.ACTION_OF_VERB.items() if action in actions}
        is_question = "list" in actions or bool(english.QUESTION.search(text))
        return cls(text, weights, sum(every.values()), actions, is_question, {*weights, *abbreviations, *verbs})


def clauses_of(prose: str) -> list[str]:
    """Nothing for a request that asks for one thing."""
    texts = [text.strip() for text in _CLAUSE_BREAK.split(prose) if len(terms_of(text)) > 1][:_MAX_CLAUSES]
    return texts if len(texts) > 1 else []


def terms_of(text: str) -> list[str]:
    caller = [english.CALLER_TERM] if english.CALLER.search(text) else []
    terms = list(dict.fromkeys(analyze(text).meaning + caller))
    return ([term for term in terms if term not in english.FUNCTION_WORDS] or terms)[:_MAX_TERMS]


def relevance(card: Card, clause: Clause) -> float:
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


def coverage(card: Card, clause: Clause) -> float:
    """The share of a clause, by weight, that an endpoint has. A word that it only mentions counts for less."""
    held = sum(weight * min(card.frequencies.get(term, 0) / _SATURATION, 1) for term, weight in clause.weights.items())
    return held / clause.worth if clause.worth > 0 else 0


def _share_asked(terms: list[str], clause: Clause) -> float:
    """Squared, so that "Create an issue" stands well clear of "Create an issue comment"."""
    return (len(clause.asked.intersection(terms)) / len(terms)) ** 2 if terms else 0
