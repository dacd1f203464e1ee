"""An array's items, or a text's lines, searched, filtered and paged."""

import operator
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Literal

from msgspec import UNSET, Struct

from app.core.errors import invalid, suggestion
from app.replies.lines import lines_of
from app.replies.paths import find_array, keys_among, pick, split_path
from app.replies.values import decoded, quoted_list, text_of
from ingest.common.excerpts import clip

MAX_PAGE_SIZE = 50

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
        if self.operator not in ORDERINGS:
            return self._equals(value) != (self.operator == "!=")
        # Amounts often arrive as strings, and must not be ordered as words.
        if self.number is not None and (number := _number(value)) is not None:
            return ORDERINGS[self.operator](number, self.number)
        return isinstance(value, str) and ORDERINGS[self.operator](value, self.text)

    def _equals(self, value: Any) -> bool:
        if type(value) in (int, float):
            return _number(value) == self.number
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
    needle = (search or "").casefold()
    with decoded(content) as root:
        if isinstance(root, str) and not json_path:
            lines = enumerate(lines_of(root), 1)
            items = every = [{"line": number, "text": text} for number, text in lines if needle in text.casefold()]
        else:
            every = find_array(root, json_path)
            items = [item for item in every if _mentions(item, needle)] if needle else every
        if condition:
            items = _meeting(_read_condition(condition), items, every)
    size = min(page_size, MAX_PAGE_SIZE)
    return FilterResult(page, size, len(items), -(-len(items) // size), items[(page - 1) * size : page * size])


def _read_condition(text: str) -> Condition:
    found = OPERATOR.search(text)
    if not found or not text[: found.start()].strip():
        raise invalid("`filter` is `field op value`, such as `price >= 10`. Operators: = != > < >= <= contains.")
    operand = text[found.end() :].strip()
    if len(operand) > 1 and operand[0] == operand[-1] and operand[0] in "'\"":
        operand = operand[1:-1]
    return Condition(text[: found.start()].strip(), found[0].strip(), operand, _number(operand))


def _meeting(condition: Condition, items: list[Any], every: list[Any]) -> list[Any]:
    names = split_path(condition.field)

    def field_of(item: Any) -> Any:
        return item[condition.field] if isinstance(item, dict) and condition.field in item else pick(item, names, UNSET)

    if every and all(field_of(item) is UNSET for item in every):
        known = keys_among(every)
        raise invalid(
            f"No item has `{clip(condition.field, 100)}`. The items' keys are: {quoted_list(known)}."
            + suggestion(condition.field, known)
        )
    return [item for item in items if condition.holds(field_of(item))]


def _mentions(value: Any, needle: str) -> bool:
    if isinstance(value, str):
        return needle in value.casefold()
    if isinstance(value, list | dict):
        return any(_mentions(member, needle) for member in (value.values() if isinstance(value, dict) else value))
    return value is not UNSET and value is not None and needle in text_of(value)


def _number(value: Any) -> Decimal | None:
    """Exact, so that integers above 2^53 stay apart."""
    if type(value) in (int, float) or (isinstance(value, str) and NUMBER.fullmatch(value)):
        return Decimal(str(value))
    return None
