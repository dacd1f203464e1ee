"""A key's scopes as they bear on endpoints, in a form that both the catalog and the search index can apply."""

from collections.abc import Sequence

from msgspec import Struct


class Rule(Struct, frozen=True):
    """Matches the endpoints at `apis/<domain>/<collection>/<tag>/<tool>`. None matches anything."""

    domain: str | None = None
    collection: str | None = None
    tag: str | None = None
    tool: str | None = None
    effects: frozenset[str] | None = None

    @property
    def is_blanket(self) -> bool:
        """Whether it treats a whole collection alike."""
        return self.tag is None and self.tool is None and self.effects is None

    def matches(self, tags: Sequence[str], names: Sequence[str], effect: str) -> bool:
        return (
            (self.tag is None or self.tag in tags)
            and (self.tool is None or self.tool in names)
            and (self.effects is None or effect in self.effects)
        )


class Rules(Struct, frozen=True):
    """An endpoint passes if an `allow` matches its tool path, and no `deny` matches it under any tag or name."""

    allow: tuple[Rule, ...]
    deny: tuple[Rule, ...] = ()

    def within(self, domain: str, collection: str) -> "Rules":
        """Only the rules that can match in one collection."""

        def keep(rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
            return tuple(r for r in rules if r.domain in (None, domain) and r.collection in (None, collection))

        return Rules(keep(self.allow), keep(self.deny))

    # The rest expects rules that `within` has narrowed.

    @property
    def pass_all(self) -> bool:
        return not self.deny and any(rule.is_blanket for rule in self.allow)

    @property
    def pass_none(self) -> bool:
        return not self.allow or any(rule.is_blanket for rule in self.deny)

    def passes(self, tags: Sequence[str], names: Sequence[str], effect: str) -> bool:
        """The first tag and the first name are those of the endpoint's tool path."""
        allowed = any(rule.matches(tags[:1], names[:1], effect) for rule in self.allow)
        return allowed and not any(rule.matches(tags, names, effect) for rule in self.deny)
