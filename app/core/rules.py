"""Which paths some scopes cover, at any depth. The tree, the catalog and the search index all apply these rules."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from msgspec import Struct

ANY = "*"
ANY_NUMBER = "**"
MAX_DEPTH = 32
"""The most segments that a path of the tree has."""

Segments = tuple[str, ...]


@lru_cache(maxsize=20_000)
def expansions(pattern: Segments, length: int) -> tuple[Segments, ...]:
    """Spells a pattern out in each way that covers `length` segments, without `**`."""
    found: set[Segments] = {()}
    for segment in pattern:
        if segment == ANY_NUMBER:
            found = {start + (ANY,) * more for start in found for more in range(length - len(start) + 1)}
        else:
            found = {(*start, segment) for start in found if len(start) < length}
    return tuple(expansion for expansion in found if len(expansion) == length)


def within(pattern: Segments, prefix: Segments) -> list[Segments]:
    """Gives patterns for those of a pattern's paths that start with a prefix."""
    # How much of the pattern the prefix may have used up so far.
    places = {0}
    for name in prefix:
        for at, segment in enumerate(pattern):
            if segment == ANY_NUMBER and at in places:
                places.add(at + 1)
        fitting = (at for at in places if at < len(pattern) and pattern[at] in (name, ANY, ANY_NUMBER))
        places = {at if pattern[at] == ANY_NUMBER else at + 1 for at in fitting}
    return [prefix + pattern[at:] for at in places]


def _starts_like(expansion: Segments, path: Sequence[str]) -> bool:
    return all(wanted in (ANY, segment) for wanted, segment in zip(expansion, path, strict=False))


class Rule(Struct, frozen=True):
    pattern: Segments = (ANY_NUMBER,)
    effects: tuple[str, ...] | None = None
    """None stands for every effect."""

    @property
    def is_blanket(self) -> bool:
        """Whether it matches whatever the names and the effect are."""
        return self.effects is None and all(segment in (ANY, ANY_NUMBER) for segment in self.pattern)

    def matches(self, path: Sequence[str], effect: str | None) -> bool:
        if self.effects is not None and effect not in self.effects:
            return False
        return any(_starts_like(expansion, path) for expansion in expansions(self.pattern, len(path)))


class Rules(Struct, frozen=True, cache_hash=True):
    allow: tuple[Rule, ...]
    deny: tuple[Rule, ...] = ()

    @classmethod
    def of(cls, allow: Iterable[Rule], deny: Iterable[Rule]) -> "Rules":
        """Puts rules in the same order in every process, since search cursors are tied to them."""
        return cls(*(tuple(sorted(set(rules), key=repr)) for rules in (allow, deny)))

    def permit(self, path: Sequence[str], effect: str | None, other_paths: Iterable[Sequence[str]] = ()) -> bool:
        """Whether an allow matches the path, and no deny matches it or any of its other paths.

        With no effect, the question is whether anything at all is permitted there.
        """
        if not any(rule.matches(path, effect or (rule.effects and rule.effects[0]) or None) for rule in self.allow):
            return False
        return not self.deny or not any(
            rule.matches(each, effect) for each in (path, *other_paths) for rule in self.deny
        )

    def below(self, prefix: Segments, depth: int) -> "Rules":
        """The rules for the paths that are `depth` segments below a prefix, with the prefix taken off."""
        return _below(self, prefix, depth)

    # These two expect rules that `below` gave.

    @property
    def pass_all(self) -> bool:
        return not self.deny and any(rule.is_blanket for rule in self.allow)

    @property
    def pass_none(self) -> bool:
        return not self.allow or any(rule.is_blanket for rule in self.deny)


@lru_cache(maxsize=50_000)
def _below(rules: Rules, prefix: Segments, depth: int) -> Rules:
    def narrowed(among: tuple[Rule, ...]) -> list[Rule]:
        return [
            Rule(expansion[len(prefix) :], rule.effects)
            for rule in among
            for expansion in expansions(rule.pattern, len(prefix) + depth)
            if _starts_like(expansion, prefix)
        ]

    return _shared(Rules.of(narrowed(rules.allow), narrowed(rules.deny)))


@lru_cache(maxsize=1024)
def _shared(rules: Rules) -> Rules:
    """Gives equal rules as one object, since thousands of collections have the same."""
    return rules
