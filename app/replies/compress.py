"""A reply, or a part of it, made smaller in one of five ways."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any, Literal, assert_never

from msgspec import UNSET, Struct

from app.core.errors import invalid, suggestion
from app.replies.file_ref import FileRef
from app.replies.large import Array, Container, LargeDict, LargeList, LargeText, Object, between, pieces
from app.replies.paths import array_paths, find, find_array, keys_among, pick, split_path
from app.replies.values import decoded, quoted_list, start_of, type_name
from app.replies.writing import from_json, join, no_room, result_of, room_for

Mode = Literal["first_of_array", "sample_array", "truncate_strings", "keys_only", "select_keys"]

_FEW_KEYS = 16


class CompressResult(Struct, rename="camel", omit_defaults=True):
    body: Any = UNSET
    file_ref: FileRef | None = None
    hint: str = ""


def compress(
    content: bytes,
    mode: Mode,
    json_path: str | None = None,
    array_head: int = 3,
    array_tail: int = 2,
    string_length: int = 80,
    select_keys: list[str] | None = None,
) -> CompressResult:
    room = room_for(content)
    with decoded(content) as root:
        match mode:
            case "first_of_array":
                return CompressResult({"compressed": _first(find_array(root, json_path))})
            case "sample_array":
                sample = _sample(find_array(root, json_path), array_head, array_tail, room)
                return CompressResult({"compressed": sample})
            case "truncate_strings":
                return CompressResult(_truncated(find(root, json_path)[1], string_length, room))
            case "keys_only":
                return CompressResult(_types(find(root, json_path)[1], room))
            case "select_keys":
                return _selected(root, json_path, select_keys or [], room)
            case _:
                assert_never(mode)


def _first(items: list[Any] | LargeList) -> dict[str, Any]:
    summary = {"type": "array", "length": min(len(items), 1), "original": len(items)}
    return summary | {"item": result_of(items[0])} if items else summary


def _sample(items: list[Any] | LargeList, head: int, tail: int, room: int) -> dict[str, Any]:
    total = len(items)
    ends = chain(between(items, 0, head), between(items, max(head, total - tail), total))
    length = min(head + tail, total)
    summary = {"type": "array", "length": length, "original": total, "skipped": total - length}
    return summary | {"sample": from_json(join(ends, b"[]", room))}


def _changed(container: Any, change: Callable[[Any], Any], room: int) -> Any:
    """The container with each member changed."""
    if isinstance(container, dict):
        return {key: change(member) for key, member in container.items()}
    if isinstance(container, list):
        return list(map(change, container))
    changed = (_changed(piece, change, room) for piece in container.pieces())
    return from_json(join(changed, b"{}" if isinstance(container, LargeDict) else b"[]", room))


def _truncated(value: Any, length: int, room: int) -> Any:
    def shortened(value: Any) -> Any:
        if isinstance(value, str):
            return value[:length] + "..." if len(value) > length else value
        if isinstance(value, LargeText):
            if 16 * length > room and len(value) > length:
                raise no_room(room)
            return shortened(start_of(value, length + 1)) if 16 * length <= room else result_of(value)
        return _changed(value, shortened, room) if isinstance(value, Container) else value

    return shortened(value)


def _types(value: Any, room: int, *, outermost: bool = True) -> Any:
    if isinstance(value, Object):
        return _changed(value, lambda member: _types(member, room, outermost=False), room)
    if isinstance(value, Array) and outermost:
        # "array" alone would not answer a question about keys.
        return [_types(item, room, outermost=False) for item in islice(value, 1)]
    return type_name(value)


def _selected(root: Any, json_path: str | None, keys: list[str], room: int) -> CompressResult:
    value = find(root, json_path)[1]
    items = value if isinstance(value, Array) else [value]
    wanted = {key: split_path(key) for key in keys}
    found: set[str] = set()

    def kept() -> Iterator[list[Any]]:
        for piece in pieces(items):
            # Keys may overlap, as `a` and `a.b` do, so with many keys each item is written by itself.
            step = max(len(piece) if len(wanted) <= _FEW_KEYS else 1, 1)
            for start in range(0, len(piece), step):
                some = [
                    _only(item, wanted) if isinstance(item, Object) else item for item in piece[start : start + step]
                ]
                found.update(*(item for item in some if type(item) is dict))
                yield some

    written = join(kept(), b"[]", room)
    absent = [key for key in wanted if key not in found]
    known = keys_among(items)
    if not keys or (items and not found):
        nearest = suggestion(keys[0], known) if keys else ""
        arrays = array_paths(root)
        elsewhere = f" For an array's items, set `jsonPath` to one of: {quoted_list(arrays)}." if arrays else ""
        raise invalid(f"`selectKeys` must name some of the keys here: {quoted_list(known)}.{nearest}{elsewhere}")
    hint = f"No item has {quoted_list(absent)}. The keys are: {quoted_list(known)}." if absent and items else ""
    if not isinstance(value, Array):
        del written[-1], written[0]
    return CompressResult(from_json(written), hint=hint)


def _only(item: Any, wanted: dict[str, list[str]]) -> dict[str, Any]:
    members = ((key, item[key] if key in item else pick(item, names, UNSET)) for key, names in wanted.items() if names)
    return {key: member for key, member in members if member is not UNSET}
