"""Fitting schemas into a budget of bytes. Every view for models is made this way.

A view starts as a stub and grows by ranked steps, best first, for as long as they fit. So the work is bounded by the
budget, however large the schema. What is not shown carries `x-more`, the part to ask `inspect` for.
"""

import heapq
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from math import inf
from typing import Any

from msgspec import Struct

from app.schemas.views.nodes import PARAMETERS, Edge, Node
from ingest.common.values import json_size
from ingest.model import Schema
from ingest.schemas.walk import ALL_TYPES, APPLICATORS, ONE_SCHEMA, SCHEMA_LISTS, UNIONS, possible_types, type_keyword

MORE = "x-more"
VIEW_BYTES = 16_000

# Ranks. A level of properties is opened at its depth times LEVEL, and its short prose follows before the next level.
ESSENTIAL = 3
LEVEL = 10

_FACTS = frozenset(
    {"type", "format", "const", "default", "pattern", "deprecated", "contentEncoding", "multipleOf", "uniqueItems"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems"}
    | {"minProperties", "maxProperties"}
)
_NOT_EXTRAS = APPLICATORS | {"xml", "description", "required", "enum"}
_CONDITIONS = frozenset({"not", "if", "then", "else", "contains", "unevaluatedProperties", "unevaluatedItems"})
_SMALL_BYTES = 200
_ESSENTIAL_ENUM_BYTES = 2500
_MAX_NESTING = 24
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?](?=\s)|[。！？]|(?=\n\n)")


class Step(Struct):
    rank: float
    take: Callable[[], bool]


