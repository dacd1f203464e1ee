"""Runs JMESPath within a budget of work and of memory, on values that may be too large to decode at once."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, chain
from typing import Any
from weakref import WeakSet

from jmespath.functions import Functions
from jmespath.visitor import Options, TreeInterpreter
from msgspec import UNSET

from app.core.errors import invalid
from app.replies.large import (
    Array,
    Large,
    LargeDict,
    LargeList,
    LargeText,
    Object,
    Source,
    Text,
    decode,
    load,
    pieces,
)
from app.replies.values import type_name
from app.replies.writing import encode, join, large_in, no_room, size_of

Syntax = Any

STEP_COST = 2
BATCH_COST = 128 * 1024
"""A projection writes its results out as JSON whenever they have cost this much."""
# These make new data. Every other expression returns parts of what it was given.
BUILDERS = ("multi_select_list", "multi_select_dict")
# Of these, the result for a whole array is the result for the results of its pieces.
REDUCERS = ("max", "min", "sum", "max_by", "min_by")
COSTLY_TO_COMPARE = (list, dict, Large)
# The most bytes that decoding takes for what each of these characters starts.
DECODED_BYTES = {b",": 48, b":": 48, b'"': 32, b"[": 96, b"{": 192}


class Budget:
    """`work` counts steps taken and bytes made. `room` is for the bytes that are held at one time."""

    def __init__(self, work: int, room: int) -> None:
        self.spent = 0
        self.room = room
        self._work = work
        self._built: WeakSet[Source] = WeakSet()
        self._decoded = 0

    def spend(self, cost: int) -> None:
        self.spent += cost
        if self.spent > self._work:
            raise invalid(
                f"The selection multiplies the reply beyond its budget of {self._work} bytes. "
                "Use one that only picks parts of the reply.",
                "selection_too_costly",
                limit=self._work,
            )

    @property
    def room_left(self) -> int:
        return self.room - self._decoded - sum(len(source.content) for source in self._built)

    def array(self, lists: Iterable[list[Any]]) -> Any:
        """One array of the lists' items. From several lists, it is built as JSON."""
        filled = filter(None, lists)
        first, second = next(filled, []), next(filled, None)
        if second is None:
            return first
        source = Source(join(chain([first, second], filled), b"[]", self.room_left))
        self.spend(len(source.content) // 2)
        self._built.add(source)
        return load(source)

    def whole(self, value: Any) -> Any:
        """The value decoded, with all that is in it, for a function that needs all of it at once."""
        if not isinstance(value, Large | list | dict):
            return value
        self.spend(size_of(value) // 16)
        if not (large := large_in(value)):
            return value
        for each in large:
            content, span = each.source.content, (each.start, each.end)
            marks = () if isinstance(each, LargeText) else DECODED_BYTES.items()
            self._decoded += 4 * len(each.view) + sum(content.count(mark, *span) * size for mark, size in marks)
        if self.room_left < -self.room:
            raise invalid(
                "The selection gives a function more than its budget of memory can hold at once. "
                "Filter the items or pick fields first, as in `sort_by(items[?price > `9`].{id: id}, &id)`.",
                "result_too_large",
                limit=self.room,
            )
        return decode(encode(value))


class MeteredFunctions(Functions):
    def __init__(self, budget: Budget) -> None:
        self._budget = budget

    def call_function(self, function_name: str, resolved_args: Any) -> Any:
        if (
            isinstance(resolved_args[0], Large)
            and (result := self._in_pieces(function_name, *resolved_args)) is not UNSET
        ):
            return result
        if function_name == "map" and isinstance(resolved_args[1], Array) and hasattr(resolved_args[0], "visit"):
            reference, items = resolved_args
            return project(self._budget, pieces(items), lambda item: reference.visit(reference.expression, item))
        if function_name not in ("length", "not_null"):
            resolved_args = [self._budget.whole(argument) for argument in resolved_args]
            sizes = [len(argument) if isinstance(argument, str | list | dict) else 0 for argument in resolved_args]
            # A join repeats its separator for every item, so it is paid for before it is made.
            made = sizes[0] * sizes[1] if function_name == "join" else 0
            self._budget.spend(sum(sizes) + made)
            if 4 * made > self._budget.room:
                raise no_room(self._budget.room)
        result = super().call_function(function_name, resolved_args)
        if function_name == "to_string":
            self._budget.spend(len(result))
        return result

    def _in_pieces(self, name: str, value: Any, *others: Any) -> Any:
        """UNSET for a function that needs the whole value."""
        if name == "type":
            return type_name(value)
        self._budget.spend(len(value.view) // 4)
        if name == "length":
            return len(value)
        if isinstance(value, LargeDict) and name in ("keys", "values"):
            return self._budget.array(list(piece if name == "keys" else piece.values()) for piece in value.pieces())
        if not isinstance(value, LargeList):
            return UNSET
        if name in REDUCERS:
            results: list[Any] = []
            for piece in value.pieces():
                results = [self.call_function(name, [results + piece, *others])]
            return results[0]
        if name == "avg":
            return self.call_function("sum", [value]) / len(value)
        if name == "contains":
            return any(others[0] in piece for piece in value.pieces())
        return value if name == "to_array" else UNSET


def project(budget: Budget, lists: Iterable[list[Any]], change: Callable[[Any], Any]) -> Any:
    """The array of each item's result, but for those that are UNSET."""

    def batches() -> Iterator[list[Any]]:
        for items in lists:
            batch, limit = [], budget.spent + BATCH_COST
            for item in items:
                if (result := change(item)) is not UNSET:
                    batch.append(result)
                if budget.spent > limit:
                    yield batch
                    batch, limit = [], budget.spent + BATCH_COST
            yield batch

    return budget.array(batches())


class Interpreter(TreeInterpreter):
    def __init__(self, budget: Budget) -> None:
        super().__init__(Options(custom_functions=MeteredFunctions(budget)))
        self._budget = budget
        self._found: set[int] = set()
        self._missed: set[int] = set()

    @property
    def has_missed(self) -> bool:
        """Whether some name, index or projection found nothing wherever it was tried."""
        return bool(self._missed - self._found)

    def _noted(self, node: Syntax, result: Any) -> Any:
        (self._missed if result is UNSET else self._found).add(id(node))
        return None if result is UNSET else result

    def visit(self, node: Syntax, *args: Any, **kwargs: Any) -> Any:
        self._budget.spend(STEP_COST)
        result = super().visit(node, *args, **kwargs)
        if node["type"] == "literal":
            self._budget.spend(size_of(result))
        elif node["type"] in BUILDERS and result:
            # `[@, @]` shares its members and costs nothing until it is written out, so each is paid for at full size.
            before = self._budget.spent
            for member in result.items() if isinstance(result, dict) else result:
                self._budget.spend(size_of(member))
                if self._budget.spent - before > self._budget.room:
                    raise no_room(self._budget.room)
        return result

    def visit_field(self, node: Syntax, value: Any) -> Any:
        if isinstance(value, LargeDict):
            self._budget.spend(len(value.parts) * 1024)
        return self._noted(node, value.get(node["value"], UNSET) if isinstance(value, Object) else UNSET)

    def visit_index(self, node: Syntax, value: Any) -> Any:
        try:
            return self._noted(node, value[node["value"]] if isinstance(value, Array) else UNSET)
        except IndexError:
            return self._noted(node, UNSET)

    def visit_slice(self, node: Syntax, value: Any) -> Any:
        if not isinstance(value, LargeList):
            return super().visit_slice(node, value)
        indexes = range(len(value))[slice(*node["children"])]
        return self._budget.array(_picked(value, indexes))

    def visit_flatten(self, node: Syntax, value: Any) -> Any:
        base = self.visit(node["children"][0], value)
        if not isinstance(base, Array):
            return None
        if isinstance(base, LargeList) and base.survey[1].isdisjoint((list, LargeList)):
            return base
        return self._budget.array(self._flattened(base))

    def _flattened(self, base: Any) -> Iterator[list[Any]]:
        for piece in pieces(base):
            merged: list[Any] = []
            for item in piece:
                if isinstance(item, LargeList):
                    yield merged
                    yield from item.pieces()
                    merged = []
                else:
                    merged += item if isinstance(item, list) else [item]
                if len(merged) > BATCH_COST:
                    yield merged
                    merged = []
            yield merged

    def visit_projection(self, node: Syntax, value: Any) -> Any:
        base = self.visit(node["children"][0], value)
        return self._project(node, pieces(base) if isinstance(base, Array) else None)

    visit_filter_projection = visit_projection

    def visit_value_projection(self, node: Syntax, value: Any) -> Any:
        base = self.visit(node["children"][0], value)
        return self._project(
            node, (list(piece.values()) for piece in pieces(base)) if isinstance(base, Object) else None
        )

    def _project(self, node: Syntax, lists: Iterator[list[Any]] | None) -> Any:
        if lists is None:
            return self._noted(node, UNSET)
        _, right, *condition = node["children"]

        def change(item: Any) -> Any:
            if condition and self._is_false(self.visit(condition[0], item)):  # type: ignore[attr-defined]
                return UNSET
            return UNSET if (result := self.visit(right, item)) is None else result

        if right["type"] == "identity" and not condition:
            return self._noted(node, self._budget.array(map(self._without_nulls, lists)))
        return self._noted(node, project(self._budget, lists, change))

    def _without_nulls(self, items: list[Any]) -> list[Any]:
        self._budget.spend(STEP_COST * len(items))
        return [item for item in items if item is not None]

    def visit_comparator(self, node: Syntax, value: Any) -> Any:
        left, right = self.visit(node["children"][0], value), self.visit(node["children"][1], value)
        compare = TreeInterpreter.COMPARATOR_FUNC[node["value"]]
        if node["value"] in ("eq", "ne"):
            if isinstance(left, COSTLY_TO_COMPARE) and isinstance(right, COSTLY_TO_COMPARE):
                self._budget.spend(size_of(right) // 4)
            return compare(left, right)
        if isinstance(left, Text) and isinstance(right, Text):
            return compare(self._budget.whole(left), self._budget.whole(right))
        return compare(left, right) if type(left) in (int, float) and type(right) in (int, float) else None


def _picked(items: LargeList, indexes: range) -> Iterator[list[Any]]:
    """The items at these indexes, piece by piece."""
    counts = items.survey[0]
    spans = [(part, end - count, end) for part, count, end in zip(items.parts, counts, accumulate(counts), strict=True)]
    is_forward = indexes.step > 0
    ascending = indexes if is_forward else indexes[::-1]
    for part, start, end in spans if is_forward else reversed(spans):
        if inside := ascending[bisect_left(ascending, start) : bisect_left(ascending, end)]:
            picked = items.piece(part)[inside[0] - start : inside[-1] - start + 1 : inside.step]
            yield picked if is_forward else picked[::-1]
