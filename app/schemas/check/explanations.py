"""Saying why a value does not fit its schema, in words that a model can act on.

The validator's own error report takes exponential time on recursive unions and lists every bad item of an array. So
this walks down the value itself, asks the validator only yes or no, and stops after a few faults.
"""

from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct

from app.core.errors import BadArguments, suggestion
from app.schemas.check.validation import Judge, member_schemas
from ingest.common.excerpts import clip, listing
from ingest.common.values import json_type
from ingest.model import Schema, Schemas
from ingest.schemas.walk import UNIONS, as_schema, conjuncts, flatten, merge, possible_types, ref_names, type_keyword

MAX_FAULTS = 6
_MAX_DEPTH = 48
_MAX_STEPS = 400
_MAX_WORK = 50_000_000

_RULES = {
    "const": "must be {}",
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be greater than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "must be a multiple of {}",
    "minLength": "must have a length of at least {}",
    "maxLength": "must have a length of at most {}",
    "pattern": "must match the pattern {}",
    "minItems": "must have at least {} item(s)",
    "maxItems": "must have at most {} item(s)",
    "uniqueItems": "must not repeat an item",
    "minProperties": "must have at least {} field(s)",
    "maxProperties": "must have at most {} field(s)",
    "dependentRequired": "must have these fields together: {}",
    "propertyNames": "must have field names that fit {}",
    "not": "must not fit {}",
}

Path = tuple[str | int, ...]


class Fault(Struct, frozen=True):
    path: Path
    text: str

    @property
    def place(self) -> str:
        steps = self.path if len(self.path) <= 12 else (*self.path[:6], "…", *self.path[-5:])
        written = "".join(f"[{step}]" if isinstance(step, int) else f".{clip(step)}" for step in steps)
        return written.removeprefix(".")


def refusal(faults: Iterable[Fault]) -> BadArguments:
    first = list(islice(faults, MAX_FAULTS + 1))
    return BadArguments(*((fault.place, fault.text) for fault in first[:MAX_FAULTS]), more=len(first) > MAX_FAULTS)


def _quote(value: Any, limit: int = 60) -> str:
    return clip(msgspec.json.encode(value).decode(), limit)


def _got(value: Any) -> str:
    if isinstance(value, dict | list) and value:
        return f"(got an {json_type(value)} with {len(value)} {'entry' if len(value) == 1 else 'entries'})"
    if isinstance(value, str) and len(value) > 60:
        return f"(got a string of {len(value)} characters)"
    return f"(got {_quote(value)})"


def _expected(value: Any, *, options: Sequence[Any] = (), types: Set[str] = frozenset()) -> str:
    names = type_keyword(set(types))
    kinds = [f"one of {listing(dict.fromkeys(map(_quote, options)))}"] if options else []
    kinds += [f"of type {names if isinstance(names, str) else ' or '.join(names)}"] if types else []
    words = [option for option in options if isinstance(option, str)]
    return f"must be {', or '.join(kinds)} {_got(value)}.{suggestion(value, words) if isinstance(value, str) else ''}"


def _options(flat: Schema) -> list[Any]:
    return [flat["const"]] if "const" in flat else flat.get("enum", [])


