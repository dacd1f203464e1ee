"""Upload reports, problems and differences as a person reads them."""

from collections.abc import Iterator
from typing import Any

from app.cli.advice import as_commands
from app.cli.output import Styled, command, counted, say, styled, suggest, table

COLOURS = {"error": "red", "warning": "yellow", "info": "blue"}
SHOWN = 15
SERVER_POINTERS = ("#/servers", "#/host")
SECURITY_POINTER = "#/security"
# How the warnings begin that say why calls will fail.
NO_SERVER = ("The document names no usable server", "Calls will be blocked")
NO_CREDENTIAL = "No credential is bound"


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
    table(rows, indent="  ")
    if report["revision"] > 1 and changes:
        say()
        _print_changes(report)
    if report["problems"]:
        say()
        _print_problems(report["problems"])
    if "preview" not in report and (fixes := list(_fixes(report))):
        suggest(*fixes, title="To make calls work:")
        suggest(command("set", report["domain"], "--mock"), title="Or, to try it with mock replies:")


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
        rows.append((severity(problem["severity"]), as_commands(problem["message"])))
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


def _fixes(report: dict[str, Any]) -> Iterator[str]:
    """The steps that the warnings ask for, ready to paste."""
    domain, secret = report["domain"], f"{report['domain']}-key"
    messages = [problem["message"] for problem in report["problems"]]
    if any(message.startswith(NO_SERVER) for message in messages):
        yield command("set", domain, "--base-url", "URL")
    if any(message.startswith(NO_CREDENTIAL) for message in messages):
        yield f"{command('secret', 'set', secret)} && {command('set', domain, '--secret', secret)}"
