"""Keys, their scopes, and what a scope's pattern matches."""

import hashlib
import secrets
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import Annotated, Literal

from msgspec import Meta

from app.core.rules import Rule, Rules
from app.core.wire import Input, Output, Text, now
from ingest.model import Effect

Action = Literal["read", "write", "call", "register", "admin"]

ADMIN_KEY_ID = "admin"
APIS = "apis"
TOOL_DEPTH = 5  # apis/<domain>/<collection>/<tag>/<tool>


class Scope(Input):
    pattern: Annotated[
        Text, Meta(min_length=1, max_length=1000, description="A tree path. `*` is one segment, `**` any number.")
    ]
    actions: Annotated[list[Action], Meta(min_length=1)]
    effect: Literal["allow", "deny"] | None = None
    effects: Annotated[list[Effect], Meta(min_length=1, description="Only tools with these effects.")] | None = None

    def __post_init__(self) -> None:
        # Such a pattern would match nothing, which for a deny is a hole that nobody sees.
        if any(not segment or ("*" in segment and segment not in ("*", "**")) for segment in self.segments):
            raise ValueError("A pattern matches whole segments: use a name, `*` or `**` between slashes")

    @property
    def segments(self) -> list[str]:
        return self.pattern.strip("/").lower().split("/")


class KeyRecord(Output):
    id: str
    owner: str
    scopes: list[Scope]
    created_at: datetime
    description: str | None = None
    expires_at: datetime | None = None
    disabled: bool = False
    register_paths: list[str] | None = None
    rate_limit: str | None = None


def new_secret() -> str:
    return "tbk_" + secrets.token_urlsafe(16)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def expansions(pattern: Sequence[str], length: int) -> set[tuple[str | None, ...]]:
    """Each way in which a pattern covers `length` segments. None stands for any segment."""
    found: set[tuple[str | None, ...]] = {()}
    for segment in pattern:
        if segment == "**":
            found = {start + (None,) * more for start in found for more in range(length - len(start) + 1)}
        else:
            found = {(*start, None if segment == "*" else segment) for start in found if len(start) < length}
    return {expansion for expansion in found if len(expansion) == length}


def matches(pattern: Sequence[str], path: Sequence[str]) -> bool:
    return any(
        all(wanted in (None, segment) for wanted, segment in zip(expansion, path, strict=True))
        for expansion in expansions(pattern, len(path))
    )


def endpoint_rules(scope: Scope) -> Iterator[Rule]:
    """A scope applies to an endpoint if it matches the tool or the node above it."""
    effects = frozenset(scope.effects) if scope.effects else None
    nodes = {(*node, None) for node in expansions(scope.segments, TOOL_DEPTH - 1)}
    for top, domain, collection, tag, tool in nodes | expansions(scope.segments, TOOL_DEPTH):
        if top in (None, APIS):
            yield Rule(domain, collection, tag, tool, effects)


class Key:
    """A key's record, compiled for the checks on every request."""

    def __init__(self, record: KeyRecord) -> None:
        self.record = record
        self.id = record.id

    @property
    def is_valid(self) -> bool:
        return not self.record.disabled and (self.record.expires_at is None or now() < self.record.expires_at)

    @cached_property
    def reading(self) -> Rules:
        return self._rules("read")

    @cached_property
    def calling(self) -> Rules:
        return self._rules("call")

    @property
    def administers_apis(self) -> bool:
        """Whether there is any domain, present or not, on which a scope grants `admin`."""
        granted = [scope for scope in self.record.scopes if "admin" in scope.actions and scope.effect != "deny"]
        return any(top in (None, APIS) for scope in granted for top, _ in expansions(scope.segments, 2))

    def may(self, action: Action, *paths: str, effect: Effect | None = None) -> bool:
        """For anything but an endpoint. A scope applies if it matches one of the paths, and a deny wins."""
        verdicts = [
            scope.effect != "deny"
            for scope in self.record.scopes
            if action in scope.actions
            and (scope.effects is None or (effect in scope.effects if effect else scope.effect != "deny"))
            and any(matches(scope.segments, path.split("/")) for path in paths)
        ]
        return bool(verdicts) and all(verdicts)

    def _rules(self, action: Action) -> Rules:
        scopes = [scope for scope in self.record.scopes if action in scope.actions]
        allow = {rule for scope in scopes if scope.effect != "deny" for rule in endpoint_rules(scope)}
        deny = {rule for scope in scopes if scope.effect == "deny" for rule in endpoint_rules(scope)}
        # In one order in every process, since search cursors are tied to the rules.
        return Rules(tuple(sorted(allow, key=_order)), tuple(sorted(deny, key=_order)))


def _order(rule: Rule) -> str:
    return repr((rule.domain, rule.collection, rule.tag, rule.tool, sorted(rule.effects or ())))
