"""Queries that say which endpoints may be found, and have no part in their order."""

from collections.abc import Iterable

from msgspec import Struct
from tantivy import Occur, Query

from app.core.rules import ANY, Rule, Rules
from app.search.documents import SCHEMA, fact
from app.search.snapshot import Snapshot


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


def with_text(text_hash: int) -> Query:
    return Query.term_query(SCHEMA, "text_hash", text_hash, "basic")


def any_of(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def starts_with(field: str, prefix: str) -> Query:
    # Unlike a regular expression, this has no limit on length.
    return Query.fuzzy_term_query(SCHEMA, field, prefix, distance=0, prefix=True)


ENDPOINTS = has("kind", "endpoint")


def visible(snapshot: Snapshot, rules: Rules) -> Scope:
    """Turns a principal's rules for tools into a filter."""
    by_depth = [rules.below((), depth) for depth in snapshot.depths]
    allowed = [_conditions(snapshot, rule) for each in by_depth for rule in each.allow]
    denied = [_conditions(snapshot, rule, under_any_name=True) for each in by_depth for rule in each.deny]
    allows_all = [] in allowed or any(rule == Rule() for rule in rules.allow)
    return Scope([] if allows_all else [any_of(map(_all_of, allowed))], list(map(_all_of, denied)))


def narrowed(narrow: Narrow) -> Scope:
    values = {"spec": narrow.spec, "tag": narrow.tag, "method": narrow.method, "effect": narrow.effect}
    return Scope([has(name, value) for name, value in values.items() if value])


def _conditions(snapshot: Snapshot, rule: Rule, *, under_any_name: bool = False) -> list[Query]:
    """What a tool must have to match a rule whose pattern has no `**`."""
    names = [f"segment_{number}" for number in range(len(rule.pattern))]
    if under_any_name:
        names[-2:] = "any_node", "any_tool"
    facts = [
        ("depth", str(len(rule.pattern))),
        *(pair for pair in zip(names, rule.pattern, strict=True) if pair[1] != ANY),
    ]
    parts = [has(name, value) for name, value in facts if not snapshot.all_have(name, value)]
    if rule.effects is not None:
        parts.append(any_of(has("effect", effect) for effect in rule.effects))
    return parts


def _all_of(parts: list[Query]) -> Query:
    return Query.boolean_query([(Occur.Must, part) for part in parts]) if parts else ENDPOINTS
