"""The `specbridge` command."""

import os
from pathlib import Path
from typing import Annotated

import typer

cli = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)


@cli.callback()
def specbridge() -> None:
    """An OpenAPI catalog whose endpoints LLM agents can find, read and call."""


@cli.command()
def serve(
    paths: Annotated[list[Path] | None, typer.Argument(exists=True, help="Documents or folders to load.")] = None,
    host: str = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8787,
    workers: Annotated[int, typer.Option(min=1)] = 1,
    mock: Annotated[bool, typer.Option("--mock", help="Put the specs in PATHS in mock mode.")] = False,
) -> None:
    """Run the service."""
    from app import serving
    from app.settings import Settings, SetupError

    try:
        serving.serve(Settings.from_environment(os.environ), paths or [], host, port, workers, mock, typer.echo)
    except SetupError as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(1) from None


def main() -> None:
    cli()
