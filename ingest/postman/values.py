"""Postman's loose ways to write a value, and the schemas that its examples suggest."""

import re
from collections.abc import MutableMapping
from typing import Any

from ingest.common.values import json_type, mapping, sequence, text
from ingest.load.parse import parse_json
from ingest.model import Schema

Variables = MutableMapping[str, str]

VARIABLE = re.compile(r"\{\{\s*+([^{}\s]++(?:\s++[^{}\s]++)*+)\s*+\}\}")
_SECRET_NAME = re.compile(r"secret|passw|token|api.?key|authoriz|credential|cookie|signature", re.IGNORECASE)
_STRING_COMMENT_OR_VARIABLE = re.compile(r'"(?:[^"\\]|\\.)*+"?|//[^\n]*|/\*.*?(?:\*/|\Z)|\{\{[^{}"]+\}\}', re.DOTALL)
_NUMBER_OR_BOOLEAN = re.compile(r"-?\d+(\.\d+)?|true|false|<(integer|long|number|double|float|boolean)>")
_MAX_SUBSTITUTED = 10_000
_MAX_DEPTH = 12


def prose(value: Any) -> str:
    """A description, which is text or `{"content": text}`."""
    return text(value) or text(mapping(value).get("content"))


def pairs(value: Any) -> list[dict[str, Any]]:
    """Entries with a `key`. Collection 2.0 also writes them as one object, and headers as lines."""
    if type(value) is str:
        value = {name.strip(): rest.strip() for name, _, rest in (line.partition(":") for line in value.splitlines())}
    entries = [{"key": key, "value": item} for key, item in mapping(value).items()] + sequence(value)
    keyed = (entry | {"key": text(entry.get("key")) or text(entry.get("id"))} for entry in map(mapping, entries))
    return [entry for entry in keyed if entry["key"]]


def variables_of(owner: dict[str, Any]) -> Variables:
    """Those with a value. Secrets are left out, so that they never show in an example."""
    return {
        entry["key"]: text(entry["value"])
        for entry in pairs(owner.get("variable"))
        if text(entry.get("value")) and not entry.get("disabled") and entry.get("type") != "secret"
        if not _SECRET_NAME.search(entry["key"]) or "://" in text(entry["value"])
    }


def substitute(value: str, variables: Variables) -> str:
    """Variables may hold variables. Unknown ones stay."""
    for _ in range(4):
        if sum(len(variables.get(name, "")) for name in VARIABLE.findall(value)) > _MAX_SUBSTITUTED:
            break
        value = VARIABLE.sub(lambda found: variables.get(found[1], found[0]), value)
    return value


def field_schema(name: str, value: Any, variables: Variables) -> Schema:
    """A value in a URL, header or form is sent as text, so a caller may give any plain value that spells it."""
    example = substitute(text(value), variables)
    is_unknown = not example or bool(VARIABLE.search(example))
    is_loose = is_unknown or _NUMBER_OR_BOOLEAN.fullmatch(example)
    schema: Schema = {"type": ["string", "number", "boolean"] if is_loose else "string"}
    return schema | {"examples": [example]} if example and is_usable(name, example) else schema


def is_usable(name: str, value: str) -> bool:
    """Whether a value may be shown and sent: it is no secret, and does not stand in for another."""
    return not (VARIABLE.search(value) or _SECRET_NAME.search(name) or re.fullmatch(r"<[\w -]+>", value))


def json_examples(raw: str, variables: Variables) -> list[Any]:
    """The value of a JSON body, if it has one. Postman allows comments, and variables outside strings."""

    def plain(found: re.Match[str]) -> str:
        if found[0][0] == "{":
            value = substitute(found[0], variables)
            return value if re.fullmatch(r"-?[1-9]\d*|true|false", value) else "null"
        return found[0] if found[0][0] == '"' else " "

    try:
        return [_filled(parse_json(_STRING_COMMENT_OR_VARIABLE.sub(plain, raw)), "", variables, 0)]
    except (ValueError, RecursionError):
        return []


def infer(value: Any) -> Schema:
    """Types only. One example cannot tell what is required, or that a number must be whole."""
    if type(value) is dict:
        return {"type": "object", "properties": {name: infer(item) for name, item in value.items()}}
    if type(value) is list:
        return {"type": "array", "items": _infer_items(value)}
    if value is None or (type(value) is str and re.fullmatch(r"<(?!string)\w+>", value)):
        return {}
    return {"type": "number" if type(value) is int else json_type(value)}


def _infer_items(items: list[Any]) -> Schema:
    schemas = [infer(item) for item in items]
    if len({schema.get("type") for schema in schemas}) != 1:
        return {}
    if type(items[0]) is not dict:
        return schemas[0] if all(schema == schemas[0] for schema in schemas) else {"type": schemas[0]["type"]}
    by_name: dict[str, list[Any]] = {}
    for item in items:
        for name, member in item.items():
            by_name.setdefault(name, []).append(member)
    return {"type": "object", "properties": {name: _infer_items(members) for name, members in by_name.items()}}


def _filled(value: Any, name: str, variables: Variables, depth: int) -> Any:
    if depth > _MAX_DEPTH:
        return None
    if type(value) is dict:
        return {key: _filled(item, key, variables, depth + 1) for key, item in value.items()}
    if type(value) is list:
        return [_filled(item, name, variables, depth + 1) for item in value]
    if type(value) is not str:
        return value
    return "<string>" if _SECRET_NAME.search(name) else substitute(value, variables)
