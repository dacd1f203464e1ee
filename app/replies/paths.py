"""Dotted paths into a reply: `data.0.name`, with `-` for an array's last item and `\\.` for a dot in a key."""

import re
from collections import deque
from itertools import islice
from typing import Any

from app.core.errors import invalid, suggestion
from app.replies.values import quoted_list, type_name
from ingest.common.excerpts import clip

Steps = list[str | int]

# Models also write `$.data[0].name`, which can only mean the same.
ROOT = re.compile(r"^\$(?:\.|(?=\[)|$)")
STEP = re.compile(r"\[(-?\d*)\]\.?|((?:\\.|[^.\[]|\[(?!-?\d*\]))*)(?:\.|(?=\[)|\Z)", re.DOTALL)
ESCAPED = re.compile(r"\\(.)", re.DOTALL)
NEEDS_ESCAPE = re.compile(r"[.\[\\]|^\$$")
INDEX = re.compile(r"-?\d{1,18}")
ARRAY_SEARCH_LIMIT = 5000


def split_path(path: str) -> list[str]:
    steps = STEP.finditer(ROOT.sub("", path))
    return [ESCAPED.sub(r"\1", step[2]) if step[1] is None else step[1] for step in steps if step[0]]


def write_path(steps: Steps) -> str:
    return ".".join(NEEDS_ESCAPE.sub(r"\\\g<0>", str(step)) for step in steps)


def find(root: Any, path: str | None) -> tuple[Steps, Any]:
    """The value at the path, and the keys and indexes that lead to it."""
    steps: Steps = []
    value = root
    for name in split_path(path or ""):
        step = _step_into(value, name)
        if step is None:
            raise invalid(f"Nothing is at `{clip(path or '', 200)}`. {_offer(steps, value, name)}")
        steps.append(step)
        value = value[step]
    return steps, value


def find_array(root: Any, path: str | None) -> list[Any]:
    steps, value = find(root, path)
    if isinstance(value, list):
        return value
    paths = [write_path(where) or "$" for where, _ in arrays_in(root)]
    advice = f"Set `jsonPath` to one of: {quoted_list(paths)}." if paths else "None was found: use response_slice."
    raise invalid(f"An array is needed, but {_subject(steps)} has the type {type_name(value)}. {advice}")


def pick(value: Any, names: list[str], missing: Any) -> Any:
    """Like `find`, for items of which only some have the member."""
    for name in names:
        step = _step_into(value, name)
        if step is None:
            return missing
        value = value[step]
    return value


def keys_among(items: list[Any]) -> list[str]:
    return list({key: None for item in items[:100] if isinstance(item, dict) for key in item})[:1000]


def arrays_in(root: Any) -> list[tuple[Steps, list[Any]]]:
    """The arrays nearest the top, longest first. An array's first item stands for the rest."""
    found = []
    queue: deque[tuple[Steps, Any]] = deque([([], root)])
    room = ARRAY_SEARCH_LIMIT
    while queue:
        steps, value = queue.popleft()
        if isinstance(value, list):
            found.append((steps, value))
        members = value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
        for step, member in islice((pair for pair in members if isinstance(pair[1], list | dict)), room):
            queue.append(([*steps, step], member))
            room -= 1
    return sorted(found, key=lambda array: -len(array[1]))


def _step_into(value: Any, name: str) -> str | int | None:
    if isinstance(value, dict):
        return name if name in value else None
    if isinstance(value, list) and (name == "-" or INDEX.fullmatch(name)):
        index = -1 if name == "-" else int(name)
        return index % len(value) if -len(value) <= index < len(value) else None
    return None


def _offer(steps: Steps, value: Any, name: str) -> str:
    if isinstance(value, dict):
        return f"{_subject(steps)} has the keys: {quoted_list(value)}.{suggestion(name, islice(value, 1000))}"
    if isinstance(value, list):
        indexes = f": use an index from 0 to {len(value) - 1}, or `-` for the last" if value else ""
        return f"{_subject(steps)} is an array of {len(value)} items{indexes}."
    return f"{_subject(steps)} has the type {type_name(value)}, with nothing inside."


def _subject(steps: Steps) -> str:
    return f"`{clip(write_path(steps), 200)}`" if steps else "`$`"
