"""What a large reply holds, in about 2 KB whatever its size."""

from collections.abc import Collection, Iterator
from heapq import heappop, heappush
from itertools import count, islice
from typing import Any

from msgspec import Struct

from app.replies.large import Array, Container, Object, Text
from app.replies.lines import measure
from app.replies.paths import arrays_in, write_path
from app.replies.values import decoded, fitting, item_type, start_of, text_of, type_name
from ingest.common.excerpts import clip
from ingest.common.values import json_size

# Bytes of JSON that each part may take.
STRUCTURE_BYTES = 750
SCHEMA_HINT_BYTES = 330
KEYS_BYTES = 150
TOP_LEVEL_BYTES = 170
ARRAYS_BYTES = 220

SAMPLE_CHARACTERS = 32
# How many keys to name at each level of objects, from the fullest hint to the barest.
HINT_WIDTHS = ((40, 40, 12), (40, 40), (40, 20), (40, 12), (40, 6), (40,), (20,), (10,), (3,))


class Node(Struct, rename="camel", omit_defaults=True):
    type: str
    value: str | None = None
    key_count: int | None = None
    structure: dict[str, "Node"] = {}
    item_count: int | None = None
    item_type: str | None = None
    sample_items: list["Node"] = []


class TopLevelPath(Struct):
    path: str
    type: str


class ArrayPath(Struct, rename="camel", omit_defaults=True):
    path: str
    length: int
    item_type: str | None = None


class NavigationHints(Struct, rename="camel"):
    top_level_paths: list[TopLevelPath]
    array_paths: list[ArrayPath]


class ReplyOutline(Struct, rename="camel", omit_defaults=True, kw_only=True):
    type: str
    size: int
    line_count: int
    depth: int
    structure: Node
    schema_hint: str
    keys: list[str] = []
    item_count: int | None = None
    item_type: str | None = None
    compression_hints: list[str]
    navigation_hints: NavigationHints

    def keep_hints_for(self, tools: Collection[str]) -> None:
        """Drops the hints on any other tool. Each hint starts with the name of its one tool."""
        self.compression_hints = [hint for hint in self.compression_hints if hint.partition(" ")[0] in tools]


class OutlineResult(Struct):
    outline: ReplyOutline


def outline(content: bytes, max_depth: int = 3, max_array_items: int = 5) -> OutlineResult:
    with decoded(content) as root:
        line_count, depth = measure(root)
        structure = _structure(root, max_depth, max_array_items)
        members = root if isinstance(root, Object) else {}
        top_level = (TopLevelPath(write_path([key]), type_name(member)) for key, member in members.items())
        arrays = (ArrayPath(write_path(array.steps), array.length, array.item_type) for array in arrays_in(root))
        navigation = NavigationHints(fitting(top_level, TOP_LEVEL_BYTES), fitting(arrays, ARRAYS_BYTES))
        return OutlineResult(
            ReplyOutline(
                type=structure.type,
                size=len(content),
                line_count=line_count,
                depth=depth,
                structure=structure,
                schema_hint=_schema_hint(root),
                keys=fitting(members, KEYS_BYTES),
                item_count=structure.item_count,
                item_type=structure.item_type,
                compression_hints=_advice(root, navigation),
                navigation_hints=navigation,
            )
        )


def _structure(root: Any, max_depth: int, max_array_items: int) -> Node:
    """Spends the budget from the top down, and on an array's first item before its others, which mostly repeat it."""
    top = _node(root)
    room = STRUCTURE_BYTES - json_size(top)
    order = count()
    queue = [(False, 0, next(order), top, root)]
    while queue:
        repeats, depth, _, node, value = heappop(queue)
        if depth >= max_depth:
            continue
        for position, (key, member) in enumerate(_members(value, max_array_items)):
            child = _node(member)
            cost = json_size(child) + json_size(key or "") + 2 + (0 if position else len(',"sampleItems":[]'))
            if cost > room:
                break
            room -= cost
            if key is None:
                node.sample_items.append(child)
            else:
                node.structure[key] = child
            heappush(queue, (repeats or (key is None and position > 0), depth + 1, next(order), child, member))
    return top


def _members(value: Any, max_array_items: int) -> Iterator[tuple[str | None, Any]]:
    if isinstance(value, Object):
        yield from ((clip(key, 60), member) for key, member in value.items())
    elif isinstance(value, Array):
        yield from ((None, item) for item in islice(value, max_array_items))


def _node(value: Any) -> Node:
    if isinstance(value, Object):
        return Node("object", key_count=len(value))
    if isinstance(value, Array):
        return Node("array", item_count=len(value), item_type=item_type(value))
    if isinstance(value, Text):
        value = start_of(value, SAMPLE_CHARACTERS + 1)
    return Node(type_name(value), None if value is None else clip(text_of(value), SAMPLE_CHARACTERS))


def _schema_hint(root: Any) -> str:
    """Names alone, as `{total,items:[{id,name}]}`, which fit several times as many keys as the structure does."""
    sketches = (_sketch(root, widths) for widths in HINT_WIDTHS)
    return next((sketch for sketch in sketches if json_size(sketch) <= SCHEMA_HINT_BYTES), type_name(root))


def _sketch(value: Any, widths: tuple[int, ...]) -> str:
    if isinstance(value, Array):
        if not value:
            return "[]"
        return "[[...]]" if isinstance(value[0], Array) else f"[{_sketch(value[0], widths)}]"
    if not isinstance(value, Object):
        return type_name(value)
    if not widths:
        return "{...}"
    members = [
        clip(key, 40) + (f":{_sketch(member, widths[1:])}" if isinstance(member, Container) else "")
        for key, member in islice(value.items(), widths[0])
    ]
    if len(value) > len(members):
        members.append(f"+{len(value) - len(members)} more")
    return "{" + ",".join(members) + "}"


def _advice(root: Any, navigation: NavigationHints) -> list[str]:
    if isinstance(root, Text):
        return ["response_slice reads a range of lines.", "response_filter finds lines."]
    if any(array.length > 1 for array in navigation.array_paths):
        return [
            "response_filter pages and searches items, given a jsonPath from arrayPaths.",
            "response_compress (select_keys, sample_array) keeps some keys or items.",
        ]
    return ["response_slice reads one jsonPath.", "response_compress (keys_only, truncate_strings) shrinks the whole."]
