"""What every command shares: the options `--url` and `--json`, and asking before harm is done."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer
from msgspec import Struct

from app.cli.output import one_line, print_json, say

if TYPE_CHECKING:
    from app.cli.client import Client

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


class Common(Struct):
    url: str | None = None
    as_json: bool = False


def common(context: typer.Context) -> Common:
    return context.ensure_object(Common)


def connect(context: typer.Context) -> "Client":
    # Imported here and not above, like all that is slow to load, so that `--help` need not wait for it.
    from app.cli.connecting import client_for

    return client_for(common(context).url)


def show(context: typer.Context, value: Any, for_people: str | Callable[[Any], None]) -> None:
    """Prints the value as JSON if --json was given. Otherwise prints `for_people`, or calls it with the value."""
    if common(context).as_json:
        print_json(value)
    elif isinstance(for_people, str):
        say(for_people)
    else:
        for_people(value)


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def confirm(question: str, yes: bool) -> None:
    """Asks before going on, unless `yes` is set or a script is running the command."""
    if not yes and is_interactive():
        typer.confirm(one_line(question), abort=True, err=True)
