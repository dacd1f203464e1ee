"""The line on which each value of a JSON or YAML text is written."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import yaml
from yaml.events import CollectionEndEvent, CollectionStartEvent, DocumentStartEvent, MappingStartEvent, NodeEvent

from ingest.common.values import Path
from ingest.load.yaml_values import read_events


class Lines:
    def __init__(self, text: str) -> None:
        """JSON is close enough to YAML to be read as such."""
        # YAML refuses tabs and halves of surrogate pairs where JSON has them, and neither moves a line.
        plain = re.sub(r"\\u(?=[dD][89a-fA-F])|\t", " ", text) if text.lstrip().startswith("{") else text
        try:
            self._lines = read_events(plain, lambda events: dict(_positions(events)))
        except yaml.YAMLError:
            self._lines = {}

    def of(self, path: Path) -> int:
        """From 1. Where the very value is not written, as behind a YAML alias, the line of what holds it."""
        return next(filter(None, (self._lines.get(path[:length]) for length in range(len(path), 0, -1))), 1)


def second_document(text: str) -> int | None:
    """The line on which a YAML text goes on with another document, which `parse` would leave unread."""

    def roots(events: Iterator[Any]) -> list[int]:
        firsts: Iterator[Any] = (event for before, event in pairwise(events) if isinstance(before, DocumentStartEvent))
        return [event.start_mark.line + 1 for event in firsts if getattr(event, "value", None) != ""]

    return next(iter(read_events(text, roots)[1:]), None) if re.search("^---", text, re.MULTILINE) else None


def _positions(events: Iterator[Any]) -> Iterator[tuple[Path, int]]:
    parents: list[tuple[Path, int | None]] = []
    path: Path = ()
    next_index: int | None = None
    key: str | None = None
    for event in events:
        if isinstance(event, CollectionEndEvent):
            path, next_index = parents.pop()
        if not isinstance(event, NodeEvent):
            continue
        line = event.start_mark.line + 1 if event.start_mark else 1
        if not parents:
            here: Path = ()
        elif next_index is not None:
            here, next_index = (*path, str(next_index)), next_index + 1
            yield here, line
        elif key is None:
            key = str(getattr(event, "value", ""))
            yield (*path, key), line
            continue
        else:
            here, key = (*path, key), None
        if isinstance(event, CollectionStartEvent):
            parents.append((path, next_index))
            path, next_index = here, None if isinstance(event, MappingStartEvent) else 0
