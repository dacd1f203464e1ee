"""`key`: the keys that callers use."""

import shlex
import shutil
import sysconfig
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from app.cli.failures import if_not_found
from app.cli.inputs import moment, place_of
from app.cli.invocation import Yes, confirm, connect, show
from app.cli.output import local_time, note, print_json, say, styled, table
from app.cli.scopes import Allowed, Denied, Held, ReadOnly, Specs, scopes_from, spec_paths, worded
from app.core.errors import BridgeError, invalid

commands = typer.Typer(name="key", help="Create and manage callers' keys.", no_args_is_help=True)

KeyId = Annotated[str, typer.Argument(metavar="ID", help="As `specbridge key ls` shows it.")]


@commands.command()
def create(
    context: typer.Context,
    owner: Annotated[str, typer.Argument(help="Who it is for, as the audit will show it.")] = "agent",
    spec: Specs = None,
    read_only: ReadOnly = False,
    scope: Allowed = None,
    deny: Denied = None,
    approve: Held = None,
    expires: Annotated[str | None, typer.Option(metavar="WHEN", help="A span such as 30d, or a date.")] = None,
    rate_limit: Annotated[str | None, typer.Option(metavar="RATE", help="Such as 60/minute.")] = None,
    description: Annotated[str | None, typer.Option(help="What it is for.")] = None,
) -> None:
    """Create a key, and print an MCP configuration that uses it. --spec, --scope and --deny can be repeated."""
    scopes = scopes_from(spec, read_only, scope, deny, approve)
    fields = {"owner": owner, "scopes": scopes, "description": description, "rateLimit": rate_limit}
    client = connect(context)
    issued = client.post("/system/sk/write", fields | {"expiresAt": expires and moment(expires, ago=False)})
    _show_new(context, issued, client.url)
    for path in spec_paths(spec):
        try:
            client.get(f"/{path}/~tree", {"depth": 1})
        except BridgeError:
            note(f"There is nothing at {path} yet. `specbridge ls` lists the specs.")


@commands.command()
def rotate(context: typer.Context, key_id: KeyId, yes: Yes = False) -> None:
    """Give a key a new secret, and keep all else. The old one stops at once, as do clients that connected with it."""
    confirm(f"Replace the secret of the key of {_ask(context, 'get', key_id)['owner']}?", yes)
    _show_new(context, _ask(context, "rotate", key_id), connect(context).url)


def _show_new(context: typer.Context, issued: dict[str, Any], url: str) -> None:
    server = {"type": "http", "url": f"{url}/~mcp", "headers": {"Authorization": f"Bearer {issued['secret']}"}}
    show(context, issued | {"mcp": {"mcpServers": {"specbridge": server}}}, lambda made: _print_new(made, url))


def _print_new(issued: dict[str, Any], url: str) -> None:
    secret = issued["secret"]
    _print_key(issued["key"])
    say("\n", styled("The key, shown this once:", bold=True), " ", secret)
    say("\n", styled("MCP over HTTP", bold=True), " (Claude Code's .mcp.json, Cursor's mcp.json):")
    print_json(issued["mcp"])
    say("\n", styled("MCP over standard input", bold=True), " (Claude Desktop, and any client that runs a command):")
    server = {"command": _program(), "args": ["mcp"], "env": {"SPECBRIDGE_URL": url, "SPECBRIDGE_KEY": secret}}
    print_json({"mcpServers": {"specbridge": server}})
    say("\n", styled("Or in one line:", bold=True))
    words = ["claude", "mcp", "add", "--transport", "http", "specbridge", f"{url}/~mcp"]
    say("  ", shlex.join([*words, "--header", f"Authorization: Bearer {secret}"]))


def _program() -> str:
    """Returns this command's full path, since desktop clients do not start with the shell's PATH."""
    return shutil.which("specbridge", path=sysconfig.get_path("scripts")) or shutil.which("specbridge") or "specbridge"


@commands.command()
def ls(
    context: typer.Context,
    spec: Annotated[str | None, typer.Option(help="Only the keys whose scopes name this spec.")] = None,
) -> None:
    """List the keys."""

    def print_keys(keys: list[dict[str, Any]]) -> None:
        rows = [(key["id"], key["owner"], _state(key), "; ".join(map(worded, key["scopes"]))) for key in keys]
        table(rows, ("ID", "OWNER", "STATE", "SCOPES"))

    show(context, connect(context).items("/system/sk/list", {"spec": spec}), print_keys)


