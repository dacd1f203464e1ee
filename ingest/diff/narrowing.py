"""Finds what a new schema refuses that an old one accepted."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ingest.common.excerpts import shorten
from ingest.common.values import json_type
from ingest.model import REF_PREFIX, Schema, Schemas
from ingest.schemas.walk import LOWER_BOUNDS, UPPER_BOUNDS, types_of

Loss = tuple[str, str]
"""Where in the value (`.items[].price`), and what is different there."""

_MAX_LOSSES = 20
_MAX_DEPTH = 48
_MAX_ALTERNATIVES = 200
_OTHER_RULES = ("pattern", "uniqueItems", "not", "dependentRequired", "propertyNames", "contains", "if", "then", "else")
_ANYTHING: Schema = {}


class Narrowing:
    """For one operation. A pair of schemas that is met again inside itself adds nothing new, which ends cycles."""

    def __init__(self, old: Schemas, new: Schemas, unchanged: set[str]) -> None:
        """`unchanged` has the references whose targets are the same in both, with all that they reach."""
        self._old = old
        self._new = new
        self._unchanged = unchanged
        self._known: dict[tuple[int, int], tuple[list[Loss], Schema, Schema]] = {}

    def losses(self, old: Schema, new: Schema, depth: int = 0) -> list[Loss]:
        if depth > _MAX_DEPTH or (old.get("$ref") in self._unchanged and len(old) == 1 and old == new):
            return []
        key = id(old), id(new)
        if key not in self._known:
            # The schemas are kept beside the result so that their ids stay theirs.
            self._known[key] = [], old, new
            self._known[key] = list(islice(self._compare(old, new, depth), _MAX_LOSSES)), old, new
        return self._known[key][0]

    def _compare(self, old: Schema, new: Schema, depth: int) -> Iterator[Loss]:
        candidates = list(islice(_alternatives(new, self._new), _MAX_ALTERNATIVES))
        for before in islice(_alternatives(old, self._old), _MAX_ALTERNATIVES):
            if before.get("enum") == []:
                continue
            fitting = [after for after in candidates if not _lost_types(before, after)] or candidates[:1]
            attempts = []
            for after in fitting:
                attempts.append(list(islice(self._compare_plain(before, after, depth), _MAX_LOSSES)))
                if not attempts[-1]:
                    break
            yield from min(attempts, key=len)

    def _compare_plain(self, old: Schema, new: Schema, depth: int) -> Iterator[Loss]:
        if lost := _lost_types(old, new):
            yield "", f"no longer takes {lost}"
            return
        yield from (("", message) for message in _tighter_rules(old, new))
        kinds = types_of(old) or ["object", "array"]
        if "object" in kinds:
            yield from self._compare_properties(old, new, depth)
        if "array" in kinds:
            before, after = old.get("items", _ANYTHING), new.get("items", _ANYTHING)
            yield from self._inside("[]", before, after, depth)
            for index, item in enumerate(new.get("prefixItems", ())):
                yield from self._inside(f"[{index}]", [*old.get("prefixItems", ())[index:], before][0], item, depth)

    def _compare_properties(self, old: Schema, new: Schema, depth: int) -> Iterator[Loss]:
        before, after = _writable(old, self._old), _writable(new, self._new)
        for name in _required(new, after):
            if name not in _required(old, before):
                yield f".{name}", "is now required"
        for name, schema in before.items():
            if name in after:
                yield from self._inside(f".{name}", schema, after[name], depth)
            elif after or new.get("additionalProperties") is False or name in new.get("properties", ()):
                yield f".{name}", "was removed"
        others = [schema.get("additionalProperties", True) for schema in (old, new)]
        if others[0] is not False and others[1] is False:
            yield "", "no longer takes properties that it does not name"
        elif others[0] is not False and others[1] is not True:
            yield from self._inside(".*", _ANYTHING if others[0] is True else others[0], others[1], depth)

    def _inside(self, step: str, old: Schema, new: Schema, depth: int) -> list[Loss]:
        return [(step + where, message) for where, message in self.losses(old, new, depth + 1)]


def _merged(schema: Schema, schemas: Schemas) -> Schema:
    """One schema that says what this one, its reference and its `allOf` say together."""
    merged: Schema = {}
    pending, seen = [schema], set()
    while pending:
        part = pending.pop()
        for key, value in part.items():
            if key == "allOf":
                pending += value
            elif key == "$ref":
                pending += [] if value in seen else [schemas[value.removeprefix(REF_PREFIX)]]
                seen.add(value)
            else:
                key, value = ("enum", [value]) if key == "const" else (key, value)
                merged[key] = _both(key, merged[key], value) if key in merged else value
    return merged


def _both(key: str, first: Any, second: Any) -> Any:
    if key == "properties":
        return first | {
            name: {"allOf": [first[name], item]} if name in first else item for name, item in second.items()
        }
    if key == "required":
        return [*first, *(name for name in second if name not in first)]
    if key == "enum":
        return [value for value in first if value in second]
    if key in LOWER_BOUNDS or key in UPPER_BOUNDS:
        return max(first, second) if key in LOWER_BOUNDS else min(first, second)
    return first


def _alternatives(schema: Schema, schemas: Schemas, depth: int = 0) -> Iterator[Schema]:
    """Schemas without `anyOf`, `oneOf` or a choice of types, which between them accept what this one does."""
    merged = _merged(schema, schemas)
    keyword = next((keyword for keyword in ("anyOf", "oneOf") if keyword in merged), None)
    if keyword and depth < _MAX_DEPTH:
        for member in merged.pop(keyword):
            yield from _alternatives({"allOf": [merged, member]}, schemas, depth + 1)
    elif "enum" in merged:
        by_type: dict[str, list[Any]] = {}
        for value in merged["enum"]:
            by_type.setdefault(json_type(value), []).append(value)
        yield from [merged | {"type": kind, "enum": values} for kind, values in by_type.items()] or [merged]
    else:
        yield from [merged | {"type": kind} for kind in types_of(merged)] or [merged]


def _lost_types(old: Schema, new: Schema) -> str | None:
    before, after = old.get("type"), new.get("type")
    if after is None or before == after or (before, after) == ("integer", "number"):
        return None
    return f"the type {before}" if before else "a value of any type"


def _tighter_rules(old: Schema, new: Schema) -> Iterator[str]:
    if "enum" in new and old.get("type") != "null":
        allowed = set(map(_spelled, new["enum"]))
        accepted = old.get("enum", [True, False] if old.get("type") == "boolean" else None)
        if accepted is None:
            yield f"now takes only {_listed(new['enum'])}"
        elif lost := [value for value in accepted if _spelled(value) not in allowed]:
            yield f"no longer takes {_listed(lost)}"
    if old.get("type") == "null":
        return
    for key in (*LOWER_BOUNDS, *UPPER_BOUNDS):
        if key in new and _is_tighter(key, old, new[key]):
            yield f"now has {key} {new[key]}" + (f" (it was {old[key]})" if key in old else "")
    if "multipleOf" in new and ("multipleOf" not in old or old["multipleOf"] % new["multipleOf"]):
        yield f"must now be a multiple of {new['multipleOf']}"
    for key in _OTHER_RULES:
        if key in new and new[key] not in (False, old.get(key)):
            yield f"has a new `{key}` rule"
    if (old.get("format") == "binary") != (new.get("format") == "binary") and "type" in new:
        yield "is now bytes in base64" if new.get("format") == "binary" else "is no longer bytes in base64"


def _is_tighter(key: str, old: Schema, bound: float) -> bool:
    sign = 1 if key in LOWER_BOUNDS else -1
    if not key.endswith("imum"):
        return bool(sign * bound > sign * old.get(key, 0 if sign > 0 else float("inf")))
    inclusive, exclusive = ("minimum", "exclusiveMinimum") if sign > 0 else ("maximum", "exclusiveMaximum")
    # At the same number, a bound that excludes it is the tighter.
    before = [(sign * old[name], name == exclusive) for name in (inclusive, exclusive) if name in old]
    return not before or (sign * bound, key == exclusive) > max(before)


def _writable(schema: Schema, schemas: Schemas) -> dict[str, Schema]:
    return {
        name: item for name, item in schema.get("properties", {}).items() if not _merged(item, schemas).get("readOnly")
    }


def _required(schema: Schema, writable: dict[str, Schema]) -> list[str]:
    return [name for name in schema.get("required", ()) if name in writable or name not in schema.get("properties", ())]


def _spelled(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _listed(values: list[Any]) -> str:
    return shorten(", ".join(map(_spelled, values)), 120)
