"""`call`."""

from typing import Annotated, Any

import msgspec
import typer

from app.cli.inputs import TreePath, json_object, tree_path
from app.cli.invocation import Yes, confirm, connect, is_interactive
from app.cli.output import command, note, print_json
from app.core.errors import BridgeError, invalid

commands = typer.Typer()


@commands.command()
def call(
    context: typer.Context,
    path: TreePath,
    arguments: Annotated[str, typer.Argument(help="A JSON object, @FILE, or - for standard input.")] = "{}",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the request without sending it.")] = False,
    select: Annotated[str | None, typer.Option(metavar="JMESPATH", help="Keep only this part of the reply.")] = None,
    yes: Yes = False,
) -> None:
    """Call a tool, and print its reply as JSON."""
    given: dict[str, Any] = json_object(arguments)
    route = tree_path(path)
    if (dry_run or select) and not route.lower().startswith("/apis/"):
        raise invalid("--dry-run and --select are for an API's tools, which are below apis/. Call this one without.")
    if dry_run:
        given["~dry_run"] = True
    if select:
        given["~select"] = select
    client = connect(context)
    if is_interactive() and not (yes or dry_run):
        tool = _tool_on(client.get(f"{route}/~help"), path)
        if tool.get("confirm") and not tool.get("mock"):
            confirm(f"{tool.get('endpoint', tool['path'])} is destructive. Call it?", yes)
    try:
        reply = client.fetch("POST", route or "/", msgspec.json.encode(given))
    except BridgeError as error:
        if error.body.code == "not_found" and not error.body.upstream:
            _tool_on(client.get(f"{route}/~help"), path)
        if error.body.code == "invalid_argument" and not error.body.upstream:
            raise invalid(f"{error} See `{command('help', path)}`.") from error
        raise
    print_json(msgspec.Raw(reply.content))
    if "x-specbridge-mock" in reply.headers:
        note("This reply is a mock, made from the API's description. Nothing was sent.")


def _tool_on(page: dict[str, Any], path: str) -> dict[str, Any]:
    """Refuses a node's page, more helpfully than the service's 404 does."""
    tools: list[dict[str, Any]] = [tool for tool in page["cmds"] if tool["path"] == f"/{page['node']['path']}"]
    if not tools:
        raise invalid(f"That is a node, not a tool. See what is in it with `{command('ls', path)}`.")
    return tools[0]
