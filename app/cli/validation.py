"""The offline check of files on disk, with each problem at a `file:line` that an editor can open."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from msgspec import Struct
from msgspec.structs import asdict, replace

from app.cli.advice import on_problem
from app.cli.documents import documents_in, read_overlays
from app.cli.failures import explained
from app.cli.output import counted, one_line, say, styled
from app.cli.reports import severity
from app.core.errors import BridgeError, invalid
from app.settings import Settings
from ingest.load.files import pack
from ingest.validate import LocatedProblem, validate


class Verdict(Struct):
    file: str
    valid: bool
    problems: list[LocatedProblem]


def check(path: str, entry: str | None, strict: bool, overlays: list[Path]) -> Iterator[Verdict]:
    failing = ("error", "warning") if strict else ("error",)
    try:
        with explained():
            places = [document.place for document in documents_in(path)]
    except BridgeError as error:
        yield Verdict(path, False, [_unread(path, error)])
        return
    for place in places:
        try:
            with explained():
                problems = _problems(place, entry, overlays)
        except BridgeError as error:
            problems = [_unread(str(place), error)]
        yield Verdict(str(place), not any(problem.severity in failing for problem in problems), problems)


def _problems(root: Path | str, entry: str | None, overlays: list[Path]) -> list[LocatedProblem]:
    if isinstance(root, str):
        raise invalid("`validate` works offline. For a URL, use `specbridge upload URL --strict --preview`.")
    source = pack(root)
    problems = validate(
        replace(source, entry=source.entry or entry, overlays=[*read_overlays(overlays)]),
        Settings.from_environment(os.environ).ingest_limits,
    )
    # Problems name files by their paths in the ZIP. If it was packed just now, those start from a folder on disk.
    top = root.joinpath(*[".."] * len(PurePosixPath(source.entry).parts)) if source.entry else root
    files = (overlays[each.details["overlay"]] if "overlay" in each.details else top / each.file for each in problems)
    return [replace(problem, file=os.path.normpath(file)) for problem, file in zip(problems, files, strict=True)]


def _unread(file: str, error: BridgeError) -> LocatedProblem:
    return LocatedProblem("error", file, 1, "#", str(error), error.body.reason, error.body.details)


def print_verdicts(verdicts: list[Verdict]) -> None:
    for verdict in verdicts:
        for problem in verdict.problems:
            where = styled(f"({problem.pointer})", dim=True) if problem.pointer != "#" else ""
            place = styled(f"{problem.file}:{problem.line}:", bold=True)
            text = one_line(on_problem(asdict(problem)).text)
            say(place, " ", severity(problem.severity), ": ", text, where and " ", where)
        counts = Counter(problem.severity for problem in verdict.problems)
        found = ", ".join(counted(counts[kind], kind) for kind in ("error", "warning") if counts[kind])
        outcome = styled("valid", fg="green") if verdict.valid else styled("not valid", fg="red")
        say(one_line(verdict.file), " is ", outcome, f": {found}." if found else ".")
