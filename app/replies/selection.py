"""`~select`: a JMESPath expression applied to a reply, within a budget."""

from collections.abc import Iterator
from typing import Any

import jmespath
import msgspec
from jmespath.exceptions import JMESPathTypeError
from jmespath.functions import Functions
from jmespath.parser import ParsedResult
from jmespath.visitor import Options, TreeInterpreter

from app.core.errors import invalid, suggestion
from app.replies.values import decoded
from ingest.common.excerpts import clip
from ingest.common.values import json_size

Selection = ParsedResult
Syntax = Any

MAX_EXPRESSION_LENGTH = 4000
BASE_BUDGET = 4 * 1024 * 1024
BUDGET_PER_REPLY_BYTE = 8
STEP_COST = 2
# These make new data. Every other expression returns parts of what it was given.
BUILDERS = ("multi_select_list", "multi_select_dict")

SIGNATURES: dict[str, Any] = {name: entry["signature"] for name, entry in vars(Functions)["FUNCTION_TABLE"].items()}


def compile_selection(text: str) -> Selection:
    """Finds every mistake that does not depend on the reply, so that no call is sent in vain."""
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise invalid(f"The selection is over the limit of {MAX_EXPRESSION_LENGTH} characters. Shorten it.")
    try:
        selection = jmespath.compile(text)
        for node in _nodes(selection.parsed):
            _check(node)
    except RecursionError:
        raise invalid("The selection is nested too deeply. Simplify it.") from None
    except ValueError as error:
        reason = clip(str(error).partition("\n")[0].removesuffix(", for expression:").rstrip(":."), 200)
        raise invalid(f"The selection is not JMESPath ({reason}). An example: `items[].{{id: id}}`.") from None
    return selection


def select(content: bytes, expression: Selection) -> bytes:
    interpreter = MeteredInterpreter(Budget(BASE_BUDGET + BUDGET_PER_REPLY_BYTE * len(content)))
    with decoded(content) as root:
        try:
            return msgspec.json.encode(interpreter.visit(expression.parsed, root))
        except JMESPathTypeError as error:
            # Its own message would quote the whole value.
            wanted = " or ".join(error.expected_types)
            reason = f"{error.function_name}() takes {wanted}, not {error.actual_type}"
        except (ValueError, TypeError, ArithmeticError) as error:
            reason = clip(str(error), 200)
    raise invalid(f"The selection does not fit this reply: {reason}. Change it to suit the reply's shape.")


def _nodes(node: Syntax) -> Iterator[Syntax]:
    yield node
    for child in node["children"]:
        if isinstance(child, dict):
            yield from _nodes(child)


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


class Budget:
    """Counts bytes made and steps taken, so it bounds both memory and time."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._spent = 0

    def spend(self, cost: int) -> None:
        self._spent += cost
        if self._spent > self._limit:
            raise invalid(
                f"The selection multiplies the reply beyond its budget of {self._limit} bytes. "
                "Use one that only picks parts of the reply."
            )


class MeteredFunctions(Functions):
    def __init__(self, budget: Budget) -> None:
        self._budget = budget

    def call_function(self, function_name: str, resolved_args: Any) -> Any:
        sizes = [len(argument) if isinstance(argument, str | list | dict) else 0 for argument in resolved_args]
        if function_name != "length":
            # A join repeats its separator for every item, so it is paid for before it is made.
            self._budget.spend(sum(sizes) + (sizes[0] * sizes[1] if function_name == "join" else 0))
        result = super().call_function(function_name, resolved_args)
        if function_name == "to_string":
            self._budget.spend(len(result))
        return result


class MeteredInterpreter(TreeInterpreter):
    def __init__(self, budget: Budget) -> None:
        super().__init__(Options(custom_functions=MeteredFunctions(budget)))
        self._budget = budget

    def visit(self, node: Syntax, *args: Any, **kwargs: Any) -> Any:
        self._budget.spend(STEP_COST)
        result = super().visit(node, *args, **kwargs)
        if node["type"] == "literal":
            self._budget.spend(json_size(result))
        elif node["type"] in BUILDERS and result:
            # `[@, @]` shares its members and costs nothing until it is written out, so each is paid for at full size.
            for member in result.items() if isinstance(result, dict) else result:
                self._budget.spend(json_size(member))
        return result

    def visit_comparator(self, node: Syntax, value: Any) -> Any:
        try:
            return super().visit_comparator(node, value)
        except TypeError:
            # JMESPath makes the order of a string and a number null; the library lets Python's error through.
            return None