class Examiner:
    """Finds the faults of one call."""

    def __init__(self, schemas: Schemas, judge: Judge, size: int) -> None:
        """Each step may validate all `size` bytes of the call again, so a large call gets fewer."""
        self._schemas = schemas
        self._judge = judge
        self._steps_left = min(max(_MAX_WORK // size, MAX_FAULTS), _MAX_STEPS)

    def faults(
        self, schema: Schema | bool, value: Any, path: Path, applied: frozenset[str] = frozenset()
    ) -> list[Fault]:
        """Empty only if the value fits. `applied` names the schemas that are already being tried on this value."""
        if self._judge.fits(schema, value):
            return []
        if schema is False:
            return [Fault(path, "is not allowed.")]
        self._steps_left -= 1
        found: list[Fault] = []
        if self._steps_left >= 0 and len(path) + len(applied) < _MAX_DEPTH:
            parts = conjuncts(as_schema(schema), self._schemas, applied)
            applied = applied.union(ref_names(parts))
            each = (fault for part in parts for fault in self._own_faults(part, value, path, applied))
            found = list(dict.fromkeys(islice(each, MAX_FAULTS + 1)))
        return found or [Fault(path, f"does not fit its schema {_got(value)}.")]

    def _own_faults(self, schema: Schema, value: Any, path: Path, applied: frozenset[str]) -> Iterator[Fault]:
        if self._breaks(schema, "type", value):
            yield Fault(path, _expected(value, types=possible_types(schema, self._schemas)))
            return
        if self._breaks(schema, "enum", value):
            yield Fault(path, _expected(value, options=schema["enum"]))
        for keyword, rule in _RULES.items():
            if self._breaks(schema, keyword, value):
                yield Fault(path, f"{rule.format(_quote(schema[keyword], 200))} {_got(value)}.")
        if isinstance(value, dict):
            yield from self._object_faults(schema, value, path)
        elif isinstance(value, list):
            yield from self._array_faults(schema, value, path)
        for keyword in UNIONS:
            if keyword in schema:
                yield from self._union_faults(keyword, schema[keyword], value, path, applied)
        if "if" in schema:
            outcome = "then" if self._judge.fits(schema["if"], value) else "else"
            yield from self.faults(schema.get(outcome, True), value, path, applied)

    def _breaks(self, schema: Schema, keyword: str, value: Any) -> bool:
        return keyword in schema and not self._judge.fits({keyword: schema[keyword]}, value)

    def _object_faults(self, schema: Schema, value: dict[str, Any], path: Path) -> Iterator[Fault]:
        properties = schema.get("properties", {})
        for name in schema.get("required", ()):
            if name not in value:
                yield Fault((*path, name), self.missing(properties.get(name, True)))
        for name, member in value.items():
            declared = member_schemas(schema, name)
            if declared == [False] and name not in properties:
                known = f" Known: {listing(properties)}." if properties else ""
                yield Fault((*path, name), f"is not a known field.{suggestion(name, properties) or known}")
                continue
            for sub in declared:
                yield from self.faults(sub, member, (*path, name))

    def missing(self, schema: Schema | bool) -> str:
        """The text for a required value that is absent, with what it should be."""
        flat = flatten(schema, self._schemas)
        if options := _options(flat):
            return f"is required: one of {listing(map(_quote, options), 200)}."
        if required := flat.get("required"):
            return f"is required: an object with {listing(required, 200)}."
        return f"is required ({flat['type']})." if isinstance(flat.get("type"), str) else "is required."

    def _array_faults(self, schema: Schema, value: list[Any], path: Path) -> Iterator[Fault]:
        leading = schema.get("prefixItems", ())
        for index, (sub, item) in enumerate(zip(leading, value, strict=False)):
            yield from self.faults(sub, item, (*path, index))
        if (rest := schema.get("items", True)) is not True:
            fits = self._judge.validator(as_schema(rest)).is_valid
            for index in range(len(leading), len(value)):
                if not fits(value[index]):
                    yield from self.faults(rest, value[index], (*path, index))

    def _union_faults(
        self, keyword: str, branches: list[Schema | bool], value: Any, path: Path, applied: frozenset[str]
    ) -> list[Fault]:
        if fitting := sum(self._judge.fits(branch, value) for branch in branches):
            text = f"must fit exactly one of its {len(branches)} alternatives, but fits {fitting}."
            return [Fault(path, text)] if keyword == "oneOf" and fitting > 1 else []
        flats = [merge(conjuncts(as_schema(branch), self._schemas, applied)) for branch in branches]
        types = [possible_types(flat, self._schemas) for flat in flats]
        near = [index for index, allowed in enumerate(types) if json_type(value) in allowed]
        if not near:
            return [Fault(path, _expected(value, types=set().union(*types)))]
        if all(_options(flats[index]) for index in near):
            others = set().union(*(allowed for flat, allowed in zip(flats, types, strict=True) if not _options(flat)))
            options = [option for flat in flats for option in _options(flat)]
            return [Fault(path, _expected(value, options=options, types=others))]
        if isinstance(value, dict):
            if fault := self._unknown_kind([flats[index] for index in near], value, path):
                return [fault]
            likeness = {index: self._likeness(flats[index], value) for index in near}
            best = max(likeness.values())
            near = [index for index in near if likeness[index] == best]
        reports = [self.faults(branches[index], value, path, applied) for index in near[:MAX_FAULTS]]
        return _best_report(reports, value, path)

    def _choices(self, flat: Schema, name: str) -> list[Any]:
        return _options(flatten(flat.get("properties", {}).get(name, True), self._schemas))

    def _unknown_kind(self, flats: list[Schema], value: dict[str, Any], path: Path) -> Fault | None:
        """The fault in a field that selects the branch, if it selects none."""
        for name in flats[0].get("properties", ()) if len(flats) > 1 else ():
            choices = [self._choices(flat, name) for flat in flats]
            if not all(choices) or choices[0] == choices[1]:
                continue
            options = [option for group in choices for option in group]
            if name in value and value[name] not in options:
                return Fault((*path, name), _expected(value[name], options=options))
            if name not in value and all(name in flat.get("required", ()) for flat in flats):
                return Fault((*path, name), self.missing({"enum": options}))
        return None

    def _likeness(self, flat: Schema, value: dict[str, Any]) -> tuple[int, int]:
        """Fewest fixed fields contradicted, then most fields known."""
        known = [name for name in flat.get("properties", ()) if name in value]
        clashes = sum(value[name] not in choices for name in known if (choices := self._choices(flat, name)))
        return -clashes, len(known)


def _best_report(reports: list[list[Fault]], value: Any, path: Path) -> list[Fault]:
    """The branch that is nearest to fitting. Where each of several lacks one field, name them all."""
    shortest = [report for report in reports if len(report) == min(map(len, reports))]
    paths = [report[0].path for report in shortest if len(report) == 1 and len(report[0].path) == len(path) + 1]
    lacking = dict.fromkeys(f"`{steps[-1]}`" for steps in paths if isinstance(value, dict) and steps[-1] not in value)
    if len(lacking) > 1:
        return [Fault(path, f"needs one of {listing(lacking)}.")]
    return max(shortest, key=lambda report: len(report[0].path))
