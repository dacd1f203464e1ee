"""`context`: the entries that agents keep."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import typer

from app.cli.files import PIPE, forget, show_written, store, writing
from app.cli.invocation import Yes, confirm, connect, show
from app.cli.output import counted, local_time, note, print_json, say, table, table_or
from app.cli.stores import AnyNode, NodePath, add_mount, as_text, download_link, items_of, route, show_nodes, start_of
from app.core.errors import BridgeError, invalid

if TYPE_CHECKING:
    from app.cli.client import Client

commands = typer.Typer(name="context", help="Read and write what agents keep.", no_args_is_help=True)
add_mount(commands, "context")

EntryPath = Annotated[str, typer.Argument(metavar="ENTRY", help="Its path in the node, such as plans/q3.md.")]
IfVersion = Annotated[str | None, typer.Option(metavar="VERSION", help="Refuse unless the entry has this version.")]


@commands.command("ls")
def list_entries(context: typer.Context, node: AnyNode = None, folder: Annotated[str, typer.Argument()] = "") -> None:
    """List the contexts, or one level of one."""
    if node is None:
        show_nodes(context, "context")
    else:
        show(context, items_of(context, "context", node, "list", {"path": folder or None}), _entries_of(node))


@commands.command()
def search(context: typer.Context, node: NodePath, text: str) -> None:
    """Find entries by text in their paths or metadata."""
    show(context, items_of(context, "context", node, "search", {"query": text}), _entries_of(node))


@commands.command()
def get(
    context: typer.Context,
    node: NodePath,
    entry: EntryPath,
    file: Annotated[Path | None, typer.Argument(help="Where to write its bytes, or - for standard output.")] = None,
) -> None:
    """Show an entry, or download it."""
    client = connect(context)
    if file is None:
        show(context, client.post(route(node, "get"), {"path": entry}), _print_content)
        return
    with writing(file) as out:
        link = _link_to(client, node, entry)
        size = download_link(client, link, out) if link else out.write(_inline(client, node, entry))
    show_written(context, file, size)


@commands.command()
def put(
    context: typer.Context,
    node: NodePath,
    entry: EntryPath,
    file: Annotated[str, typer.Argument(help="Or - for standard input, or a ref:… to copy.")],
    content_type: Annotated[str | None, typer.Option("--type", help="Its media type. By default, by its name.")] = None,
    meta: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Metadata.")] = None,
    if_version: IfVersion = None,
) -> None:
    """Write a file as an entry."""
    client, given = connect(context), {"metadata": _pairs(meta or [])} | _expecting(if_version)
    with _content(client, node, entry, file) as content:
        given |= content | ({"contentType": content_type} if content_type else {})
        written = client.post(route(node, "write"), {"path": entry, "entry": given})
    show(context, written, f"Wrote {written['uri']}, version {written['version']}.")


@commands.command()
def tag(
    context: typer.Context,
    node: NodePath,
    entry: EntryPath,
    pairs: Annotated[list[str], typer.Argument(metavar="NAME=VALUE...")],
    if_version: IfVersion = None,
) -> None:
    """Add to an entry's metadata."""
    patch = {"metadata": _pairs(pairs)} | _expecting(if_version)
    changed = connect(context).post(route(node, "update"), {"path": entry, "patch": patch})
    show(context, changed, f"Changed {changed['uri']}, version {changed['version']}.")


@commands.command()
def rm(context: typer.Context, node: NodePath, entry: EntryPath, yes: Yes = False) -> None:
    """Delete an entry."""
    client = connect(context)
    confirm(f"Delete {entry}? No history is kept.", yes)
    show(context, client.post(route(node, "delete"), {"path": entry}), f"{entry} is gone.")


@commands.command()
def usage(context: typer.Context) -> None:
    """Show what each context and skillhub keeps in the database, mounted or not."""

    def row(each: dict[str, Any]) -> tuple[str, ...]:
        mounted = "yes" if each["mounted"] else "no"
        return each["path"], each["kind"], f"{each['entries']:,}", f"{each['bytes']:,}", mounted

    stores, heading = connect(context).items("/system/store/list", {}), ("NODE", "KIND", "ENTRIES", "BYTES", "MOUNTED")
    show(context, stores, lambda _: table_or("Nothing is kept.", list(map(row, stores)), heading))


