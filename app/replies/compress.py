"""A reply, or a part of it, made smaller in one of five ways."""

from typing import Any, Literal, assert_never

from msgspec import UNSET, Struct

from app.core.errors import invalid, suggestion
from app.replies.file_ref import FileRef
from app.replies.paths import arrays_in, find, find_array, keys_among, pick, split_path, write_path
from app.replies.values import decoded, quoted_list, type_name

Mode = Literal["first_of_array", "sample_array", "truncate_strings", "keys_only", "select_keys"]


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
    with decoded(content) as root:
        match mode:
            case "first_of_array":
                return CompressResult({"compressed": _first(find_array(root, json_path))})
            case "sample_array":
                return CompressResult({"compressed": _sample(find_array(root, json_path), array_head, array_tail)})
            case "truncate_strings":
                return CompressResult(_truncated(find(root, json_path)[1], string_length))
            case "keys_only":
                return CompressResult(_types(find(root, json_path)[1]))
            case "select_keys":
                return _selected(root, json_path, select_keys or [])
            case _:
                assert_never(mode)


def _first(items: list[Any]) -> dict[str, Any]:
    summary = {"type": "array", "length": min(len(items), 1), "original": len(items)}
    return summary | {"item": items[0]} if items else summary


def _sample(items: list[Any], head: int, tail: int) -> dict[str, Any]:
    sample = items[:head] + items[max(head, len(items) - tail) :]
    skipped = len(items) - len(sample)
    return {"type": "array", "length": len(sample), "original": len(items), "skipped": skipped, "sample": sample}


def _truncated(value: Any, length: int) -> Any:
    if isinstance(value, dict):
        return {key: _truncated(member, length) for key, member in value.items()}
    if isinstance(value, list):
        return [_truncated(item, length) for item in value]
    return value[:length] + "..." if isinstance(value, str) and len(value) > length else value


def _types(value: Any, *, outermost: bool = True) -> Any:
    if isinstance(value, dict):
        return {key: _types(member, outermost=False) for key, member in value.items()}
    if isinstance(value, list) and outermost:
        # "array" alone would not answer a question about keys.
        return [_types(item, outermost=False) for item in value[:1]]
    return type_name(value)


def _selected(root: Any, json_path: str | None, keys: list[str]) -> CompressResult:
    value = find(root, json_path)[1]
    items = value if isinstance(value, list) else [value]
    wanted = {key: split_path(key) for key in keys}
    kept = [_only(item, wanted) if isinstance(item, dict) else item for item in items]
    found = {key for item in kept if isinstance(item, dict) for key in item}
    absent = [key for key in wanted if key not in found]
    known = keys_among(items)
    if not keys or (items and not found):
        nearest = suggestion(keys[0], known) if keys else ""
        arrays = [write_path(steps) or "$" for steps, _ in arrays_in(root)]
        elsewhere = f" For an array's items, set `jsonPath` to one of: {quoted_list(arrays)}." if arrays else ""
        raise invalid(f"`selectKeys` must name some of the keys here: {quoted_list(known)}.{nearest}{elsewhere}")
    hint = f"No item has {quoted_list(absent)}. The keys are: {quoted_list(known)}." if absent and items else ""
    return CompressResult(kept if isinstance(value, list) else kept[0], hint=hint)


def _only(item: dict[str, Any], wanted: dict[str, list[str]]) -> dict[str, Any]:
    members = ((key, item[key] if key in item else pick(item, names, UNSET)) for key, names in wanted.items() if names)
    return {key: member for key, member in members if member is not UNSET}
