"""Queries that say which endpoints may be found, and have no part in their order."""

from collections.abc import Iterable

from msgspec import Struct
from tantivy import Occur, Query

from app.core.rules import Rule, Rules
from app.search.documents import SCHEMA, fact


class Narrow(Struct, frozen=True):
    spec: str | None = None
    """A domain or an id."""
    tag: str | None = None
    """A title, a slug or an id."""
    method: str | None = None
    effect: str | None = None


class Scope(Struct):
    required: list[Query] = []
    excluded: list[Query] = []

    def __add__(self, other: "Scope") -> "Scope":
        return Scope(self.required + other.required, self.excluded + other.excluded)

    def apply(self, query: Query) -> Query:
        """The matches of `query` that are in scope, with their scores unchanged."""
        if not self.required and not self.excluded:
            return query
        required = [(Occur.Must, Query.const_score_query(each, 0)) for each in self.required]
        return Query.boolean_query([(Occur.Must, query), *required, *((Occur.MustNot, each) for each in self.excluded)])


def has(name: str, value: str) -> Query:
    return Query.term_query(SCHEMA, "facts", fact(name, value), "basic")


def any_of(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def starts_with(field: str, prefix: str) -> Query:
    # Unlike a regular expression, this has no limit on length.
    return Query.fuzzy_term_query(SCHEMA, field, prefix, distance=0, prefix=True)


ENDPOINTS = has("kind", "endpoint")


def visible(rules: Rules) -> Scope:
    allowed = [] if Rule() in rules.allow else [any_of(matching(rule) for rule in rules.allow)]
    return Scope(allowed, [matching(rule, under_any_name=True) for rule in rules.deny])


def narrowed(narrow: Narrow) -> Scope:
    values = {"spec": narrow.spec, "tag": narrow.tag, "method": narrow.method, "effect": narrow.effect}
    return Scope([has(name, value) for name, value in values.items() if value])


def matching(rule: Rule, *, under_any_name: bool = False) -> Query:
    node, tool = ("any_node", "any_tool") if under_any_name else ("node", "tool")
    segments = {"domain": rule.domain, "collection": rule.collection, node: rule.tag, tool: rule.tool}
    parts = [has(name, value) for name, value in segments.items() if value is not None]
    if rule.effects is not None:
        parts.append(any_of(has("effect", effect) for effect in rule.effects))
    return Query.boolean_query([(Occur.Must, part) for part in parts]) if parts else ENDPOINTS
