"""The commands that keep running: `serve` and `mcp`."""

import os
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer

from app.cli.bindings import SecretAs
from app.cli.inputs import tree_path
from app.cli.invocation import common, connect
from app.cli.output import say
from app.core.errors import invalid
from app.settings import Settings

commands = typer.Typer()

Paths = Annotated[list[Path] | None, typer.Argument(exists=True, help="Documents or folders to load.")]
Mock = Annotated[bool, typer.Option("--mock", help="Put the specs in PATHS in mock mode.")]


@commands.command()
def serve(
    context: typer.Context,
    paths: Paths = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8787,
    workers: Annotated[int, typer.Option(min=1, help="How many processes.")] = 1,
    mock: Mock = False,
) -> None:
    """Run the service."""
    from app.web import serving

    def tell(line: str) -> None:
        say(msgspec.json.encode({"message": line}).decode() if common(context).as_json else line)

    serving.serve(Settings.from_environment(os.environ), paths or [], host, port, workers, mock, tell)


@commands.command()
def mcp(
    context: typer.Context,
    paths: Paths = None,
    tools: Annotated[
        Literal["auto", "lean", "all"],
        typer.Option(help="lean: only search, inspect and invoke. all: a tool for every endpoint too."),
    ] = "auto",
    schemas: Annotated[
        Literal["strict"] | None, typer.Option(help="Keep to the schema keywords that the strictest model APIs accept.")
    ] = None,
    path: Annotated[str, typer.Option(help="Offer just the endpoints below this tree path.", show_default=False)] = "",
    mock: Mock = False,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="Where calls to PATHS go.")] = None,
    secret_env: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="The variable that holds the credential for PATHS.")
    ] = None,
    secret_as: SecretAs = None,
) -> None:
    """Serve MCP over standard input and output.

    With PATHS it serves just those documents, and needs no service. Without, it serves the service's catalog.
    """
    if secret_as and not secret_env:
        raise invalid("--secret-as needs --secret-env, the variable that holds the credential.")
    if paths:
        if common(context).url:
            raise invalid("Give either PATHS, to serve them on their own, or --url, to serve that service's catalog.")
        from app.cli.standalone import Documents, serve_documents

        serve_documents(Documents(paths, mock, base_url, secret_env, secret_as), tree_path(path), tools)
        return
    if mock or base_url or secret_env:
        raise invalid("--mock, --base-url and --secret-env are for PATHS. For a stored spec, use `specbridge set`.")
    from app.cli.connecting import is_service_expected
    from app.cli.relay import relay

    if is_service_expected(common(context).url):
        relay(connect(context), tree_path(path), {"tools": tools, "schemas": schemas})
    else:
        from app.cli.standalone import serve_home

        serve_home(tree_path(path), tools)
