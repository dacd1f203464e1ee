"""Collects a document's problems, each at its place in the file that the author wrote."""

from collections import Counter
from typing import Any, Literal

from msgspec.structs import replace

from ingest.common.excerpts import shorten
from ingest.common.values import Path, mapping, pointer
from ingest.model import Problem

Severity = Literal["error", "warning", "info"]

_ORDER = ("error", "warning", "info")
_MESSAGE_LENGTH = 400
_STEP_LENGTH = 1000
"""Every problem below a key repeats that key in its pointer."""


class Findings:
    def __init__(self) -> None:
        self.origins: dict[Path, tuple[str, Path]] = {}
        """For each part of a bundled document that came from another file, that file and the place in it."""
        self._problems: dict[Problem, None] = {}
        self._explained: set[str] = set()
        self._dangling: dict[str, tuple[Path, object]] = {}

    def add(self, severity: Severity, at: Path, message: str, reason: str = "flaw", **details: Any) -> None:
        """`reason` is one of those that docs/documents.md lists, and `details` have camelCase names."""
        where = self._locate(at)
        self._explained.add(where)
        self.add_located(Problem(severity, where, message, reason, details))

    def add_located(self, problem: Problem) -> None:
        self._problems[replace(problem, message=shorten(problem.message, _MESSAGE_LENGTH))] = None

    def dangling(self, at: Path, reference: object, cause: str, reason: str = "dangling_reference") -> None:
        """Only the first cause is kept: the bundler knows more about a missing file than the reader after it."""
        if (where := self._locate(at)) not in self._dangling:
            self._dangling[where] = at, reference
            message = f"The reference {shorten(repr(reference), 150)} leads nowhere: {cause}."
            self.add("error", at, message, reason, reference=shorten(str(reference), _MESSAGE_LENGTH))

    def forget_mended(self, document: Any) -> None:
        """Drops the references that led nowhere and that the document no longer has."""
        mended = {where for where, (at, reference) in self._dangling.items() if _reference(document, at) != reference}
        self._problems = {p: None for p in self._problems if p.pointer not in mended or "reference" not in p.details}
        self._dangling = {where: found for where, found in self._dangling.items() if where not in mended}
        self._explained -= mended

    def add_from_validator(self, at: Path, message: str) -> None:
        """Left out where the reader has already said what is wrong and what it did about it."""
        where = self._locate(at)
        if where not in self._explained:
            self.add_located(Problem("error", where, message, "invalid_structure"))

    def problems(self, most: int | None = None) -> list[Problem]:
        """Those of overlays first, then the gravest. Any beyond `most` are only counted."""
        found = sorted(self._problems, key=lambda p: ("overlay" not in p.details, _ORDER.index(p.severity)))
        if most is None or len(found) <= most:
            return found
        message = f"{len(found) - most} more problems are not shown. `specbridge validate` lists them all."
        counts = Counter[str](problem.severity for problem in found)
        details = {"omitted": len(found) - most, "counts": {severity: counts[severity] for severity in _ORDER}}
        return [*found[:most], Problem("info", "#", message, "problems_omitted", details)]

    def _locate(self, at: Path) -> str:
        for length in range(len(at) if self.origins else -1, -1, -1):
            if at[:length] in self.origins:
                file, start = self.origins[at[:length]]
                return file + _short_pointer(start + at[length:])
        return _short_pointer(at)


def _reference(node: Any, at: Path) -> object:
    for step in (*at, "$ref"):
        node = ({str(index): item for index, item in enumerate(node)} if type(node) is list else mapping(node)).get(
            step
        )
    return node


def _short_pointer(at: Path) -> str:
    return pointer(tuple(step[:_STEP_LENGTH] for step in at))
