"""What an `apply` changed or would change, as a person reads it."""

from collections import Counter
from typing import Any

import msgspec

from app.cli.output import counted, one_line, say, styled
from app.cli.reports import SHOWN, print_differences

SIGNS = {"create": ("+", "green"), "update": ("~", "yellow"), "delete": ("-", "red")}
DONE = {"add": "set", "change": "changed", "remove": "removed"}


def print_outcome(outcome: dict[str, Any]) -> None:
    changes = outcome["changes"]
    for change in changes:
        _print_change(change)
    for warning in outcome["warnings"]:
        say(
            f"{warning['file']}:{warning['line']}: ", styled("warning", fg="yellow"), ": ", one_line(warning["message"])
        )
    if left := ", ".join(f"{each['kind']} {each['name']}" for each in outcome["leftOver"]):
        say(f"No longer in the file, and kept until you pass --prune: {one_line(left)}.")
    say(styled(summary(outcome), bold=True))


def summary(outcome: dict[str, Any]) -> str:
    counts = Counter(change["action"] for change in outcome["changes"])
    if not counts:
        return "Nothing differs."
    breaking = sum(
        sum(each["breaking"] for each in change.get("differences", ())) or change.get("breaking", False)
        for change in outcome["changes"]
    )
    said = [
        f"{counts[each]} {each}d" if outcome["applied"] else f"{counts[each]} to {each}"
        for each in SIGNS
        if counts[each]
    ]
    risk = f", with {counted(breaking, 'breaking change')}" if breaking else ""
    return f"{'Applied' if outcome['applied'] else 'Plan'}: {', '.join(said)}{risk}."


def _print_change(change: dict[str, Any]) -> None:
    sign, colour = SIGNS[change["action"]]
    risk = [" ", styled("(breaking)", fg="red")] if change.get("breaking") else []
    say(styled(f"{sign} {change['kind']} {change['name']}", fg=colour), *risk)
    for field in change.get("fields", ()):
        say("    ", one_line(f"{field['field']}: {_what_happens(field)}"))
    differences = change.get("differences", [])
    # However long the list is, it has every one that breaks.
    harmless = [each for each in differences if not each["breaking"]]
    if differences:
        print_differences([*(each for each in differences if each["breaking"]), *harmless[:SHOWN]], "    ")
    if len(harmless) > SHOWN:
        say("    ", styled(f"… and {len(harmless) - SHOWN:,} more that are safe. --json has them all.", dim=True))
    if "secret" in change:
        say("    secret, shown this once: ", styled(change["secret"], bold=True))


def _what_happens(field: dict[str, Any]) -> str:
    before, after = (msgspec.json.encode(field[end]).decode() if end in field else "" for end in ("from", "to"))
    if before and after:
        return f"{before} -> {after}"
    return after or (f"removed, was {before}" if before else DONE[field["action"]])
