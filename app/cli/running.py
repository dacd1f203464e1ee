"""The commands that keep running: `serve` and `mcp`."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli import serving
from app.cli.bindings import Prefix, SecretAs
from app.cli.config import Prune
from app.cli.inputs import URL, place_of, tree_path
from app.cli.invocation import common, connect
from app.core.errors import invalid
from app.core.imports import quick_imports

commands = typer.Typer()


@commands.command()
def serve(
    context: typer.Context,
    paths: Annotated[
        list[Path] | None, typer.Argument(exists=True, help="Documents, folders or a configuration file.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = serving.HOST,
    port: Annotated[int, typer.Option(min=0, max=serving.PORTS[-1], help="0 takes any free one.")] = serving.PORT,
    workers: Annotated[int, typer.Option(min=1, help="How many processes.")] = serving.WORKERS,
    mock: Annotated[bool, typer.Option("--mock", help="Put the specs in PATHS in mock mode.")] = False,
    prune: Prune = False,
) -> None:
    """Run the service."""
    serving.serve(paths or [], host, port, workers, mock, prune, common(context).as_json)


@commands.command()
def mcp(
    context: typer.Context,
    sources: Annotated[list[str] | None, typer.Argument(help="Files, folders, ZIPs or URLs to serve.")] = None,
    tools: Annotated[
        Literal["auto", "lean", "code", "all"],
        typer.Option(help="lean: search, inspect and invoke. code: search, inspect and run. all: every endpoint too."),
    ] = "auto",
    schemas: Annotated[
        Literal["strict"] | None, typer.Option(help="Keep to the schema keywords that the strictest model APIs accept.")
    ] = None,
    set_name: Annotated[str | None, typer.Option("--set", metavar="NAME", help="Offer just this tool set.")] = None,
    path: Annotated[str, typer.Option(help="Offer just the endpoints below this tree path.", show_default=False)] = "",
    mock: Annotated[bool, typer.Option("--mock", help="Answer calls to SOURCES from the documents.")] = False,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="Where calls to SOURCES go.")] = None,
    secret_env: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="The variable that holds the credential for SOURCES.")
    ] = None,
    secret_as: SecretAs = None,
    prefix: Prefix = None,
) -> None:
    """Serve MCP over standard input and output.

    With SOURCES it serves just those documents, and needs no service. Without, it serves the service's catalog.
    """
    if (secret_as or prefix is not None) and not secret_env:
        raise invalid("--secret-as and --prefix need --secret-env, the variable that holds the credential.")
    if set_name and (sources or tools != "auto"):
        raise invalid("--set names a stored tool set, so it takes neither SOURCES nor --tools.")
    if sources:
        for source in sources:
            if not (URL.match(source) or os.path.exists(source)):
                raise typer.BadParameter(f"{source!r} is not a file, a folder or an http(s) URL.")
        if common(context).url:
            raise invalid("Give either SOURCES, to serve them on their own, or --url, to serve that service's catalog.")
        with quick_imports():
            from app.cli.standalone import Documents, serve_documents

        serve_documents(Documents(sources, mock, base_url, secret_env, secret_as, prefix), tree_path(path), tools)
        return
    if mock or base_url or secret_env:
        raise invalid("--mock, --base-url and --secret-env are for SOURCES. For a stored spec, use `specbridge set`.")
    from app.cli.connecting import is_service_expected
    from app.cli.relay import relay

    if is_service_expected(common(context).url):
        client = connect(context)
        relay(client, place_of(client, path), {"tools": tools, "schemas": schemas, "set": set_name})
    else:
        with quick_imports():
            from app.cli.standalone import serve_home

        serve_home(tree_path(path), tools, set_name)
