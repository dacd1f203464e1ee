"""The catalog in a file: `apply` and `config`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from app.cli.failures import if_not_found
from app.cli.invocation import connect, show
from app.cli.output import busy, command, print_json, suggest
from app.cli.uploading import RefuseBreaking

commands = typer.Typer()

DIFFERS = 3
Prune = Annotated[bool, typer.Option("--prune", help="Delete what an apply made and the file no longer declares.")]


@commands.command()
def apply(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A configuration file, in YAML or JSON.")],
    plan: Annotated[bool, typer.Option("--plan", help="Change nothing. Exit with 3 if anything differs.")] = False,
    prune: Prune = False,
    refuse_breaking: RefuseBreaking = False,
) -> None:
    """Make the service match a configuration file."""
    from app.admin.config.gathering import gather
    from app.cli.plans import print_outcome

    sent, client = gather(file, os.environ), connect(context)
    query = {"plan": plan, "prune": prune, "refuseBreaking": refuse_breaking}
    with busy("Reading the documents"), if_not_found(_needs_admin("apply")):
        outcome = client.json("POST", "/admin/apply", sent, query)
    show(context, outcome, print_outcome)
    raise typer.Exit(DIFFERS if plan and outcome["changes"] else 0)


@commands.command()
def config(
    context: typer.Context,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FOLDER", help="Write it there, with its documents and overlays."),
    ] = None,
    schema: Annotated[bool, typer.Option("--schema", help="Print the file's JSON Schema, for an editor.")] = False,
) -> None:
    """Print the service's configuration as a file for `apply`."""
    if schema:
        from app.admin.config.schema import config_schema

        return print_json(config_schema())
    from app.cli.config_files import as_yaml, write_folder

    client = connect(context)
    with if_not_found(_needs_admin("config")):
        present = client.get("/admin/config")
    if output is None:
        return show(context, present, lambda _: typer.echo(as_yaml(present).encode(), nl=False))
    file = write_folder(client, present, output)
    show(context, {"file": str(file)}, f"Wrote {file}. Give its secrets and keys an `env` or a `file` where you can.")
    suggest(command("apply", str(file), "--plan"), err=True)
    return None


def _needs_admin(name: str) -> str:
    return (
        f"`{name}` needs a key with `admin` on all of apis, on system/sk and on system/secret, such as the admin key."
    )
