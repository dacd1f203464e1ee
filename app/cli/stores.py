"""What the `context` and `skillhub` commands share: mounting a node, finding such nodes, and downloading a link."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import typer

from app.cli.files import download
from app.cli.invocation import connect, show
from app.cli.output import command, say, suggest, table
from app.core.errors import invalid

if TYPE_CHECKING:
    from app.cli.client import Client

INLINE_BYTES = 1024 * 1024
OWN_NODES = ("apis", "catalog", "system")
ABOUT = {"context": "Notes, files and data that agents keep.", "skillhub": "Skills for agents."}
NAMED_BY = {"context": "uri", "skillhub": "id"}
FIRST_STEP = {"context": ("put", "NAME", "FILE"), "skillhub": ("publish", "FOLDER")}

NodePath = Annotated[str, typer.Argument(metavar="NODE", help="Where it is mounted, such as team/notes.")]
AnyNode = Annotated[str | None, typer.Argument(metavar="[NODE]", help="Leave it out to list the nodes.")]


def route(node: str, name: str) -> str:
    return f"/{node.strip('/')}/{name}"


def add_mount(commands: typer.Typer, kind: str) -> None:
    usual = ABOUT[kind]

    @commands.command(help=f"Mount a {kind}, in the service's own store or in an S3 bucket.")
    def mount(
        context: typer.Context,
        node: NodePath,
        about: Annotated[str, typer.Option(metavar="TEXT", help="What it holds. Agents find it by this.")] = usual,
        read_only: Annotated[bool, typer.Option("--read-only", help="Refuse every change.")] = False,
        ttl: Annotated[int | None, typer.Option(min=1, metavar="SECONDS", help="Unmount it after this long.")] = None,
        s3: Annotated[str | None, typer.Option("--s3", metavar="URL", help="An S3 server's endpoint.")] = None,
        bucket: Annotated[str | None, typer.Option(help="With --s3.")] = None,
        secret: Annotated[str | None, typer.Option(help="With --s3: the secret that holds its keys.")] = None,
        region: Annotated[str | None, typer.Option(help="With --s3.")] = None,
        prefix: Annotated[str | None, typer.Option(help="With --s3: a folder of the bucket.")] = None,
    ) -> None:
        place = _given(endpoint=s3, bucket=bucket, region=region, prefix=prefix)
        if (place or secret) and not (s3 and bucket and secret):
            raise invalid("A bucket needs --s3, --bucket and --secret together.")
        provider = "s3" if s3 else "storage"
        config = _given(kind=kind, provider=provider, providerConfig=place, authRef=secret, readOnly=read_only, ttl=ttl)
        body = {"path": node.strip("/"), "kind": kind, "description": about, "config": config}

        def print_mounted(mounted: dict[str, Any]) -> None:
            say(f"Mounted /{mounted['path']}.")
            verb, *rest = ("ls",) if read_only else FIRST_STEP[kind]
            suggest(command(kind, verb, mounted["path"], *rest))

        show(context, connect(context).post(route(node, "~register"), body), print_mounted)


def show_nodes(context: typer.Context, kind: str) -> None:
    def print_nodes(nodes: list[dict[str, Any]]) -> None:
        if nodes:
            table([(each["path"], each["description"]) for each in nodes], ("NODE", "HOLDS"), cut=True)
        else:
            say(f"This key sees no {kind}. Mount one with `specbridge {kind} mount NODE`.")

    client = connect(context)
    tops = [each for each in client.get("/~help")["children"] if each["path"] not in OWN_NODES]
    trees = [
        client.get(route(top["path"], "~tree"), {"depth": 8}) if top["kind"] == "directory" else top for top in tops
    ]
    show(context, [node for tree in trees for node in _nodes(tree) if node["kind"] == kind], print_nodes)


def items_of(context: typer.Context, kind: str, node: str, name: str, arguments: dict[str, Any]) -> list[Any]:
    """Gives every page of `list` or `search`, which nodes of both kinds have."""
    items = connect(context).items(route(node, name), arguments)
    if not all(isinstance(each, dict) and NAMED_BY[kind] in each for each in items):
        raise invalid(f"{node} is not a {kind}. `specbridge {kind} ls` lists those.")
    return items


def download_link(client: "Client", link: str, out: IO[bytes]) -> int:
    """Asks the service that the command speaks to, whatever address the link has."""
    return download(client, link.rpartition("/~ref/")[2], out, "/~ref")


def as_text(content: bytes) -> str | None:
    """Decodes a file's content. None for what has to go as a stored file."""
    with suppress(UnicodeError):
        if len(content) <= INLINE_BYTES and b"\0" not in content and not content.startswith(b"ref:"):
            return content.decode()
    return None


def start_of(file: Path) -> bytes:
    """Reads enough for `as_text`."""
    with file.open("rb") as content:
        return content.read(INLINE_BYTES + 1)


def _nodes(tree: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield {name: tree[name] for name in ("path", "kind", "description")}
    for child in tree.get("children", ()) if tree["kind"] == "directory" else ():
        yield from _nodes(child)


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
