"""A reply's lines: those of its JSON indented by two, or a text's own.

Indentation can make deeply nested JSON hundreds of times larger, so lines are counted without printing them.
"""

from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Any

import msgspec

from app.core.errors import invalid
from app.replies.large import Container, LargeContainer, LargeText, Member, Run, Text, pieces
from app.replies.paths import Steps
from app.replies.values import members, start_of
from app.replies.writing import encode

MAX_INDENTATION_BYTES = 256 * 1024 * 1024
LONGEST_LINE = 10_000
FOLDED_LINE = 500

NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
DEPTH_CHANGE = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}


class CutLine(str):
    """A line of JSON with only the start of its string."""


def lines_from(root: Any, first: int) -> Iterator[str]:
    """The lines from the one of that number on. In JSON, a string that is longer than a piece is cut."""
    if isinstance(root, Text):
        return islice(text_lines(root), first - 1, None)
    count, depth = measure(root)
    if count * depth * 2 > MAX_INDENTATION_BYTES:
        raise invalid("The reply is too long and too deeply nested to be read by lines. Use `jsonPath` instead.")
    return _json_lines(root, first - 1, "", "", "")


def _json_lines(value: Any, skip: int, indent: str, label: str, comma: str) -> Iterator[str]:
    if isinstance(value, LargeText):
        yield from [CutLine(f"{indent}{label}{encode(start_of(value, FOLDED_LINE) + '…').decode()}{comma}")][skip:]
        return
    if not isinstance(value, LargeContainer):
        yield from _printed(value)[skip:]
        return
    if skip <= 0:
        yield indent + label + chr(value.view[0])
    skip -= 1
    for part, count in _counted_parts(value):
        after = "" if part is value.parts[-1] else ","
        if skip < count and isinstance(part, Member):
            name = "" if part.key is None else f"{encode(part.key).decode()}: "
            yield from _json_lines(part.value, max(skip, 0), indent + "  ", name, after)
        elif skip < count:
            lines = _printed(value.piece(part))[1:-1]
            lines[-1] += after
            yield from (indent + line for line in lines[max(skip, 0) :])
        skip -= count
    yield indent + chr(value.view[-1]) + comma


def _printed(value: Any) -> list[str]:
    return msgspec.json.format(encode(value), indent=2).decode().split("\n")


def measure(root: Any) -> tuple[int, int]:
    """How many lines the reply has, and how deeply it is nested."""
    return (sum(1 for _ in text_lines(root)), 0) if isinstance(root, Text) else _measure(root)


def _measure(value: Any) -> tuple[int, int]:
    if not isinstance(value, LargeContainer):
        return _measure_json(encode(value)) if isinstance(value, Container) else (1, 0)
    if value.measures is None:
        value.measures = []
        for part in value.parts:
            if isinstance(part, Member):
                count, depth = _measure(part.value)
                value.measures.append((count, depth + 1))
            else:
                count, depth = _measure_json(encode(value.piece(part)))
                value.measures.append((count - 2, depth))
    return 2 + sum(count for count, _ in value.measures), max(depth for _, depth in value.measures)


def _measure_json(compact: bytes) -> tuple[int, int]:
    # With every string emptied, each comma and bracket is structure.
    skeleton = b'"'.join(compact.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])
    filled = skeleton.count(b"[") + skeleton.count(b"{") - skeleton.count(b"[]") - skeleton.count(b"{}")
    depths = accumulate(map(DEPTH_CHANGE.__getitem__, skeleton.translate(None, NOT_BRACKETS)))
    return 1 + skeleton.count(b",") + 2 * filled, max(depths, default=0)


def _counted_parts(value: LargeContainer) -> Iterator[tuple[Run | Member, int]]:
    """Each part with the number of its lines."""
    _measure(value)
    return ((part, count) for part, (count, _) in zip(value.parts, value.measures or (), strict=True))


def _counted_members(value: Any, step: str | int | None, line: int) -> Iterator[tuple[str | int, Any, int]]:
    """The members of the piece that has the step, or else the line. Each comes with the number of lines before it."""
    piece, offset, before = value, 0, 1
    for part, count in _counted_parts(value) if isinstance(value, LargeContainer) else ():
        piece = value.piece(part)
        names = piece if isinstance(piece, dict) else range(offset, offset + len(piece))
        if line <= before + count if step is None else step in names:
            break
        offset, before = offset + len(piece), before + count
    for name, member in members(piece):
        yield name + offset if isinstance(name, int) else name, member, before
        before += _measure(member)[0]


def span_of(root: Any, steps: Steps) -> tuple[int, int]:
    """The first and last line of the value that the steps lead to."""
    first, value = 1, root
    for step in steps:
        found = _counted_members(value, step, 0)
        value, before = next((member, before) for name, member, before in found if name == step)
        first += before
    return first, first + _measure(value)[0] - 1


def steps_at(root: Any, line: int) -> Steps:
    """The way to the innermost value that a line belongs to."""
    steps: Steps = []
    value = root
    while isinstance(value, Container) and 1 < line < _measure(value)[0]:
        found = _counted_members(value, None, line)
        step, value, before = next(each for each in found if line <= each[2] + _measure(each[1])[0])
        steps.append(step)
        line -= before
    return steps


def text_lines(text: str | LargeText) -> Iterator[str]:
    """Minified HTML or XML is one line, which could never be read in parts. So a very long line is folded."""
    rest, is_folded, is_empty = "", False, True
    for piece in pieces(text):
        *whole, rest = (rest + piece).split("\n")
        for line in whole:
            line = line.removesuffix("\r")
            if is_folded or len(line) > LONGEST_LINE:
                yield from _folded(line)
            else:
                yield line
            is_folded = is_empty = False
        if len(rest) > LONGEST_LINE + 1:
            # What stays may end with the first half of a line break.
            done = (len(rest) - 2) // FOLDED_LINE * FOLDED_LINE
            yield from _folded(rest[:done])
            rest, is_folded = rest[done:], True
    if rest or is_empty:
        yield from _folded(rest) if is_folded or len(rest) > LONGEST_LINE else [rest]


def _folded(line: str) -> Iterator[str]:
    return (line[start : start + FOLDED_LINE] for start in range(0, len(line), FOLDED_LINE))
