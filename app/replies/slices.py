"""One part of a reply, by path or by lines, with the way to its neighbours."""

import re
from collections import deque
from collections.abc import Iterable
from itertools import islice, takewhile
from typing import Any

import msgspec
from msgspec import Struct

from app.core.errors import invalid
from app.replies.file_ref import FileRef
from app.replies.large import Array, Text
from app.replies.lines import CutLine, lines_from, measure, span_of, steps_at
from app.replies.paths import Steps, find, write_path
from app.replies.values import decoded, type_name
from app.replies.writing import result_of, size_of
from ingest.common.excerpts import clip
from ingest.common.values import json_size

RANGE = re.compile(r"\s*(\d{1,18})\s*-\s*(\d{1,18})\s*")
FRAGMENT_BYTES = 32 * 1024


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
    hint: str = ""


class SliceResult(Struct, rename="camel", omit_defaults=True):
    slice: Slice
    file_ref: FileRef | None = None


def slice_reply(
    content: bytes,
    json_path: str | None = None,
    line: int | None = None,
    line_range: str | None = None,
    around: int = 20,
    max_bytes: int = FRAGMENT_BYTES,
) -> SliceResult:
    """Lines stop before they take more than `max_bytes` as JSON, and a longer string is read by its own lines."""
    with decoded(content) as root:
        if not json_path and line is None and not line_range and not isinstance(root, Text):
            json_path = "0" if isinstance(root, Array) and root else "$"
        steps, value = find(root, json_path)
        if json_path and not _is_read_by_lines(value, line is not None or bool(line_range), max_bytes):
            return SliceResult(_by_path(root, steps, value))
        if line is not None:
            focus, first, last = line, line - around, line + around
        else:
            first, last = _read_range(line_range) if line_range else (1, 1 + 2 * around)
            focus = first
        part = _by_lines(value, focus, first, last, max_bytes)
        if steps:
            part.json_path = write_path(steps)
            part.hint = "These are the string's own lines. For others, give `range` with this `jsonPath`."
        return SliceResult(part)


def _is_read_by_lines(value: Any, asks_for_lines: bool, max_bytes: int) -> bool:
    if not isinstance(value, Text):
        return False
    return size_of(value) > max_bytes or (asks_for_lines and measure(value)[0] > 1)


def _read_range(text: str) -> tuple[int, int]:
    bounds = RANGE.fullmatch(text)
    if not bounds or int(bounds[1]) > int(bounds[2]):
        raise invalid("`range` is a first and a last line, such as `10-40`.")
    return int(bounds[1]), int(bounds[2])


def _by_path(root: Any, steps: Steps, value: Any) -> Slice:
    total = measure(root)[0]
    first, last = span_of(root, steps) if steps else (1, total)
    previous, following = _neighbours(root, steps)
    return Slice(
        lines=(first, last),
        value=result_of(value),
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
    if isinstance(step, int):
        nearest: tuple[Any, Any] = (step - 1 if step else None, step + 1 if step + 1 < len(parent) else None)
    else:
        keys = iter(parent)
        before = deque(takewhile(step.__ne__, keys), maxlen=1)
        nearest = (before[0] if before else None, next(keys, None))
    previous, following = ("" if sibling is None else write_path([*above, sibling]) for sibling in nearest)
    return previous, following


def _by_lines(root: Any, focus: int, first: int, last: int, max_bytes: int) -> Slice:
    total, is_text = measure(root)[0], isinstance(root, Text)
    if not 1 <= focus <= total:
        raise invalid(f"There is no line {focus}: the reply has lines 1 to {total}.")
    first, last = max(first, 1, focus - max_bytes), min(last, total)
    first, lines = _fitting_lines(islice(lines_from(root, first), last - first + 1), first, focus, max_bytes)
    last, fragment = first + len(lines) - 1, "\n".join(lines)
    is_cut = not is_text and (json_size(fragment) > max_bytes or any(isinstance(line, CutLine) for line in lines))
    is_complete, value = (False, None) if is_text or is_cut else _whole_value(fragment)
    return Slice(
        lines=(first, last),
        fragment=clip(fragment, max_bytes // 8) if json_size(fragment) > max_bytes and is_cut else fragment,
        value=value,
        json_path=write_path(steps_at(root, focus)),
        context=type_name(value) if is_complete else "text" if is_text else "fragment",
        is_complete=is_complete,
        next_line=last + 1 if last < total else 0,
        prev_line=first - 1,
        hint="A long string is cut at `…`. Its `jsonPath` reads all of it." if is_cut else "",
    )


def _fitting_lines(lines: Iterable[str], first: int, focus: int, room: int) -> tuple[int, list[str]]:
    """As many lines as fit, and the number of the first. The focus is always among them."""
    kept: deque[str] = deque()
    for number, line in enumerate(lines, first):
        # Each line's quotes pay for the break after it.
        room -= json_size(str(line))
        if room < 0 and number > focus:
            break
        kept.append(line)
        while room < 0 and len(kept) > 1:
            room += json_size(str(kept.popleft()))
            first += 1
    return first, list(kept)


def _whole_value(fragment: str) -> tuple[bool, Any]:
    try:
        return True, msgspec.json.decode(fragment.removesuffix(","))
    except msgspec.DecodeError:
        return False, None
