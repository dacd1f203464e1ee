"""Forgiving access to a parsed document, in which any value may have the wrong type."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import msgspec

Path = tuple[str, ...]
"""The steps from a file's top to a value."""

_JSON_TYPES = {dict: "object", list: "array", str: "string", int: "integer", float: "number", bool: "boolean"}


def json_type(value: Any) -> str:
    return _JSON_TYPES.get(type(value), "null")


def json_size(value: Any) -> int:
    return len(msgspec.json.encode(value))


def mapping(value: Any) -> dict[str, Any]:
    return value if type(value) is dict else {}


def sequence(value: Any) -> list[Any]:
    return value if type(value) is list else []


def text(value: Any) -> str:
    """Numbers count, since YAML makes one of an unquoted `version: 1.0` or `name: 404`."""
    if type(value) is str:
        return value
    return str(value) if type(value) in (int, float) else ""


def texts(value: Any) -> list[str]:
    """A list's distinct texts. A text on its own counts as a list of one."""
    items = value if type(value) is list else [value]
    return list(dict.fromkeys(filter(None, map(str.strip, map(text, items)))))


def flag(value: Any) -> bool:
    return value is True or value == "true"


def entries(value: Any) -> list[tuple[str, Any]]:
    """An object's members, without `x-` extensions."""
    return [(key, item) for key, item in mapping(value).items() if not key.startswith("x-")]


def objects(value: Any) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Every object in a value, at any depth."""
    pending: list[tuple[Path, Any]] = [((), value)]
    while pending:
        path, node = pending.pop()
        if type(node) is dict:
            yield path, node
        children = node.items() if type(node) is dict else enumerate(sequence(node))
        pending += [((*path, str(key)), child) for key, child in children if type(child) in (dict, list)]


def pointer(path: Path) -> str:
    return "#" + "".join("/" + escape_step(step) for step in path)


def local_reference(path: Path) -> str:
    return quote(pointer(path), safe="#/~$")


def steps(fragment: str) -> Path:
    """The path of a JSON pointer, given without its `#`."""
    parts = fragment.removeprefix("/").split("/") if fragment else []
    return tuple(map(unescape_step, parts))


def escape_step(step: str) -> str:
    return step.replace("~", "~0").replace("/", "~1")


def unescape_step(step: str) -> str:
    return step.replace("~1", "/").replace("~0", "~")