def opening(text: str, limit: int) -> str:
    """The text, or as many of its sentences as fit in `limit` characters and an ellipsis."""
    if len(text) <= limit:
        return text
    ends = [match.end() for match in _SENTENCE_END.finditer(text, limit // 5, limit)]
    return (text[: ends[-1]] if ends else text[:limit].rsplit(" ", 1)[0]).rstrip(". \n") + "…"


class Cutter:
    def __init__(self, *, validating: bool = False, parameter_bytes: int = 0) -> None:
        """A `validating` view accepts whatever its schema does. Each parameter shown is charged `parameter_bytes`."""
        self._validating = validating
        self._parameter_bytes = parameter_bytes
        self._queue: list[tuple[float, int, Step]] = []
        self._order = count()
        self._limit = 0
        self.spent = 0
        self.is_cut = False

    def begin(self, view: Any, steps: Iterable[Step]) -> None:
        self.spent += json_size(view)
        self._offer(steps)

    def fill(self, limit: int, up_to_rank: float = inf) -> None:
        self._limit = limit
        while self._queue and self._queue[0][0] <= up_to_rank:
            if not heapq.heappop(self._queue)[2].take():
                self.is_cut = True

    def addition(self, rank: float, view: dict[str, Any], entries: dict[str, Any], then: Sequence[Step] = ()) -> Step:
        """A step that puts `entries` in `view`, and makes further steps possible."""
        return Step(rank, lambda: self._change(view, entries, (), then))

    def prose(self, view: dict[str, Any], text: str, rank: float, whole_rank: float, limit: int = 140) -> Step:
        """A step that gives `view` the opening of a description, and leads to one that gives it all."""

        def take() -> bool:
            if self._limit - self.spent < 20:
                return False
            short = opening(text, limit)
            then = [self.addition(whole_rank, view, {"description": text})] if short != text else []
            return self._change(view, {"description": short}, (), then)

        return Step(rank, take)

    def stub(self, node: Node, steps: list[Step], delay: float = 0, skip: int = 0, nesting: int = 0) -> Schema:
        """The least that is said of a node. The steps that say more are added to `steps`, later by `delay` ranks.

        `skip` leaves out its first entries, for reading a very wide node page by page.
        """
        view, extras = _facts(node)
        level = delay + LEVEL * max(node.depth, 1)
        if "enum" in node.flat:
            self._show_enum(node, view, steps, delay)
            extras = {key: value for key, value in extras.items() if key not in view}
        elif not node.edges:
            view |= _closing(node, set())
        elif not skip and _is_plain(node):
            view |= self._entries(node, steps, delay, 0, nesting, inf)[0]
        else:
            if "type" not in view and len(types := possible_types(node.flat, node.schemas)) < len(ALL_TYPES):
                view["type"] = type_keyword(types)
            view[MORE] = node.part
            if node.is_recursive or nesting >= _MAX_NESTING:
                self.is_cut = True
            else:
                rank = delay + (min(node.depth, ESSENTIAL) if node.essential else LEVEL * node.depth)
                steps.append(Step(rank, lambda: self._open(node, view, delay, skip, nesting)))
        if text := node.flat.get("description"):
            steps.append(self.prose(view, text, level - LEVEL / 2, level + 2))
        if extras:
            steps.append(self.addition(level + LEVEL + 3, view, extras))
        return view

    def _show_enum(self, node: Node, view: Schema, steps: list[Step], delay: float) -> None:
        values = node.flat["enum"]
        if (size := json_size(values)) <= _SMALL_BYTES:
            view["enum"] = values
            return
        # Part of an enum would read as all of it.
        view |= {"examples": [value for value in values[:3] if json_size(value) < 60], MORE: f"{node.part}/#enum"}
        needed = (node.depth <= 1 or node.essential) and size <= _ESSENTIAL_ENUM_BYTES
        rank = delay + (ESSENTIAL if needed or not node.depth else LEVEL * node.depth + 1)
        steps.append(Step(rank, lambda: self._change(view, {"enum": values}, ("examples", MORE), ())))

    def _open(self, node: Node, view: Schema, delay: float, skip: int, nesting: int) -> bool:
        steps: list[Step] = []
        room = self._limit - self.spent
        may_be_partial = node.essential or not node.depth
        if not may_be_partial and room < 8 * len(node.edges):
            return False
        entries, shown = self._entries(node, steps, delay, skip, nesting, room)
        if not shown or (skip + shown < len(node.edges) and not may_be_partial):
            return False
        self.is_cut |= MORE in entries
        stale = [MORE] if "type" in node.flat else [MORE, "type"]
        return self._change(view, entries, stale, steps, shown * self._surcharge(node))

    def _entries(
        self, node: Node, steps: list[Step], delay: float, skip: int, nesting: int, room: float
    ) -> tuple[Schema, int]:
        """The keywords that hold the stubs of as many subschemas as there is room for, and how many that is."""
        entries: Schema = {}
        required = set(node.required)
        edges = node.edges[skip:]
        room -= 48
        shown = 0
        for edge in edges:
            if self._validating and edge.keyword in _CONDITIONS:
                entries[MORE] = node.part
            else:
                own: list[Step] = []
                member = self._member(node, edge, own, delay, nesting)
                name_bytes = (json_size(edge.key) + 1) * (1 + (edge.key in required)) if edge.key is not None else 0
                room -= json_size(member) + name_bytes + 1 + self._surcharge(node)
                if room < 0:
                    break
                self._place(entries, edge, member)
                steps += own
            shown += 1
        left_out = {edge.key for edge in (*node.edges[:skip], *edges[shown:])}
        if "properties" in entries:
            placed = entries["properties"]
            entries["properties"] = {name: placed[name] for name in node.flat["properties"] if name in placed}
        if shown < len(edges):
            entries[MORE] = f"{node.part}/@{skip + shown}"
            if edges[shown].keyword in UNIONS and (branches := entries.get(self._keyword(edges[shown]))):
                branches.append({})
        return entries | _closing(node, left_out), shown

    def _member(self, node: Node, edge: Edge, steps: list[Step], delay: float, nesting: int) -> Schema:
        child = node.child(edge)
        member = self.stub(child, steps, delay, nesting=nesting + 1)
        if edge.keyword in UNIONS and MORE in member and (title := child.flat.get("title") or "".join(child.names[:1])):
            member["title"] = title[:80]
        return member

    def _place(self, entries: Schema, edge: Edge, member: Schema) -> None:
        if edge.keyword in SCHEMA_LISTS:
            entries.setdefault(self._keyword(edge), []).append(member)
        elif edge.key is None:
            entries[edge.keyword] = member
        else:
            entries.setdefault(edge.keyword, {})[edge.key] = member

    def _keyword(self, edge: Edge) -> str:
        """Branches that are cut may no longer exclude each other."""
        return "anyOf" if self._validating and edge.keyword == "oneOf" else edge.keyword

    def _surcharge(self, node: Node) -> int:
        return self._parameter_bytes if node.part == PARAMETERS else 0

    def _change(
        self, view: Schema, entries: Schema, stale: Sequence[str], then: Iterable[Step], surcharge: int = 0
    ) -> bool:
        replaced = {key: view[key] for key in (*entries, *stale) if key in view}
        cost = json_size(entries) - (json_size(replaced) if replaced else 1) + surcharge
        if cost > max(self._limit - self.spent, 0):
            return False
        for key in stale:
            view.pop(key, None)
        view.update(entries)
        self.spent += cost
        self._offer(then)
        return True

    def _offer(self, steps: Iterable[Step]) -> None:
        for step in steps:
            heapq.heappush(self._queue, (step.rank, next(self._order), step))


def _facts(node: Node) -> tuple[Schema, Schema]:
    """What is always said of a node (its type and constraints), and what is said last (examples and the like)."""
    facts, extras = {}, {}
    for keyword, value in node.flat.items():
        if keyword in _FACTS and json_size(value) <= _SMALL_BYTES:
            facts[keyword] = value
        elif keyword not in _NOT_EXTRAS and keyword != node.marker:
            extras[keyword] = value
    return facts, extras


def _closing(node: Node, left_out: set[str | None]) -> Schema:
    """The keywords that hold only for the properties shown."""
    required = [name for name in node.required if name not in left_out]
    closing: Schema = {"required": required} if required and (node.edges or json_size(required) < 1000) else {}
    if not left_out:
        closing |= {
            key: value for key, value in node.flat.items() if value is False and key in ONE_SCHEMA - _CONDITIONS
        }
    return closing


def _is_plain(node: Node, levels: int = 3) -> bool:
    """Whether it is a scalar, or a small array, map or union of them, which is shorter shown than pointed to."""
    if not node.flat.keys().isdisjoint(_CONDITIONS) or node.flat.get("properties") or len(node.edges) > 4:
        return False
    return not node.edges or (levels > 0 and all(_is_plain(node.child(edge), levels - 1) for edge in node.edges))