@commands.command("show")
def show_key(context: typer.Context, key_id: KeyId) -> None:
    """Show a key, without its secret."""
    show(context, _ask(context, "get", key_id), _print_key)


@commands.command("set")
def set_key(
    context: typer.Context,
    key_id: KeyId,
    owner: Annotated[str | None, typer.Option(help="Who it is for, as the audit will show it.")] = None,
    expires: Annotated[str | None, typer.Option(metavar="WHEN", help="A span such as 30d, a date, or never.")] = None,
    rate_limit: Annotated[str | None, typer.Option(metavar="RATE", help="Such as 60/minute, or none.")] = None,
    description: Annotated[str | None, typer.Option(help="What it is for.")] = None,
) -> None:
    """Change a key's owner, expiry, rate limit or description. Its secret stays the same."""
    patch: dict[str, str | None] = {}
    if owner is not None:
        patch["owner"] = owner
    if expires is not None:
        patch["expiresAt"] = None if expires == "never" else moment(expires, ago=False)
    if rate_limit is not None:
        patch["rateLimit"] = None if rate_limit == "none" else rate_limit
    if description is not None:
        patch["description"] = description or None
    if not patch:
        raise invalid("Give what to change: --owner, --expires, --rate-limit or --description.")
    show(context, _ask(context, "update", key_id, patch=patch), _print_key)


@commands.command()
def whoami(
    context: typer.Context, path: Annotated[str, typer.Argument(help="A spec or a tool to ask about.")] = ""
) -> None:
    """Show which key or login is in use, and what it may administer and call."""

    def print_access(access: dict[str, Any]) -> None:
        rows = [
            ("Id", access["id"]),
            ("Owner", access["owner"]),
            *((name.title(), access[name]) for name in ("person", "client") if name in access),
            ("From", client.key_source),
            ("Admin routes", ", ".join(access["admin"]) or "none"),
        ]
        table(rows + [("May call", tool) for tool in access["tools"]])

    client = connect(context)
    show(context, client.get("/~access", {"path": place_of(client, path)}), print_access)


@commands.command()
def disable(context: typer.Context, key_id: KeyId) -> None:
    """Refuse a key until it is enabled again."""
    show(context, _ask(context, "update", key_id, patch={"disabled": True}), f"Disabled {key_id}.")


@commands.command()
def enable(context: typer.Context, key_id: KeyId) -> None:
    """Accept a disabled key again."""
    show(context, _ask(context, "update", key_id, patch={"disabled": False}), f"Enabled {key_id}.")


@commands.command()
def rm(context: typer.Context, key_id: KeyId, yes: Yes = False) -> None:
    """Revoke a key for good."""
    # Deleting what is absent succeeds, which would let a mistyped id pass for a revoked key.
    confirm(f"Revoke the key of {_ask(context, 'get', key_id)['owner']} for good?", yes)
    show(context, _ask(context, "delete", key_id), f"Revoked {key_id}.")


def _ask(context: typer.Context, tool: str, key_id: str, **more: Any) -> Any:
    with if_not_found("No key has that id, or this key may not manage keys. `specbridge key ls` shows the ids."):
        return connect(context).post(f"/system/sk/{tool}", {"id": key_id, **more})


def _print_key(key: dict[str, Any]) -> None:
    rows = [("Id", key["id"]), ("Owner", key["owner"]), ("State", _state(key))]
    rows += [("Scope", worded(scope)) for scope in key["scopes"]]
    rows += [(label, key[name]) for label, name in (("Rate", "rateLimit"), ("About", "description")) if name in key]
    table([*rows, ("Created", local_time(key["createdAt"]))])


def _state(key: dict[str, Any]) -> str:
    if key.get("disabled"):
        return "disabled"
    if "expiresAt" not in key:
        return "active"
    is_past = datetime.fromisoformat(key["expiresAt"]) <= datetime.now(UTC)
    return f"{'expired' if is_past else 'active until'} {local_time(key['expiresAt'])}"
