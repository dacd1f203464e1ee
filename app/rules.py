"""A key's scopes as they bear on endpoints, in a form that both the catalog and the search index can apply."""

from msgspec import Struct


class Rule(Struct, frozen=True):
    """Matches the endpoints at `apis/<domain>/<collection>/<tag>/<tool>`. None matches anything."""

    domain: str | None = None
    collection: str | None = None
    tag: str | None = None
    tool: str | None = None
    effects: frozenset[str] | None = None


class Rules(Struct, frozen=True):
    """An endpoint passes if an `allow` matches its tool path, and no `deny` matches it under any tag or name."""

    allow: tuple[Rule, ...]
    deny: tuple[Rule, ...] = ()
