"""All commands, the options that they share, and how a failure is told."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from app.cli import (
    accounts,
    approvals,
    browsing,
    calling,
    config,
    contexts,
    devices,
    files,
    keys,
    mounts,
    operating,
    people,
    running,
    scripts,
    secrets,
    signing_in,
    skills,
    specs,
    tool_sets,
    uploading,
)
from app.cli.advice import on_error
from app.cli.failures import explained, print_error
from app.cli.invocation import Common, common
from app.cli.output import print_json, say
from app.core.errors import BridgeError, ErrorBody, invalid

OFFLINE = ("serve", "validate")

# Rich's help pages take three times as long to show as the plain ones.
cli = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 110},
    epilog="To start: `specbridge serve`, then in another terminal `specbridge upload FILE`.",
)
for module in (running, uploading, browsing, calling, scripts, files, specs, mounts, keys, secrets, devices, operating):
    cli.add_typer(module.commands)
for module in (signing_in, people, accounts, approvals, config, tool_sets, contexts, skills):
    cli.add_typer(module.commands)


def _use_json(context: typer.Context, wanted: bool) -> None:
    common(context).as_json |= wanted


def _use_url(context: typer.Context, url: str | None) -> None:
    common(context).url = url or common(context).url


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"specbridge {version('specbridge')}")
        raise typer.Exit


@cli.callback()
def specbridge(
    as_json: Annotated[
        bool, typer.Option("--json", callback=_use_json, expose_value=False, help="Print JSON, errors too.")
    ] = False,
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", callback=_use_url, expose_value=False, help="The service, if not the local one."
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """An OpenAPI catalog whose endpoints LLM agents can find, read and call."""


def _share_options(group: Any, options: dict[str, Any]) -> None:
    """Lets `--json` and `--url` follow a command as well as precede it."""
    for name, command in group.commands.items():
        if isinstance(command, TyperGroup):
            _share_options(command, options)
            continue
        if name != "mcp":
            command.params.append(options["as_json"])
        if name not in OFFLINE:
            command.params.append(options["url"])


def run() -> NoReturn:
    root = typer.main.get_command(cli)
    _share_options(root, {str(option.name): option for option in root.params})
    # Known from the start, since a mistake in the command line may stop it from being read to the end.
    chosen = Common(as_json="--json" in sys.argv)
    with reporting_failures(chosen):
        status = root.main(prog_name="specbridge", obj=chosen, standalone_mode=False)
    sys.exit(status)


@contextmanager
def reporting_failures(chosen: Common) -> Iterator[None]:
    try:
        with explained():
            yield
    except BridgeError as error:
        _fail(chosen, error.body, 1)
    except typer.Abort:
        _fail(chosen, invalid("Cancelled. Nothing was done.", "cancelled").body, 1)
    except typer.TyperException as error:
        _fail_on_usage(chosen, error)


def _fail_on_usage(chosen: Common, error: typer.TyperException) -> NoReturn:
    message, context = error.format_message(), getattr(error, "ctx", None)
    if context and message == context.get_help():
        say(message)
        sys.exit(error.exit_code)
    advice = f" See `{context.command_path} --help`." if context else ""
    sentence = message if message.endswith((".", "?", ")")) else f"{message}."
    _fail(chosen, invalid(sentence + advice, "usage").body, error.exit_code)


def _fail(chosen: Common, error: ErrorBody, status: int) -> NoReturn:
    if chosen.as_json:
        print_json(error)
    else:
        print_error(on_error(error))
    sys.exit(status)
