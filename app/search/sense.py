"""How well an endpoint's meaning answers a request's, and how far that counts beside its words."""

import re
from collections.abc import Sequence
from math import log1p
from typing import Protocol

from app.search.documents import Card
from app.search.wording import Clause, terms_of

_NAME = re.compile(r'"[^"]+"|(?<=[a-z,] )[A-Z][a-z]+\b')
_FEW_TERMS, _MANY_TERMS = 4, 7

_LEAST_TRUST, _COVERED_TRUST, _DETAILED_TRUST = 0.05, 0.4, 0.55
"""The share of a score that words decide: at least, when one endpoint has them all, and in a detailed request."""


class Closeness(Protocol):
    """How near a text is to endpoints, by their text hashes: 0 if unrelated, and 1 if the same."""

    def nearest(self, count: int) -> dict[int, float]:
        """The closest among those that may be found."""

    def to(self, hashes: Sequence[int]) -> dict[int, float]:
        """Leaves out those that have no vector yet."""

    def between(self, one: int, others: Sequence[int]) -> dict[int, float]:
        """How near endpoints are to each other. It too leaves out those that have no vector."""


def as_task(text: str) -> str:
    """What the model reads of a request. Without the opening, it takes "book a room" to be about books."""
    return f"how to {text.strip()}"


def detail_of(text: str) -> float:
    """From 0 for a few words, to 1 for a request that is long or names something."""
    return 1 if _NAME.search(text) else min(max(len(terms_of(text)) - _FEW_TERMS, 0) / (_MANY_TERMS - _FEW_TERMS), 1)


def trust_in_words(covered: float, detail: float) -> float:
    """`covered` is the most of a clause that one endpoint has. A few words often match by accident, and many do not."""
    return max(_LEAST_TRUST + (_COVERED_TRUST - _LEAST_TRUST) * covered**2, _DETAILED_TRUST * detail)


def likelihood(card: Card, clause: Clause, closeness: float, detail: float) -> float:
    """Corrects a closeness for what a model misses: it knows what a text is about, and hardly what it does."""
    closeness += 0.04 * (card.action in clause.actions) + 0.05 * (clause.is_question == (card.effect == "read"))
    return max(closeness + (1 - detail) * _prominence(card) - 0.05 * card.deprecated, 0)


def _prominence(card: Card) -> float:
    """A vague request most likely means one of an API's main endpoints: high in its tree, and with many options."""
    return 0.035 * log1p(len(card.gist.arguments.split())) - 0.05 * log1p(len(card.route))
