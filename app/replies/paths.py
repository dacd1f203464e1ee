"""Dotted paths into a reply: `data.0.name`, with `-` for an array's last item and `\\.` for a dot in a key."""

import re
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct

from app.core.errors import invalid, suggestion
from app.replies.large import Array, Container, Large, LargeList, Object, decode
from app.replies.values import item_type, members, quoted_list, type_name
from ingest.common.excerpts import clip

Steps = list[str | int]

# Models also write `$.data[0].name`, which can only mean the same.
ROOT = re.compile(r"^\$(?:\.|(?=\[)|$)")
STEP = re.compile(r"\[(-?\d*)\]\.?|((?:\\.|[^.\[]|\[(?!-?\d*\]))*)(?:\.|(?=\[)|\Z)", re.DOTALL)
ESCAPED = re.compile(r"\\(.)", re.DOTALL)
NEEDS_ESCAPE = re.compile(r"[.\[\\]|^\$$")
INDEX = re.compile(r"-?\d{1,18}")
ARRAY_SEARCH_LIMIT = 5000
KEYS_LIMIT = 1000


class FoundArray(Struct):
    steps: Steps
    length: int
    item_type: str | None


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


def find_array(root: Any, path: str | None) -> list[Any] | LargeList:
    steps, value = find(root, path)
    if isinstance(value, Array):
        return value
    paths = array_paths(root)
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


def keys_among(items: Iterable[Any]) -> list[str]:
    keys: dict[str, None] = {}
    for item in islice(items, 100):
        if isinstance(item, Object) and len(keys) < KEYS_LIMIT:
            keys |= dict.fromkeys(islice(item, KEYS_LIMIT))
    return list(keys)[:KEYS_LIMIT]


def array_paths(root: Any) -> list[str]:
    return [write_path(array.steps) or "$" for array in arrays_in(root)]


def arrays_in(root: Any) -> list[FoundArray]:
    """The arrays nearest the top, longest first. An array's first item stands for the rest."""
    found = []
    queue: deque[tuple[Steps, Any]] = deque([([], root)])
    room = ARRAY_SEARCH_LIMIT
    while queue:
        steps, value = queue.popleft()
        value = decode(value) if isinstance(value, bytes) else value
        if isinstance(value, Array):
            found.append(FoundArray(steps, len(value), item_type(value)))
        inner = islice(members(value), 1 if isinstance(value, Array) else None)
        for step, member in islice((pair for pair in inner if isinstance(pair[1], Container)), room):
            # Waiting decoded, the members of a large reply could come to all of it.
            is_packed = isinstance(root, Large) and not isinstance(member, Large)
            queue.append(([*steps, step], msgspec.json.encode(member) if is_packed else member))
            room -= 1
    return sorted(found, key=lambda array: -array.length)


def _step_into(value: Any, name: str) -> str | int | None:
    if isinstance(value, Object):
        return name if name in value else None
    if isinstance(value, Array) and (name == "-" or INDEX.fullmatch(name)):
        index = -1 if name == "-" else int(name)
        return index % len(value) if -len(value) <= index < len(value) else None
    return None


def _offer(steps: Steps, value: Any, name: str) -> str:
    if isinstance(value, Object):
        keys = keys_among([value])
        which = "the keys" if len(keys) < KEYS_LIMIT else f"{len(value)} keys. The first {KEYS_LIMIT} are"
        return f"{_subject(steps)} has {which}: {quoted_list(keys)}.{suggestion(name, keys)}"
    if isinstance(value, Array):
        indexes = f": use an index from 0 to {len(value) - 1}, or `-` for the last" if value else ""
        return f"{_subject(steps)} is an array of {len(value)} items{indexes}."
    return f"{_subject(steps)} has the type {type_name(value)}, with nothing inside."


def _subject(steps: Steps) -> str:
    return f"`{clip(write_path(steps), 200)}`" if steps else "`$`"
