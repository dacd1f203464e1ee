"""The full offline check, with the file and line of each problem."""

from typing import Any

from msgspec import Struct

from ingest.common.findings import Findings, Severity
from ingest.common.values import steps
from ingest.load.lines import Lines
from ingest.load.upload import Upload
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
    lines = {name: Lines(upload.text(name)) for name in upload.parsed}
    located = []
    for problem in findings.problems():
        name, _, fragment = problem.pointer.partition("#")
        name, path = name or upload.root, steps(fragment)
        nearest = lines[name].of(path) if name in lines else problem.details.get("line", 1)
        located.append(
            LocatedProblem(
                problem.severity, name, nearest, f"#{fragment}", problem.message, problem.reason, problem.details
            )
        )
    return sorted(located, key=lambda problem: (problem.file, problem.line))