@commands.command()
def purge(
    context: typer.Context,
    node: NodePath,
    kind: Annotated[Literal["context", "skillhub"], typer.Option(help="What was mounted there.")] = "context",
    yes: Yes = False,
) -> None:
    """Delete all that an unmounted context or skillhub left."""
    client = connect(context)
    confirm(f"Delete everything that was kept at {node}?", yes)
    emptied = client.post("/system/store/delete", {"path": node, "kind": kind})
    show(context, emptied, f"Deleted {counted(emptied['entries'], 'item')}.")


@contextmanager
def _content(client: "Client", node: str, entry: str, given: str) -> Iterator[dict[str, Any]]:
    """Gives an entry's fields. Small text goes in the call, for an approver to read. The rest is stored meanwhile."""
    from app.core.file_names import file_type
    from ingest.common.media import BYTES

    with ExitStack() as held:
        file = Path(given)
        if given == PIPE or (file.exists() and not file.is_file()):
            source = sys.stdin.buffer if given == PIPE else held.enter_context(file.open("rb"))
            file = Path(held.enter_context(TemporaryDirectory()), "piped")
            with file.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        named = next((each for name in (file.name, entry) if (each := file_type("", name)) != BYTES), None)
        if not given.startswith("ref:") and (text := as_text(start_of(file))) is not None:
            yield {"content": text, "contentType": named or "text/plain"}
            return
        # A plugin would store the ref itself, as text.
        if "link" not in client.get(route(node, "get/~help"))["cmds"][0].get("inputSchema", {}).get("properties", ()):
            raise invalid(f"{node} is not kept by Specbridge, so it takes only UTF-8 text of up to 1 MiB.")
        if given.startswith("ref:"):
            yield {"content": given}
            return
        path, is_held = store(client, file, is_piped=False)["path"], False
        try:
            yield {"content": f"ref:{path}", "contentType": named or BYTES}
        except BridgeError as error:
            if is_held := bool(error.body.approval):
                note(f"When you repeat the command, give ref:{path} in place of the file, and --type {named or BYTES}.")
            raise
        finally:
            if not is_held:
                forget(client, path)


def _entries_of(node: str) -> Callable[[Any], None]:
    def cells(entry: dict[str, Any]) -> tuple[str, ...]:
        path = entry["uri"].removeprefix(f"node://{node.strip('/').lower()}/")
        size, changed = f"{entry['size']:,}" if "size" in entry else "", entry["updatedAt"]
        metadata = " ".join(map("=".join, entry["metadata"].items()))
        return path, size, changed and local_time(changed), entry["version"], metadata

    def print_entries(entries: list[dict[str, Any]]) -> None:
        if entries:
            table(map(cells, entries), ("PATH", "BYTES", "CHANGED", "VERSION", "METADATA"), cut=True)
        else:
            say("No entries.")

    return print_entries


def _print_content(entry: dict[str, Any]) -> None:
    if isinstance(entry["content"], str):
        say(entry["content"].removesuffix("\n"))
    else:
        print_json(entry["content"])


def _link_to(client: "Client", node: str, entry: str) -> str | None:
    """Gives an entry's link. None if the context is a plugin's, which takes no `link`."""
    try:
        return str(client.post(route(node, "get"), {"path": entry, "link": True})["content"]["$ref"])
    except BridgeError as error:
        if error.body.details.get("arguments") != ["link"]:
            raise
        return None


def _inline(client: "Client", node: str, entry: str) -> bytes:
    content = client.post(route(node, "get"), {"path": entry})["content"]
    return content.encode() if isinstance(content, str) else msgspec.json.encode(content)


def _pairs(given: list[str]) -> dict[str, str]:
    if wrong := [each for each in given if "=" not in each[1:]]:
        raise invalid(f"Metadata is written NAME=VALUE, and {wrong[0]!r} is not.")
    return dict(each.split("=", 1) for each in given)


def _expecting(version: str | None) -> dict[str, Any]:
    return {} if version is None else {"ifVersion": version}
