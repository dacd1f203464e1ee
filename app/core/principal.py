"""Who is calling, and what their scopes let them do."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, cast

from app.core.access import APIS, Action, KeyRecord, Scope
from app.core.people import Grant, Narrowing
from app.core.rules import ANY, Rule, Rules, within
from ingest.model import Effect

Need = Action | Literal["own", "unbarred"]
"""`own` is for the tools with which callers manage what is theirs. It takes no scope, but a deny of `call` counts.

`unbarred` is for a store's commands. It takes no scope either, but a deny or a hold of `call` counts.
"""


class Principal:
    """A key, a person's browser, or a client that acts for either."""

    def __init__(
        self,
        id: str,
        owner: str,
        scopes: Sequence[Scope],
        *,
        rate_limit: str | None = None,
        register_paths: Sequence[str] | None = None,
        person: str | None = None,
        grant: Grant | None = None,
        is_key: bool = False,
    ) -> None:
        self.holder = id
        """The key or the person. Rate limits, a binding's `keys`, cookies and audit records go by it."""
        self.id = grant.id if grant and grant.client_id else id
        """Stored replies, files and approvals belong to it, so each client has its own."""
        self.share = f"{id}/clients" if person and grant and grant.client_id else id
        """Whose share of the service it uses. More clients get no more, and cannot crowd out their person's browser."""
        self.owner = owner
        """Accounts belong to it."""
        self.scopes = scopes
        self.rate_limit = rate_limit
        self.register_paths = register_paths
        """If it has any, it registers only at or below them."""
        self.person = person
        """The name of someone who signed in."""
        self.is_key = is_key
        """Whether its holder is a stored key."""
        self.grant = grant
        self.client = grant.client_name if grant else None
        self.narrowing = grant.narrowing if grant else None
        self.has_holds = any(scope.effect == "approve" for scope in scopes)
        self._rules: dict[tuple[Need, str], Rules] = {}

    @classmethod
    def of_key(cls, key: KeyRecord, grant: Grant | None = None) -> "Principal":
        return cls(
            key.id,
            key.owner,
            key.scopes,
            rate_limit=key.rate_limit,
            register_paths=key.register_paths,
            grant=grant,
            is_key=True,
        )

    @property
    def is_session(self) -> bool:
        """Whether it is a person who is signed in to the console."""
        return bool(self.grant and not self.grant.client_id)

    @property
    def credential(self) -> str:
        """Names what proved who is calling. Whoever has a key can make its grants, so those count as the key."""
        return self.grant.id if self.grant and self.person else self.holder

    def may(self, action: Action, path: str, effect: Effect | None = None) -> bool:
        """Whether it may do something at a node."""
        return self.node_rules(action).permit(path.split("/"), effect)

    def node_rules(self, action: Action) -> Rules:
        return self._compiled(action, "nodes")

    def tool_rules(self, action: Need) -> Rules:
        return self._compiled(action, "tools")

    def unheld_rules(self, action: Need) -> Rules:
        """The rules for what it may do without an approval."""
        return self._compiled(action, "unheld")

    @property
    def administers_apis(self) -> bool:
        """Whether there is any domain, present or not, on which a scope grants `admin`."""
        return bool(self.node_rules("admin").below((APIS,), 1).allow)

    def without_holds(self) -> "Principal":
        """Gives the same caller as they stand within a call that was approved."""
        scopes = [scope for scope in self.scopes if scope.effect != "approve"]
        return Principal(
            self.holder,
            self.owner,
            scopes,
            rate_limit=self.rate_limit,
            register_paths=self.register_paths,
            person=self.person,
            grant=self.grant,
            is_key=self.is_key,
        )

    def plain_scopes(self) -> list[Scope]:
        """Gives its rights as allows and denies alone, for a server that knows neither holds nor narrowed grants."""
        plain = []
        for scope in self.scopes:
            if self.narrowing and scope.effect in (None, "allow"):
                plain += _narrowed_scopes(scope, self.narrowing)
            elif scope.effect != "approve":
                plain.append(scope)
        return plain

    def _compiled(self, action: Need, use: str) -> Rules:
        rules = self._rules.get((action, use))
        if rules is None:
            rules = self._rules[action, use] = self._compile(action, use)
        return rules

    def _compile(self, action: Need, use: str) -> Rules:
        is_given = action in ("own", "unbarred")

        def scoped(*effects: str | None) -> Iterator[Rule]:
            named = (s for s in self.scopes if ("call" if is_given else action) in s.actions)
            return rules_of((scope for scope in named if scope.effect in effects), for_tools=use != "nodes")

        # An admin route or `~register` cannot wait for an approval, so a scope that would hold it refuses it.
        refuses_held = (use == "unheld" and action != "own") or (use == "nodes" and action in ("admin", "register"))
        allow = [Rule()] if is_given else scoped(None, "allow")
        return Rules.of(
            _narrowed(allow, self.narrowing, action) if self.narrowing else allow,
            scoped("deny", "approve") if refuses_held else scoped("deny"),
        )


def rules_of(scopes: Iterable[Scope], *, for_tools: bool) -> Iterator[Rule]:
    """Turns scopes into rules. A scope applies to a tool if it matches the tool or the node above it."""
    for scope in scopes:
        effects = tuple(sorted(scope.effects)) if scope.effects else None
        yield Rule(scope.segments, effects)
        if for_tools:
            yield Rule((*scope.segments, ANY), effects)


def _narrowed_scopes(scope: Scope, narrowing: Narrowing) -> list[Scope]:
    actions: dict[Rule, list[Action]] = {}
    for action in scope.actions:
        for rule in _narrowed(rules_of([scope], for_tools=False), narrowing, action):
            actions.setdefault(rule, []).append(action)
    return [
        Scope("/".join(rule.pattern), named, effects=cast("list[Effect]", list(rule.effects or ())) or None)
        for rule, named in actions.items()
    ]


def _narrowed(allow: Iterable[Rule], narrowing: Narrowing, action: Need) -> Iterator[Rule]:
    if action not in ("read", "call", "write", "own", "unbarred") and not narrowing.admin:
        return
    for rule in allow:
        effects = rule.effects
        if narrowing.effects:
            effects = tuple(sorted({each for each in narrowing.effects if effects is None or each in effects}))
        if effects != ():
            for prefix in [()] if action == "own" else narrowing.prefixes:
                yield from (Rule(pattern, effects) for pattern in within(rule.pattern, prefix))
