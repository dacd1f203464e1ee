"""`mount`, `unmount`, `mounts`, `authorize` and `note`."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
import typer

from app.cli.advice import on_mount_error
from app.cli.failures import if_not_found
from app.cli.inputs import TreePath, json_object, place_of
from app.cli.invocation import Yes, confirm, connect, show
from app.cli.output import busy, command, local_time, note, say, styled, suggest, table, table_or
from app.core.errors import BridgeError, ErrorBody, invalid

commands = typer.Typer()

Kind = Literal["mcp", "http", "remote", "tool", "context", "directory"]
MountPath = Annotated[str, typer.Argument(help="Where in the tree, such as tools/docs.")]

URL_FIELDS = {"mcp": "url", "http": "endpoint", "remote": "baseUrl"}
NO_MOUNT = "Nothing is mounted there, or this key may not see it. See `specbridge mounts`."


@commands.command()
def mount(
    context: typer.Context,
    path: MountPath,
    server: Annotated[str | None, typer.Argument(metavar="[SERVER]", help="Its URL, or a plugin's id.")] = None,
    kind: Annotated[
        Kind | None, typer.Option(help="By default mcp for a URL, http with --tools, and tool for a plugin.")
    ] = None,
    description: Annotated[str | None, typer.Option(help="What agents read about it.")] = None,
    secret: Annotated[str | None, typer.Option(metavar="NAME", help="The stored secret to send it.")] = None,
    oauth: Annotated[bool, typer.Option("--oauth", help="Sign in to an MCP server with OAuth.")] = False,
    per_user: Annotated[bool, typer.Option("--per-user", help="Send each caller's own account.")] = False,
    tools: Annotated[str | None, typer.Option(metavar="FILE", help="A JSON array of an http node's tools.")] = None,
    allow_host: Annotated[bool, typer.Option("--allow-host", help="First put a remote's host on the list.")] = False,
    config: Annotated[str, typer.Option(metavar="JSON", help="Other fields of `config`, or @FILE.")] = "{}",
    virtualize: Annotated[str | None, typer.Option(metavar="JSON", help="Tools to hide, rename or describe.")] = None,
) -> None:
    """Mount an MCP server, HTTP tools, another gateway or a plugin. It replaces what is mounted there."""
    path, is_url = path.strip("/").lower(), "://" in (server or "")
    kind = kind or ("http" if tools else "mcp" if is_url or not server else "tool")
    if (kind == "directory") == bool(server) or (kind in URL_FIELDS and not is_url):
        raise invalid(
            "Give a server's whole URL, such as https://example.com/mcp, or a plugin's id. A directory takes none."
        )
    if kind == "http" and not tools:
        raise invalid("An http node needs --tools FILE. For an API that has a description, use `specbridge upload`.")
    given: dict[str, Any] = {
        URL_FIELDS.get(kind, "provider"): server,
        "skRef" if kind == "remote" else "authRef": secret,
    }
    given |= {"auth": oauth and "oauth", "perUser": per_user, "tools": tools and _array_in(tools)}
    host = urlsplit(server).hostname if server and is_url else None
    node = {
        "path": path,
        "kind": kind,
        "description": description or f"The tools of {host or server or path}",
        "config": {"kind": kind} | {name: value for name, value in given.items() if value} | json_object(config),
        "virtualize": virtualize and json_object(virtualize),
    }
    client = connect(context)
    if allow_host:
        client.post("/system/federation/add", {"host": host})
    with busy("Listing its tools"):
        mounted = client.post(f"/{path}/~register", node)
    show(context, mounted, _print_mount)


@commands.command()
def unmount(context: typer.Context, path: MountPath, yes: Yes = False) -> None:
    """Remove a mount, and the accounts that were connected to it."""
    client = connect(context)
    confirm(f"Unmount {path}? Calls to its tools will fail.", yes)
    with if_not_found(NO_MOUNT):
        show(context, client.post("/system/registry/delete", {"path": path}), f"Unmounted {path}.")


@commands.command()
def mounts(
    context: typer.Context,
    path: Annotated[str | None, typer.Argument(help="One mount, to show in full.")] = None,
    refresh: Annotated[bool, typer.Option("--refresh", help="List that mount's tools again first.")] = False,
) -> None:
    """List the mounts with their health, or show one."""
    client = connect(context)
    if path is None:
        if refresh:
            raise invalid("--refresh needs a mount's path.")
        nodes = [each for each in client.items("/system/registry/list", {}) if "health" in each]
        rows = [(each["path"], each["kind"], _state(each), each["health"]["tools"], _server(each)) for each in nodes]
        nothing = "Nothing is mounted. Add an MCP server with `specbridge mount PATH URL`."
        show(context, nodes, lambda _: table_or(nothing, rows, ("PATH", "KIND", "HEALTH", "TOOLS", "SERVER")))
        return
    with if_not_found(NO_MOUNT):
        if refresh:
            # Its failure is in the health that follows.
            with busy("Listing its tools"), suppress(BridgeError):
                client.get(f"/{path.strip('/')}/~help", {"refresh": 1})
        show(context, client.post("/system/registry/get", {"path": path}), _print_mount)


@commands.command()
def authorize(context: typer.Context, path: MountPath) -> None:
    """Print the address at which to sign in to a mounted MCP server."""
    with if_not_found(NO_MOUNT):
        answer = connect(context).post(f"/{path.strip('/')}/~authorize", {})
    show(context, answer, answer.get("authorizationUrl") or f"{path} is authorized.")
    if "authorizationUrl" in answer:
        note("Open it in a browser, within ten minutes.")


@commands.command("note")
def annotate(
    context: typer.Context,
    path: TreePath,
    text: Annotated[str | None, typer.Argument(help="Left out, the present note is shown.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the note.")] = False,
) -> None:
    """Set the note that agents read in the help of a node or a tool."""
    if remove and text:
        raise invalid("Give a text or --remove, and not both.")
    client = connect(context)
    name = "remove" if remove else "get" if text is None else "set"
    with if_not_found("There is no such path or note, or this key may not use it."):
        answer = client.post(f"/system/annotation/{name}", {"path": place_of(client, path), "text": text})
    show(context, answer, answer.get("text", "Removed the note."))


def _array_in(file: str) -> msgspec.Raw:
    try:
        content = Path(file).read_bytes()
        msgspec.json.decode(content, type=list[dict[str, Any]])
    except msgspec.MsgspecError as error:
        raise invalid(f"{file} must hold a JSON array of tools: {error}.") from None
    return msgspec.Raw(content)


def _print_mount(node: Mapping[str, Any]) -> None:
    path, health = node["path"], node.get("health")
    say(styled(path, bold=True), f" ({node['kind']}): ", node["description"])
    if health is None:
        return
    listed = f", listed {local_time(health['listedAt'])}" if "listedAt" in health else ""
    table([("Server", _server(node)), ("Health", _state(node)), ("Tools", f"{health['tools']:,}{listed}")], indent="  ")
    for warning in health.get("warnings", ()):
        note(warning)
    if "error" in health:
        advice = on_mount_error(msgspec.convert(health["error"], ErrorBody))
        note(advice.text)
        suggest(*advice.commands)
    elif health["tools"]:
        suggest(command("ls", path), command("key", "create", "my-agent", "--scope", f"{path}/**:read,call"))


def _state(node: Mapping[str, Any]) -> str:
    state = node["health"]["state"]
    return styled(state, fg={"ok": "green", "failing": "red"}.get(state, "yellow"))


def _server(node: Mapping[str, Any]) -> str:
    return str(node["config"].get(URL_FIELDS.get(node["kind"], "provider")) or node.get("deviceId", ""))
