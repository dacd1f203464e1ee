"""Finding and reading tools: `ls`, `tree`, `search` and `help`."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import typer

from app.cli.help_page import print_help, print_listing
from app.cli.inputs import TreePath, place_of
from app.cli.invocation import common, connect, show
from app.cli.output import Styled, command, note, one_line, say, styled, suggest, table
from app.core.errors import invalid

commands = typer.Typer()


@commands.command()
def ls(context: typer.Context, path: TreePath = "apis") -> None:
    """List the specs, or what is at a path."""
    client = connect(context)
    page = client.get(f"{place_of(client, path)}/~help")
    show(context, page.get("children") or page["cmds"], lambda _: print_listing(page))


@commands.command()
def tree(
    context: typer.Context,
    path: TreePath = "",
    depth: Annotated[int, typer.Option(min=1, max=8, help="Levels to show.")] = 2,
) -> None:
    """Show the nodes below a path."""
    client = connect(context)
    top = client.get(f"{place_of(client, path)}/~tree", {"depth": depth})
    show(context, top, lambda _: table(_branches(top, 0), cut=True))


def _branches(node: dict[str, Any], level: int) -> Iterator[tuple[str, str]]:
    more = " …" if node.get("truncated") else ""
    yield Styled(f"{'  ' * level}{one_line(node['path']) or '/'}{more}"), node["description"]
    for child in node.get("children", ()):
        yield from _branches(child, level + 1)


@commands.command()
def search(
    context: typer.Context,
    words: Annotated[list[str], typer.Argument(help="What you want to do, in plain words.")],
    also: Annotated[list[str] | None, typer.Option(metavar="WORDS", help="The same need in other words.")] = None,
    spec: Annotated[str | None, typer.Option(help="Only this spec.")] = None,
    tag: Annotated[str | None, typer.Option(help="Only this tag.")] = None,
    method: Annotated[str | None, typer.Option(help="Only this HTTP method.")] = None,
    effect: Annotated[Literal["read", "write", "destructive"] | None, typer.Option(help="Only this effect.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=50, help="How many to show.")] = 10,
) -> None:
    """Find endpoints for a task, best first."""
    arguments = {"query": " ".join(words), "spec": spec, "tag": tag, "method": method, "effect": effect, "limit": limit}
    client = connect(context)
    show(context, client.post("/catalog/search", arguments | {"queries": also}), _print_hits)
    if not common(context).as_json:
        status = client.post("/catalog/info", {}).get("search", {})
        if status.get("meaning") == "indexing":
            note("Search by meaning is still getting ready, so this went mostly by words.")
        elif status.get("reason") == "model_unavailable":
            note(f"This went by words alone. {status['message']}")


def _print_hits(found: dict[str, Any]) -> None:
    hits = found["endpoints"]
    if not hits:
        say("Nothing matches. Try other words or fewer options, or browse with `specbridge ls`.")
        if specs := found.get("nearest", {}).get("specs"):
            say(f"The nearest specs: {', '.join(specs)}.")
        return
    if found.get("weak"):
        note("Nothing fits well. These are the nearest.")
    for hit in hits:
        say(styled(hit["toolPath"].removeprefix("/"), bold=True))
        endpoint = [styled(f"{hit['method']} {hit['path']}", dim=True)] if hit["path"] != hit["toolPath"] else []
        table([(*endpoint, hit["summary"])], indent="  ", cut=True)
    suggest(command("help", hits[0]["toolPath"].removeprefix("/")))


@commands.command("help")
def describe(
    context: typer.Context,
    path: TreePath = "",
    md: Annotated[bool, typer.Option("--md", help="As an agent reads it, in Markdown.")] = False,
    dsl: Annotated[bool, typer.Option("--dsl", help="As an agent reads it, in the compact Help DSL.")] = False,
    schemas: Annotated[bool, typer.Option("--schemas", help="With the schema of each of a node's tools.")] = False,
) -> None:
    """Describe a tool or a node, with an example call."""
    as_json = common(context).as_json
    if md + dsl + as_json > 1:
        raise invalid("Choose one of --md, --dsl and --json.")
    client = connect(context)
    route, query = f"{place_of(client, path)}/~help", {"schemas": 1 if schemas else None}
    if md or dsl or (schemas and not as_json):
        reply = client.fetch("GET", route, query=query, accept="text/plain" if dsl else "text/markdown")
        say(reply.content.decode(errors="replace").rstrip("\n"))
    else:
        show(context, client.get(route, query), print_help)
