"""`~select`: a JMESPath expression applied to a reply, within a budget."""

from collections.abc import Iterator
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathTypeError
from jmespath.functions import Functions
from jmespath.parser import ParsedResult
from msgspec import Struct

from app.core.errors import BridgeError, invalid, suggestion
from app.replies.interpreter import Budget, Interpreter, Syntax
from app.replies.large import Array, Container
from app.replies.paths import keys_among
from app.replies.values import decoded, fitting, members, quoted_list, type_name
from app.replies.writing import encode, no_room, room_for, size_of
from ingest.common.excerpts import clip

Selection = ParsedResult

MAX_EXPRESSION_LENGTH = 4000
MAX_DEPTH = 310
"""The interpreter takes three of Python's 1,000 frames for each level."""
BASE_BUDGET = 4 * 1024 * 1024
BUDGET_PER_REPLY_BYTE = 8
QUICK_BUDGET = 40_000
QUICK_BYTES = 128 * 1024
KEYS_BYTES = 600
"""They also go into a header, and proxies allow a reply's headers only 4 KB."""

SIGNATURES: dict[str, Any] = {name: entry["signature"] for name, entry in vars(Functions)["FUNCTION_TABLE"].items()}


class Selected(Struct):
    json: bytes
    matched: bool = True
    """False if the result holds nothing but nulls because the selection names what the reply does not have."""
    reply_type: str = ""
    keys: list[str] = []
    """If nothing matched: the reply's first keys, or for an array those of its items."""

    @property
    def explanation(self) -> str:
        """Why nothing matched, and what would."""
        keys = quoted_list(self.keys)
        if self.reply_type == "array":
            shape = f"an array, and its items have the keys {keys}" if self.keys else "an array"
            return f"The selection matched nothing. It applies to the body itself, which is {shape}. Start with `[]`."
        shape = f"has the keys {keys}" if self.keys else f"has the type {self.reply_type}, and no keys"
        return f"The selection matched nothing. It applies to the body itself, which {shape}."


def compile_selection(text: str) -> Selection:
    """Finds every mistake that does not depend on the reply, so that no call is sent in vain."""
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise invalid(f"The selection is over the limit of {MAX_EXPRESSION_LENGTH} characters. Shorten it.")
    try:
        selection = jmespath.compile(text)
        for node in _nodes({"type": "root", "children": [selection.parsed]}):
            _check(node)
            _check_references(node)
    except RecursionError:
        raise invalid("The selection is nested too deeply. Simplify it.") from None
    except ValueError as error:
        reason = clip(str(error).partition("\n")[0].removesuffix(", for expression:").rstrip(":."), 200)
        raise invalid(f"The selection is not JMESPath ({reason}). An example: `items[].{{id: id}}`.") from None
    return selection


def select(content: bytes, expression: Selection) -> bytes:
    return apply_selection(content, expression).json


def apply_selection(content: bytes, expression: Selection) -> Selected:
    return _apply(content, expression, BASE_BUDGET + BUDGET_PER_REPLY_BYTE * len(content))


def apply_written(content: bytes, text: str) -> Selected:
    """Like `apply_selection`, for a child process: a long expression's tree is too deep to pickle."""
    return apply_selection(content, compile_selection(text))


def apply_if_quick(content: bytes, expression: Selection) -> Selected | None:
    """Like `apply_selection`, but gives up with None rather than take more than some tens of milliseconds."""
    try:
        return _apply(content, expression, QUICK_BUDGET) if len(content) <= QUICK_BYTES else None
    except BridgeError as error:
        if error.body.reason == "selection_too_costly":
            return None
        raise


def _apply(content: bytes, expression: Selection, work: int) -> Selected:
    room = room_for(content)
    interpreter = Interpreter(Budget(work, room))
    with decoded(content) as root:
        try:
            result = interpreter.visit(expression.parsed, root)
            if size_of(result) > room:
                raise no_room(room)
            if not (interpreter.has_missed and _is_hollow(result)):
                return Selected(encode(result))
            keys = fitting(keys_among(root if isinstance(root, Array) else [root]), KEYS_BYTES)
            return Selected(encode(result), False, type_name(root), keys)
        except JMESPathTypeError as error:
            # Its own message would quote the whole value.
            wanted = " or ".join(error.expected_types)
            reason = f"{error.function_name}() takes {wanted}, not {error.actual_type}"
        except (ValueError, TypeError, ArithmeticError) as error:
            reason = clip(str(error), 200)
    raise invalid(f"The selection does not fit this reply: {reason}. Change it to suit the reply's shape.")


def _is_hollow(value: Any) -> bool:
    return value is None or (isinstance(value, Container) and all(_is_hollow(each) for _, each in members(value)))


def _nodes(root: Syntax) -> Iterator[Syntax]:
    waiting = [(root, 0)]
    while waiting:
        node, depth = waiting.pop()
        if depth > MAX_DEPTH:
            raise RecursionError
        yield node
        waiting += [(child, depth + 1) for child in reversed(node["children"]) if isinstance(child, dict)]


def _check(node: Syntax) -> None:
    if node["type"] == "slice" and node["children"][2] == 0:
        raise invalid("A slice in the selection has a step of 0. Leave the step out.")
    if node["type"] != "function_expression":
        return
    name, given = node["value"], len(node["children"])
    if name not in SIGNATURES:
        raise invalid(f"JMESPath has no function `{name}`.{suggestion(name, SIGNATURES)}")
    signature = SIGNATURES[name]
    if given < len(signature) or (given > len(signature) and not signature[-1].get("variadic")):
        raise invalid(f"In the selection, {name}() has {given} arguments but takes {len(signature)}.")


def _check_references(node: Syntax) -> None:
    """`&a` is not a value, but the library lets it reach a result."""
    signature = SIGNATURES[node["value"]] if node["type"] == "function_expression" else ()
    places = [place for place, argument in enumerate(signature) if "expref" in argument["types"]]
    for place, child in enumerate(node["children"]):
        if isinstance(child, dict) and child["type"] == "expref" and place not in places:
            raise invalid("In a selection, `&` belongs only in map, sort_by, max_by and min_by: `sort_by(items, &id)`.")
