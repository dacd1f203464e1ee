"""The `run` command."""

import sys
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from msgspec import Raw, Struct

from app.cli.advice import Advice
from app.cli.failures import print_error
from app.cli.invocation import common, connect
from app.cli.output import busy, counted, note, one_line, print_json, say
from app.core.errors import BridgeError, ErrorBody, invalid

commands = typer.Typer()


class Ran(Struct):
    result: Raw
    output: str
    mock: bool = False
    notes: list[str] = []


@commands.command()
def run(
    context: typer.Context,
    file: Annotated[str, typer.Argument(help="A Python script, or - for standard input.")],
) -> None:
    """Run a script that calls tools, and print its result as JSON.

    In it, `await call(path, arguments)` calls a tool, and the last expression is the result. What it prints goes to
    standard error. It is not asked to confirm a destructive call.
    """
    content = sys.stdin.buffer.read() if file == "-" else Path(file).expanduser().read_bytes()
    try:
        code = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise invalid(f"{'Standard input' if file == '-' else file} is not UTF-8 text.") from None
    client = connect(context)
    try:
        with busy("Running"):
            reply = client.fetch("POST", "/catalog/run", msgspec.json.encode({"code": code}))
    except BridgeError as error:
        if common(context).as_json or "calls" not in error.body.details:
            raise
        _show_failure(error.body)
        raise typer.Exit(1) from error
    if common(context).as_json:
        print_json(Raw(reply.content))
        return
    ran = msgspec.json.decode(reply.content, type=Ran)
    _show_output(ran.output)
    print_json(ran.result)
    if ran.mock:
        note("Some of the script's calls were answered by a mock, made from the API's description.")
    for each in ran.notes:
        note(each)


def _show_output(output: str) -> None:
    if output:
        say(output.removesuffix("\n"), err=True)


def _show_failure(error: ErrorBody) -> None:
    made, count = error.details["calls"], error.details["callCount"]
    _show_output(error.details.get("output", ""))
    print_error(Advice(error.message))
    if link := error.approval.url if error.approval else error.details.get("url"):
        say("The link: ", link, err=True)
    if made:
        say(f"\nIt made {counted(count, 'call')}{'' if count == len(made) else ', among them'}:", err=True)
    for each in made:
        parts = (
            f"line {each.get('line', '?')}",
            each["tool"],
            each["outcome"],
            each.get("status"),
            each.get("arguments"),
        )
        say("  ", "  ".join(one_line(part) for part in parts if part), err=True)
