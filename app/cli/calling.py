"""The `call` command."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import typer

from app.cli.advice import Advice, commands_for, on_error, on_mount_error
from app.cli.failures import print_error
from app.cli.files import download, forget, with_files_stored, writing
from app.cli.inputs import TreePath, json_object, place_of, tree_path
from app.cli.invocation import Yes, common, confirm, connect, is_interactive
from app.cli.output import busy, command, note, print_json
from app.cli.text import clean
from app.core.errors import BridgeError, invalid

if TYPE_CHECKING:
    from app.cli.client import Client, Reply

commands = typer.Typer()


@commands.command()
def call(
    context: typer.Context,
    path: TreePath,
    arguments: Annotated[str, typer.Argument(help="A JSON object, @FILE, or - for standard input.")] = "{}",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the request without sending it.")] = False,
    select: Annotated[str | None, typer.Option(metavar="JMESPATH", help="Keep only this part of the reply.")] = None,
    pages: Annotated[int | None, typer.Option(min=1, help="Read up to this many pages of a list.")] = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="Print a stream's events as they come, one to a line.")
    ] = False,
    wait: Annotated[float | None, typer.Option(metavar="SECONDS", min=0, help="Wait for an accepted job.")] = None,
    after: Annotated[str | None, typer.Option("--next", metavar="NEXT", help="Go on from a result's `next`.")] = None,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="The time that the call may take.")] = None,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the reply's body here, or to -.")] = None,
    approval: Annotated[str | None, typer.Option(metavar="ID", help="Make a held call that was approved.")] = None,
    delivery: Annotated[
        Literal["realtime", "mailbox", "fallback"] | None,
        typer.Option(help="For a device's tool: mailbox queues the call, and fallback does if the device is away."),
    ] = None,
    ttl: Annotated[int | None, typer.Option(metavar="SECONDS", help="How long a queued call may wait.")] = None,
    idempotency_key: Annotated[
        str | None, typer.Option(metavar="KEY", help="A repeat with this key is not queued again.")
    ] = None,
    yes: Yes = False,
) -> None:
    """Call a tool, and print its reply as JSON.

    Where the body takes a file, "@FILE" sends that one.
    """
    given: dict[str, Any] = json_object(arguments)
    is_builtin = tree_path(path).lower().startswith(("/catalog", "/system"))
    options = {"dry_run": dry_run, "select": select, "pages": pages, "wait": wait, "next": after, "timeout": timeout}
    chosen: dict[str, Any] = {
        name: value for name, value in options.items() if value is not None and value is not False
    }
    if delivery:
        chosen["delivery"] = {"mode": delivery, "ttlSeconds": ttl, "idempotencyKey": idempotency_key}
    elif ttl is not None or idempotency_key is not None:
        raise invalid("--ttl and --idempotency-key are for a queued call. Give --delivery too.")
    if (chosen or follow or output) and is_builtin:
        option = next(iter(chosen), "follow" if follow else "output").replace("_", "-")
        raise invalid(
            f"--{option} is for an API's tools, which are below apis/, and for mounted ones. Call this one without."
        )
    if output and (dry_run or select or follow):
        raise invalid("--output writes the reply as it is. With --dry-run, --select or --follow, redirect with > FILE.")
    given |= {f"~{name}": value for name, value in chosen.items()}
    if approval:
        given["~approval"] = approval
    if follow:
        given.setdefault("~stream", True)
    client = connect(context)
    route = place_of(client, path)
    is_api = route.lower().startswith("/apis/")
    if is_interactive() and not (yes or dry_run or approval):
        tool = _tool_on(client.get(f"{route}/~help"), path)
        if tool.get("confirm") and tool.get("mock"):
            # Nobody was asked, so it must not become a real call if mock mode is turned off meanwhile.
            given.setdefault("~expect", {"mock": True})
        elif tool.get("confirm"):
            confirm(f"{tool.get('endpoint', tool['path'])} is destructive. Call it?", yes)
    try:
        with ExitStack() as stack:
            # Opened first, so that no call is made whose reply has nowhere to go.
            out = stack.enter_context(writing(output)) if output else None
            if is_api and b'"@' in bytes(given.get("body", b"")):
                schema = _tool_on(client.get(f"{route}/~help"), path)["inputSchema"]
                given["body"] = stack.enter_context(with_files_stored(client, given["body"], schema))
            if follow and not (dry_run or select):
                headers = _print_events(client, route, msgspec.json.encode(given))
            else:
                with busy("Reading pages" if pages else "Waiting for the API"):
                    reply = client.fetch(
                        "POST", route or "/", msgspec.json.encode(given | ({"~save": True} if out else {}))
                    )
                headers = reply.headers
                if out:
                    _write_saved(client, reply, out)
                else:
                    print_json(msgspec.Raw(reply.content))
    except BridgeError as error:
        if error.body.code == "not_found" and not error.body.upstream:
            _tool_on(client.get(f"{route}/~help"), path)
        if error.body.code == "invalid_argument" and not error.body.upstream:
            error.body.message += f" See `{command('help', path)}`."
        if common(context).as_json or is_builtin or not route:
            raise
        print_error(_advice_on(error, client, route.split("/")[2].lower()) if is_api else on_mount_error(error.body))
        raise typer.Exit(1) from error
    if "x-specbridge-mock" in headers:
        note("This reply is a mock, made from the API's description. Nothing was sent.")
    if notice := headers.get("x-specbridge-notice"):
        note(notice.encode("latin-1").decode(errors="replace"))
    if headers.get("x-tb-delivery") == "mailbox":
        note(f"It is queued. Follow it with `{command('operation', 'get', 'ID', '--wait', '60')}`.")
    if handle := headers.get("x-specbridge-next"):
        note(f"There is more to come. Repeat the command with --next {handle}")
    if "x-specbridge-incomplete" in headers:
        raise typer.Exit(1)


def _write_saved(client: "Client", reply: "Reply", out: IO[bytes]) -> None:
    saved = msgspec.json.decode(reply.content)
    if not isinstance(saved, dict) or "fileRef" not in saved:
        handle = reply.headers.get("x-specbridge-next")
        advice = f" The job is still running: repeat the command with --next {handle}" if handle else ""
        raise BridgeError("unavailable", f"The API gave nothing to write.{advice}", reason="nothing_saved")
    path = saved["fileRef"]["path"]
    try:
        download(client, path, out)
    except (BridgeError, OSError):
        note(f"The call was made, and its reply is stored. Get it with `{command('file', 'get', path, 'FILE')}`.")
        raise
    forget(client, path)


def _print_events(client: "Client", route: str, arguments: bytes) -> dict[str, str]:
    """Prints a line of JSON for each event, and returns the reply's headers."""
    with client.open("POST", route, arguments, headers={"Accept": "text/event-stream"}) as response:
        for fields, data in client.events(response):
            if fields.get("event") == "specbridge-error":
                raise client.refusal(503, data)
            try:
                value = msgspec.json.decode(data, type=msgspec.Raw)
            except msgspec.DecodeError:
                value = msgspec.Raw(msgspec.json.encode(data.decode(errors="replace")))
            typer.echo(clean(msgspec.json.encode(fields | {"data": value} if fields else value).decode()).encode())
        return {name.lower(): value for name, value in response.getheaders()}


def _advice_on(error: BridgeError, client: "Client", spec: str) -> Advice:
    """Advises on a failed call. If a credential is lacking, the spec's own problems say best how to bind it."""
    advice = on_error(error.body, spec)
    details = error.body.details
    # Some APIs answer 403, not 401, to a call without a credential.
    is_turned_away = details.get("status") in (401, 403)
    if error.body.reason == "upstream_refused" and is_turned_away and not details.get("credentialSent"):
        # A key that does not administer the spec cannot read its problems.
        with suppress(BridgeError):
            collections = client.get(f"/admin/specs/{spec}")["collections"]
            problems = [p for each in collections for p in each["problems"] if p.get("reason") == "no_credential"]
            return Advice(advice.text, tuple(commands_for(problems, spec)) or advice.commands)
    return advice


def _tool_on(page: dict[str, Any], path: str) -> dict[str, Any]:
    """Returns the tool that a help page describes. For a node's page it says so, which the service's 404 does not."""
    tools: list[dict[str, Any]] = [tool for tool in page["cmds"] if tool["path"] == f"/{page['node']['path']}"]
    if not tools:
        raise invalid(f"That is a node, not a tool. See what is in it with `{command('ls', path)}`.")
    return tools[0]
