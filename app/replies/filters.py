"""An array's items, or a text's lines, searched, filtered and paged."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any, Literal

from msgspec import UNSET, Raw, Struct

from app.core.errors import invalid, suggestion
from app.replies.large import Container, Large, LargeText, Object, Text, between
from app.replies.lines import text_lines
from app.replies.paths import KEYS_LIMIT, find, find_array, keys_among, pick, split_path
from app.replies.values import decoded, quoted_list, start_of, text_of
from app.replies.writing import encode, result_of
from ingest.common.excerpts import clip

MAX_PAGE_SIZE = 50
DECODED_ITEM_BYTES = 8 * 1024
"""A larger item stays JSON in the result."""

OPERATOR = re.compile(r"!=|>=|<=|==|[=<>]|\scontains\s")
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,4})?")
ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    ">": operator.gt,
    "<": operator.lt,
    ">=": operator.ge,
    "<=": operator.le,
}


class FilterResult(Struct, rename="camel"):
    page: int
    page_size: int
    total: int
    total_pages: int
    items: list[Any]
    strategy: Literal["memory"] = "memory"


class Condition(Struct):
    field: str
    operator: str
    text: str
    number: Decimal | None

    def holds(self, value: Any) -> bool:
        if self.operator == "contains":
            return _mentions(value, self.text.casefold())
        if isinstance(value, LargeText):
            # One character more than the operand decides any comparison.
            value = start_of(value, len(self.text) + 1)
        if self.operator not in ORDERINGS:
            return self._equals(value) != (self.operator == "!=")
        # Amounts often arrive as strings, and must not be ordered as words.
        if self.number is not None and (number := _number(value)) is not None:
            return ORDERINGS[self.operator](number, self.number)
        return isinstance(value, str) and ORDERINGS[self.operator](value, self.text)

    def _equals(self, value: Any) -> bool:
        if type(value) in (int, float):
            return _number(value) == self.number
        if isinstance(value, Large):
            return False
        return text_of(None if value is UNSET else value) == self.text


def filter_reply(
    content: bytes,
    json_path: str | None = None,
    search: str | None = None,
    condition: str | None = None,
    page: int = 1,
    page_size: int = 10,
) -> FilterResult:
    if page < 1 or page_size < 1:
        raise invalid("`page` and `pageSize` start at 1.")
    needle, size = (search or "").casefold(), min(page_size, MAX_PAGE_SIZE)
    wanted = range((page - 1) * size, page * size)
    with decoded(content) as root:
        sieve = _Sieve(_read_condition(condition) if condition else None)
        if isinstance(value := find(root, json_path)[1], Text):
            lines = enumerate(text_lines(value), 1)
            every: Iterable[Any] = (
                {"line": number, "text": text} for number, text in lines if needle in text.casefold()
            )
            total, items = _page(sieve.passing(every, ""), wanted)
        elif needle or condition:
            total, items = _page(sieve.passing(find_array(root, json_path), needle), wanted)
        else:
            array = find_array(root, json_path)
            total = len(array)
            items = [_kept(item) for piece in between(array, wanted.start, wanted.stop) for item in piece]
    return FilterResult(page, size, total, -(-total // size), items)


def _page(items: Iterable[Any], wanted: range) -> tuple[int, list[Any]]:
    """How many items there are, and those at the wanted places."""
    total, kept = 0, []
    for total, item in enumerate(items, 1):
        if total - 1 in wanted:
            kept.append(_kept(item))
    return total, kept


def _kept(item: Any) -> Any:
    if isinstance(item, Large):
        return result_of(item)
    return Raw(written) if len(written := encode(item)) > DECODED_ITEM_BYTES else item


def _read_condition(text: str) -> Condition:
    found = OPERATOR.search(text)
    if not found or not text[: found.start()].strip():
        raise invalid("`filter` is `field op value`, such as `price >= 10`. Operators: = != > < >= <= contains.")
    operand = text[found.end() :].strip()
    if len(operand) > 1 and operand[0] == operand[-1] and operand[0] in "'\"":
        operand = operand[1:-1]
    return Condition(text[: found.start()].strip(), found[0].strip(), operand, _number(operand))


class _Sieve:
    """Goes through the items once, and holds none of them."""

    def __init__(self, condition: Condition | None) -> None:
        self._condition = condition
        self._names = split_path(condition.field) if condition else []
        self._has_field = False

    def passing(self, items: Iterable[Any], needle: str) -> Iterator[Any]:
        keys: dict[str, None] = {}
        count = 0
        # A long list of numbers repeats them.
        passes_number = lru_cache(maxsize=4096)(self._passes)
        for count, item in enumerate(items, 1):
            if count <= 100 and not self._has_field and len(keys) < KEYS_LIMIT:
                keys |= dict.fromkeys(keys_among([item]))
            if passes_number(item, needle) if type(item) is int else self._passes(item, needle):
                yield item
        if self._condition and count and not self._has_field:
            field = self._condition.field
            raise invalid(
                f"No item has `{clip(field, 100)}`. The items' keys are: {quoted_list(keys)}.{suggestion(field, keys)}"
            )

    def _passes(self, item: Any, needle: str) -> bool:
        if condition := self._condition:
            is_key = isinstance(item, Object) and condition.field in item
            value = item[condition.field] if is_key else pick(item, self._names, UNSET)
            self._has_field |= value is not UNSET
            if not condition.holds(value):
                return False
        return not needle or _mentions(item, needle)


def _mentions(value: Any, needle: str) -> bool:
    if isinstance(value, str):
        return needle in value.casefold()
    if isinstance(value, Container):
        return any(_mentions(member, needle) for member in (value.values() if isinstance(value, Object) else value))
    if isinstance(value, LargeText):
        seen = ""
        return any(needle in (seen := seen[-len(needle) :] + piece.casefold()) for piece in value.pieces())
    return value is not UNSET and value is not None and needle in text_of(value)


def _number(value: Any) -> Decimal | None:
    """Exact, so that integers above 2^53 stay apart."""
    if type(value) in (int, float) or (isinstance(value, str) and NUMBER.fullmatch(value)):
        return Decimal(str(value))
    return None
