"""A reply's lines: those of its JSON indented by two, or a text reply's own.

Indentation can make deeply nested JSON hundreds of times larger, so lines are counted without printing them.
"""

from itertools import accumulate, islice
from typing import Any

import msgspec

from app.core.errors import invalid
from app.replies.paths import Steps

MAX_INDENTATION_BYTES = 256 * 1024 * 1024
LONGEST_LINE = 10_000
FOLDED_LINE = 500

NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
DEPTH_CHANGE = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}


def lines_of(root: Any) -> list[str]:
    if isinstance(root, str):
        return _text_lines(root)
    count, depth = measure(root)
    if count * depth * 2 > MAX_INDENTATION_BYTES:
        raise invalid("The reply is too long and too deeply nested to be read by lines. Use `jsonPath` instead.")
    return msgspec.json.format(msgspec.json.encode(root), indent=2).decode().split("\n")


def measure(root: Any) -> tuple[int, int]:
    """How many lines the reply has, and how deeply it is nested."""
    if isinstance(root, str):
        return len(_text_lines(root)), 0
    skeleton = _skeleton(root)
    depths = accumulate(map(DEPTH_CHANGE.__getitem__, skeleton.translate(None, NOT_BRACKETS)))
    return _skeleton_lines(skeleton), max(depths, default=0)


def span_of(root: Any, steps: Steps) -> tuple[int, int]:
    """The first and last line of the value that the steps lead to."""
    first, value = 1, root
    for step in steps:
        before = value[:step] if isinstance(step, int) else list(islice(value.values(), list(value).index(step)))
        # The container's opening line, then what precedes the value inside it.
        first += _line_count(before) - 1 if before else 1
        value = value[step]
    return first, first + _line_count(value) - 1


def steps_at(root: Any, line: int) -> Steps:
    """The way to the innermost value that a line belongs to."""
    steps: Steps = []
    first, value = 1, root
    while isinstance(value, list | dict) and line > first:
        first += 1
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            after = first + _line_count(member)
            if line < after:
                steps.append(step)
                value = member
                break
            first = after
        else:
            break
    return steps


def _line_count(value: Any) -> int:
    return _skeleton_lines(_skeleton(value)) if isinstance(value, list | dict) else 1


def _skeleton(value: Any) -> bytes:
    """Compact JSON with every string emptied, so that each comma and bracket is structure."""
    unescaped = msgspec.json.encode(value).replace(b"\\\\", b"").replace(b'\\"', b"")
    return b'"'.join(unescaped.split(b'"')[::2])


def _skeleton_lines(skeleton: bytes) -> int:
    filled = skeleton.count(b"[") + skeleton.count(b"{") - skeleton.count(b"[]") - skeleton.count(b"{}")
    return 1 + skeleton.count(b",") + 2 * filled


def _text_lines(text: str) -> list[str]:
    lines = []
    for line in text.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        if len(line) <= LONGEST_LINE:
            lines.append(line)
        else:
            # Minified HTML or XML is one line, which could otherwise never be read in parts.
            lines += [line[start : start + FOLDED_LINE] for start in range(0, len(line), FOLDED_LINE)]
    return lines
