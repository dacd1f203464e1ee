"""YAML as OpenAPI means it: version 1.2, JSON's types, and keys that are always strings.

Values are built from the parser's events. That is several times faster than a stock loader, needs no recursion, and
lets the limits stop a document at the moment it crosses them.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import yaml
from yaml.events import (
    AliasEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)

from ingest.common.limits import check_expansion, too_deep
from ingest.load.numbers import decimal, integer
from ingest.load.repeats import Repeats
from ingest.rows import Limits

T = TypeVar("T")
Merge = tuple[dict[str, Any], list[dict[str, Any]]]
"""An unfinished mapping, and those that its `<<` key names."""

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER_START = frozenset("+-.0123456789")
# Leading zeros are left out: `007` and `01234` are codes whose digits matter.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]*)|0x[0-9a-fA-F]+|0o[0-7]+")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_TYPED_TAGS = frozenset(f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null"))
_VERSION_KEYS = ("version", "openapi", "swagger")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
# Valid YAML, written by common generators, that only PyYAML's slow parser reads.
_LIBYAML_GAPS = ("found invalid Unicode character escape code", "found a tab character where an indentation space")
_MERGE_TAG = "tag:yaml.org,2002:merge"


class _MergeKey(str):
    """`<<` without quotes. With them it is a key like any other."""


_MERGE_KEY = _MergeKey("<<")


def read_events(text: str, consume: Callable[[Iterator[Any]], T]) -> T:
    try:
        return consume(iter(yaml.CBaseLoader(text).get_event, None))
    except yaml.reader.ReaderError:
        return read_events(_UNPRINTABLE.sub("\ufffd", text), consume)
    except yaml.MarkedYAMLError as error:
        if not (error.problem or "").startswith(_LIBYAML_GAPS):
            raise
        refusal = error
    try:
        return consume(yaml.parse(_UNPRINTABLE.sub("\ufffd", text), yaml.BaseLoader))
    except (ValueError, OverflowError):
        # An escape beyond Unicode, which libyaml was right to refuse.
        raise refusal from None


def load(text: str, limits: Limits, repeats: Repeats) -> Any:
    """Raises `yaml.MarkedYAMLError` for broken text. An alias shares its anchor's value, so never change the result."""
    try:
        return read_events(text, lambda events: _build(events, len(text), limits, repeats))
    except yaml.MarkedYAMLError as error:
        # libyaml reads ahead, so it can reach its own limit before the builder has seen any nesting.
        if error.problem == "exceeded maximum nesting depth":
            raise too_deep(limits) from error
        raise


def _build(events: Iterator[Any], length: int, limits: Limits, repeats: Repeats) -> Any:
    documents: list[Any] = []
    container: Any = documents
    key: str | None = None
    parents: list[tuple[Any, str | None, str | None, int]] = []
    anchors: dict[str, tuple[Any, int]] = {}
    merges: list[Merge] = []
    size = 0
    for event in events:
        kind = type(event)
        awaits_key = key is None and type(container) is dict
        if kind is ScalarEvent:
            value = event.value
            size += len(value) + 1
            if not awaits_key and (event.tag in _TYPED_TAGS if event.tag else event.implicit[0]):
                value = _typed(value, is_version=key in _VERSION_KEYS and len(parents) <= 2)
            if event.anchor:
                anchors[event.anchor] = value, len(event.value) + 1
        elif kind is MappingStartEvent or kind is SequenceStartEvent:
            if awaits_key:
                raise _error("a key must be text; put quotes around a value that starts with { or [", event)
            if len(parents) >= limits.max_nesting:
                raise too_deep(limits)
            parents.append((container, key, event.anchor, size))
            container, key = {} if kind is MappingStartEvent else [], None
            size += 1
            continue
        elif kind is MappingEndEvent or kind is SequenceEndEvent:
            if merges:
                _merge(container, merges)
            value, awaits_key = container, False
            container, key, anchor, size_before = parents.pop()
            if anchor:
                anchors[anchor] = value, size - size_before
        elif kind is AliasEvent:
            if event.anchor not in anchors:
                raise _error(f"the alias *{event.anchor} has no finished anchor before it", event)
            value, repeated = anchors[event.anchor]
            size += repeated
            check_expansion("The document's YAML aliases", size, length, limits)
        else:
            continue

        if awaits_key:
            is_merge = value == "<<" and kind is ScalarEvent and (event.implicit[0] or event.tag == _MERGE_TAG)
            key = _MERGE_KEY if is_merge else str(value)
        elif key is None:
            container.append(value)
        else:
            if key is _MERGE_KEY and (sources := _merge_sources(value)):
                merges.append((container, sources))
            else:
                repeats.put(container, str(key), value)
            key = None
    return next((document for document in documents if document is not None), None)


def _typed(value: str, is_version: bool) -> Any:
    if value in _WORDS:
        return _WORDS[value]
    if value[0] not in _NUMBER_START:
        return value
    if _INTEGER.fullmatch(value):
        return integer(value)
    if not _FLOAT.fullmatch(value):
        return value
    number = decimal(value)
    # Version 1.10 is not version 1.1.
    return value if is_version and str(number) != value else number


def _merge_sources(value: Any) -> list[dict[str, Any]]:
    sources = value if type(value) is list else [value]
    return sources if all(type(source) is dict for source in sources) else []


def _merge(into: dict[str, Any], merges: list[Merge]) -> None:
    """Done when the mapping ends, so that a key which overrides a merged one does not count as repeated."""
    sources: list[dict[str, Any]] = []
    while merges and merges[-1][0] is into:
        sources += merges.pop()[1]
    if not sources:
        return
    merged: dict[str, Any] = {}
    for source in sources:
        merged |= {key: item for key, item in source.items() if key not in merged}
    # The merged keys come first, since XML follows the order of a schema's properties.
    merged |= into
    into.clear()
    into |= merged


def _error(problem: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
