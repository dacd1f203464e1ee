"""One part of a reply, by path or by lines, with the way to its neighbours."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from app.core.errors import invalid
from app.replies.file_ref import FileRef
from app.replies.lines import lines_of, measure, span_of, steps_at
from app.replies.paths import Steps, find, write_path
from app.replies.values import decoded, type_name

RANGE = re.compile(r"\s*(\d{1,18})\s*-\s*(\d{1,18})\s*")


class Slice(Struct, rename="camel", omit_defaults=True, kw_only=True):
    lines: tuple[int, int]
    fragment: str | None = None
    """The text of the lines, when lines were asked for."""
    value: Any
    """Null unless `isComplete`."""
    json_path: str = ""
    context: str
    is_complete: bool
    next_line: int
    """0 at the end, as `prevLine` is at the start."""
    prev_line: int
    next_path: str = ""
    prev_path: str = ""


class SliceResult(Struct, rename="camel", omit_defaults=True):
    slice: Slice
    file_ref: FileRef | None = None


def slice_reply(
    content: bytes,
    json_path: str | None = None,
    line: int | None = None,
    line_range: str | None = None,
    around: int = 20,
) -> SliceResult:
    with decoded(content) as root:
        if json_path:
            return SliceResult(_by_path(root, json_path))
        if line is not None:
            return SliceResult(_by_lines(root, line, line - around, line + around))
        if line_range:
            first, last = _read_range(line_range)
            return SliceResult(_by_lines(root, first, first, last))
        if isinstance(root, str):
            return SliceResult(_by_lines(root, 1, 1, 1 + 2 * around))
        return SliceResult(_by_path(root, "0" if isinstance(root, list) and root else ""))


def _read_range(text: str) -> tuple[int, int]:
    bounds = RANGE.fullmatch(text)
    if not bounds or int(bounds[1]) > int(bounds[2]):
        raise invalid("`range` is a first and a last line, such as `10-40`.")
    return int(bounds[1]), int(bounds[2])


def _by_path(root: Any, json_path: str) -> Slice:
    steps, value = find(root, json_path)
    total = measure(root)[0]
    first, last = span_of(root, steps) if steps else (1, total)
    previous, following = _neighbours(root, steps)
    return Slice(
        lines=(first, last),
        value=value,
        json_path=write_path(steps),
        context=type_name(value),
        is_complete=True,
        next_line=last + 1 if last < total else 0,
        prev_line=first - 1,
        next_path=following,
        prev_path=previous,
    )


def _neighbours(root: Any, steps: Steps) -> tuple[str, str]:
    if not steps:
        return "", ""
    *above, step = steps
    parent = root
    for outer in above:
        parent = parent[outer]
    siblings: Any = list(parent) if isinstance(parent, dict) else range(len(parent))
    position = siblings.index(step)
    return (
        write_path([*above, siblings[position - 1]]) if position else "",
        write_path([*above, siblings[position + 1]]) if position + 1 < len(siblings) else "",
    )


def _by_lines(root: Any, focus: int, first: int, last: int) -> Slice:
    lines = lines_of(root)
    if not 1 <= focus <= len(lines):
        raise invalid(f"There is no line {focus}: the reply has lines 1 to {len(lines)}.")
    first, last = max(first, 1), min(last, len(lines))
    fragment = "\n".join(lines[first - 1 : last])
    is_complete, value = (False, None) if isinstance(root, str) else _whole_value(fragment)
    return Slice(
        lines=(first, last),
        fragment=fragment,
        value=value,
        json_path=write_path(steps_at(root, focus)),
        context=type_name(value) if is_complete else "text" if isinstance(root, str) else "fragment",
        is_complete=is_complete,
        next_line=last + 1 if last < len(lines) else 0,
        prev_line=first - 1,
    )


def _whole_value(fragment: str) -> tuple[bool, Any]:
    try:
        return True, msgspec.json.decode(fragment.removesuffix(","))
    except msgspec.DecodeError:
        return False, None
