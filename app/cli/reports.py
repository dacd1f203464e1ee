"""Upload reports, problems and differences as a person reads them."""

from typing import Any

from app.cli.advice import commands_for, on_problem
from app.cli.output import Styled, command, counted, say, styled, suggest, table

COLOURS = {"error": "red", "warning": "yellow", "info": "blue"}
SHOWN = 15
SERVER_POINTERS = ("#/servers", "#/host")
SECURITY_POINTER = "#/security"


def severity(name: str) -> Styled:
    return styled(name, fg=COLOURS[name])


def print_report(report: dict[str, Any]) -> None:
    remarks = [", in mock mode" * report.get("mock", False), " (a preview: nothing was stored)" * ("preview" in report)]
    say(styled(report["title"], bold=True), *remarks)
    changes = ", ".join(f"{len(found):,} {kind}" for kind, found in report["changes"].items() if found)
    rows = [
        ("Path", report["path"]),
        ("Endpoints", f"{report['countMethods']:,} in {counted(report['countTags'], 'tag')}"),
        ("Revision", f"{report['revision']}: {changes or 'no endpoint changed'}"),
    ]
    if "digest" in report:
        rows.append(("To store it", f"--expect-revision {report['replaces']} --expect-digest {report['digest']}"))
    table(rows, indent="  ")
    if report["revision"] > 1 and changes:
        say()
        _print_changes(report)
    if report["problems"]:
        say()
        _print_problems(report["problems"])
    if "preview" not in report:
        _print_commands(report)


def _print_commands(report: dict[str, Any]) -> None:
    problems, spec = report["problems"], report["domain"]
    effects = [problem for problem in problems if problem.get("reason") == "effect_suggested"]
    if fixes := commands_for([problem for problem in problems if problem not in effects], spec):
        suggest(*fixes, title="To make calls work:")
        suggest(command("set", spec, "--mock"), title="Or, to try it with mock replies:")
    # Set on the collection, since another one in the spec may have a POST of the same path that does write.
    collection = report["path"].removeprefix("apis/")
    suggest(*commands_for(effects, collection), title="To set the suggested effects, after checking each:")


def _print_changes(report: dict[str, Any]) -> None:
    if "differences" in report:
        print_differences(report["differences"][:SHOWN], "  ")
        _print_rest(len(report["differences"]))
    else:
        rows = [(kind, name) for kind in ("removed", "changed", "added") for name in report["changes"][kind]]
        table(rows[:SHOWN], indent="  ")
        _print_rest(len(rows))


def _print_problems(problems: list[dict[str, Any]]) -> None:
    rows: list[tuple[str, str]] = []
    for problem in problems[:SHOWN]:
        rows.append((severity(problem["severity"]), on_problem(problem).text))
        if problem["pointer"].strip("#"):
            rows.append(("", styled(f"at {problem['pointer']}", dim=True)))
    table(rows, indent="  ")
    _print_rest(len(problems))


def print_differences(differences: list[dict[str, Any]], indent: str = "") -> None:
    breaking = styled("breaking", fg="red")
    table([(breaking if d["breaking"] else "safe", d["endpoint"], d["message"]) for d in differences], indent=indent)


def _print_rest(count: int) -> None:
    if count > SHOWN:
        say(styled(f"… and {count - SHOWN:,} more. --json has them all.", dim=True))
