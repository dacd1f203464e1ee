"""The full offline check, with the file and line of each problem."""

import re
from collections.abc import Iterator
from typing import Any

import yaml
from msgspec import Struct
from yaml.events import CollectionEndEvent, CollectionStartEvent, MappingStartEvent, NodeEvent

from ingest.common.findings import Findings, Severity
from ingest.common.values import Path, steps
from ingest.load.upload import Upload
from ingest.load.yaml_values import read_events
from ingest.pipeline import read_upload
from ingest.rows import IngestError, Limits, Source


class LocatedProblem(Struct):
    severity: Severity
    file: str
    """Its path in the ZIP, or its URL. Empty for the document itself if it did not come in a ZIP."""
    line: int
    """From 1. Where the very value is not written, as behind a YAML alias, the line of what holds it."""
    pointer: str
    message: str
    reason: str = ""
    details: dict[str, Any] = {}


def validate(source: Source, limits: Limits) -> list[LocatedProblem]:
    """Every problem, in file and line order. A document that cannot be read at all has just one."""
    findings = Findings()
    file = ""
    try:
        upload = Upload.of(source, limits)
        file = upload.root
        read_upload(upload, source.url, findings, strict=True)
    except IngestError as error:
        line, message = error.details.get("line", 1), str(error).removeprefix(f"{file}: ")
        return [LocatedProblem("error", file, line, "#", message, error.reason, error.details)]
    lines = {name: _read_lines(upload.text(name)) for name in upload.parsed}
    located = []
    for problem in findings.problems():
        name, _, fragment = problem.pointer.partition("#")
        name, path = name or upload.root, steps(fragment)
        known = (lines.get(name, {}).get(path[:length]) for length in range(len(path), 0, -1))
        nearest = next(filter(None, known), 1)
        located.append(
            LocatedProblem(
                problem.severity, name, nearest, f"#{fragment}", problem.message, problem.reason, problem.details
            )
        )
    return sorted(located, key=lambda problem: (problem.file, problem.line))


def _read_lines(text: str) -> dict[Path, int]:
    """The line of each key and list item. JSON is close enough to YAML to be read as such."""
    # YAML refuses tabs and halves of surrogate pairs where JSON has them, and neither moves a line.
    plain = re.sub(r"\\u(?=[dD][89a-fA-F])|\t", " ", text) if text.lstrip().startswith("{") else text
    try:
        return read_events(plain, lambda events: dict(_positions(events)))
    except yaml.YAMLError:
        return {}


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
