"""Who is calling, and what their scopes let them do."""

from collections.abc import Iterable, Iterator, Sequence

from app.core.access import APIS, Action, KeyRecord, Scope
from app.core.rules import ANY, Rule, Rules
from ingest.model import Effect


class Principal:
    """Credentials, limits, stored replies and audit records belong to its `id`."""

    def __init__(self, id: str, owner: str, scopes: Sequence[Scope], *, rate_limit: str | None = None) -> None:
        self.id = id
        self.owner = owner
        self.scopes = scopes
        self.rate_limit = rate_limit
        self._rules: dict[tuple[Action, bool], Rules] = {}

    @classmethod
    def of_key(cls, key: KeyRecord) -> "Principal":
        return cls(key.id, key.owner, key.scopes, rate_limit=key.rate_limit)

    def may(self, action: Action, path: str, effect: Effect | None = None) -> bool:
        """Whether it may do something at a node."""
        return self.node_rules(action).permit(path.split("/"), effect)

    def node_rules(self, action: Action) -> Rules:
        return self._compiled(action, for_tools=False)

    def tool_rules(self, action: Action) -> Rules:
        return self._compiled(action, for_tools=True)

    @property
    def administers_apis(self) -> bool:
        """Whether there is any domain, present or not, on which a scope grants `admin`."""
        return bool(self.node_rules("admin").below((APIS,), 1).allow)

    def _compiled(self, action: Action, *, for_tools: bool) -> Rules:
        rules = self._rules.get((action, for_tools))
        if rules is None:
            scopes = [scope for scope in self.scopes if action in scope.actions]
            rules = self._rules[action, for_tools] = Rules.of(
                rules_of((scope for scope in scopes if scope.effect != "deny"), for_tools=for_tools),
                rules_of((scope for scope in scopes if scope.effect == "deny"), for_tools=for_tools),
            )
        return rules


def rules_of(scopes: Iterable[Scope], *, for_tools: bool) -> Iterator[Rule]:
    """Turns scopes into rules. A scope applies to a tool if it matches the tool or the node above it."""
    for scope in scopes:
        effects = tuple(sorted(scope.effects)) if scope.effects else None
        yield Rule(scope.segments, effects)
        if for_tools:
            yield Rule((*scope.segments, ANY), effects)
