"""`specbridge toolset`: named choices of tools for MCP clients."""

from typing import Annotated, Any

import typer

from app.cli.failures import if_not_found
from app.cli.invocation import Yes, confirm, connect, show
from app.cli.output import command, counted, note, say, styled, suggest, table

commands = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Choose tools for MCP clients, across APIs and mounts.")
commands.add_typer(group, name="toolset")

Name = Annotated[str, typer.Argument(help="The tool set.")]
READERS = "catalog/response_*"


@group.command("set")
def write(
    context: typer.Context,
    name: Name,
    patterns: Annotated[list[str], typer.Argument(help="Paths of tools or nodes, such as 'apis/shop/**/list_*'.")],
    instructions: Annotated[str | None, typer.Option(metavar="TEXT", help="What a client tells its model.")] = None,
) -> None:
    """Create or replace a tool set."""
    client = connect(context)
    shown = client.post("/system/toolset/write", {"name": name, "tools": patterns, "instructions": instructions})
    show(context, shown, lambda _: _print_set(shown, client.url))


@group.command("show")
def show_one(context: typer.Context, name: Name) -> None:
    """Show a tool set's tools, and how to connect to it."""
    client = connect(context)
    with if_not_found(_absent(name)):
        shown = client.post("/system/toolset/get", {"name": name})
    show(context, shown, lambda _: _print_set(shown, client.url))


@group.command("ls")
def list_all(context: typer.Context) -> None:
    """List the tool sets."""
    items = connect(context).items("/system/toolset/list", {})
    rows = [(each["name"], " ".join(each["tools"])) for each in items]
    empty = f"There is none yet. Make one with `{command('toolset', 'set', 'NAME', 'PATTERN')}`."
    show(context, {"items": items}, (lambda _: table(rows, ("NAME", "PATTERNS"), cut=True)) if items else empty)


@group.command()
def rm(context: typer.Context, name: Name, yes: Yes = False) -> None:
    """Delete a tool set."""
    client = connect(context)
    confirm(f"Delete the tool set {name}? Its clients will get 404.", yes)
    with if_not_found(_absent(name)):
        show(context, client.post("/system/toolset/delete", {"name": name}), f"Deleted the tool set {name}.")


def _absent(name: str) -> str:
    return f"There is no tool set `{name}`, or this key may not administer it. See `specbridge toolset ls`."


def _print_set(shown: dict[str, Any], url: str) -> None:
    name, paths = shown["name"], shown["paths"]
    say(styled(name, bold=True), f": {counted(shown['count'], 'tool')}")
    for path in paths:
        say("  ", path.removeprefix("/"))
    if shown["count"] > len(paths):
        say(styled(f"… and {shown['count'] - len(paths):,} more.", dim=True))
    for pattern in shown.get("unmatched", ()):
        note(f"{pattern} matches no tool that this key may call. `specbridge tree` shows the paths.")
    if not any(pattern.strip("/").lower().startswith("catalog") for pattern in shown["tools"]):
        note(f"To let an agent read large replies, add the pattern '{READERS}'.")
    suggest(
        f"{url}/~mcp?set={name}",
        command("mcp", "--set", name),
        title="Connect a client, with a key of its own, to either:",
    )
