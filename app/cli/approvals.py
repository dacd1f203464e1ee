"""`approval`: the calls that wait for someone to approve them."""

import unicodedata
from typing import Annotated, Any, Literal

import msgspec
import typer
from msgspec import Raw, Struct

from app.cli.failures import if_not_found
from app.cli.invocation import Yes, confirm, connect, is_interactive, show
from app.cli.output import local_time, say, table, table_or

commands = typer.Typer(name="approval", help="Read and decide held calls.", no_args_is_help=True)

UNKNOWN = "No approval that you may see has that id. `specbridge approval ls` shows the ids."
# Blank or without width, though Unicode counts them as letters, marks or symbols.
BLANKS = "\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0"

ApprovalId = Annotated[str, typer.Argument(metavar="ID", help="As `specbridge approval ls` shows it.")]
Note = Annotated[str | None, typer.Option(help="The caller is shown it.")]


class Exact(Struct):
    request: Raw = Raw(b"null")


@commands.command()
def ls(
    context: typer.Context,
    status: Annotated[
        Literal["pending", "approved", "denied", "used", "expired", "all"], typer.Option(help="Which to list.")
    ] = "pending",
) -> None:
    """List your own held calls and those that you may decide, newest first."""

    def print_approvals(listed: list[dict[str, Any]]) -> None:
        rows = [(a["id"], local_time(a["createdAt"]), a["status"], _asker(a), a["tool"]) for a in listed]
        nothing = "Nothing is waiting." if status == "pending" else "Nothing matches."
        table_or(nothing, rows, ("ID", "ASKED", "STATUS", "BY", "TOOL"))

    wanted = {"status": None if status == "all" else status}
    show(context, connect(context).items("/system/approval/list", wanted), print_approvals)


@commands.command("show")
def show_approval(context: typer.Context, approval_id: ApprovalId) -> None:
    """Show a held call, with the exact request that it would send."""
    show(context, _ask(context, "get", id=approval_id), _print_approval)


@commands.command()
def approve(context: typer.Context, approval_id: ApprovalId, note: Note = None, yes: Yes = False) -> None:
    """Let a held call be made, once. On a terminal, it shows the request and asks first."""
    if is_interactive() and not yes:
        _print_approval(_ask(context, "get", id=approval_id))
        confirm("Approve this call?", yes)
    done = f"Approved. Its caller can now repeat the call with the approval {approval_id}."
    show(context, _ask(context, "decide", id=approval_id, approve=True, note=note), done)


@commands.command()
def deny(context: typer.Context, approval_id: ApprovalId, note: Note = None) -> None:
    """Refuse a held call."""
    show(context, _ask(context, "decide", id=approval_id, approve=False, note=note), f"Denied {approval_id}.")


def _ask(context: typer.Context, tool: str, **arguments: Any) -> Raw:
    """Gives the reply as it came, so that the request's numbers keep their digits."""
    body = msgspec.json.encode(arguments)
    with if_not_found(UNKNOWN):
        return Raw(connect(context).fetch("POST", f"/system/approval/{tool}", body).content)


def _print_approval(content: Raw) -> None:
    approval = msgspec.json.decode(content)
    decided = "decidedBy" in approval and f"{local_time(approval['decidedAt'])} by {approval['decidedBy']}"
    rows = {
        "Id": approval["id"],
        "Status": approval["status"],
        "Tool": f"{approval['tool']} ({approval['effect']})",
        "Summary": approval["summary"],
        "Asked": f"{local_time(approval['createdAt'])} by {_asker(approval)}",
        "Expires": local_time(approval["expiresAt"]),
        "Also covers": "controls" in approval and msgspec.json.encode(approval["controls"]).decode(),
        "Decided": decided,
        "Note": approval.get("note"),
    }
    table(row for row in rows.items() if row[1])
    request = msgspec.json.format(bytes(msgspec.json.decode(content, type=Exact).request), indent=2).decode()
    say("\n", "".join(map(_visible, request)))


def _visible(character: str) -> str:
    """Gives JSON's escape for a character that cannot be seen."""
    is_unseen = not character.isprintable() or character in BLANKS or "VARIATION" in unicodedata.name(character, "")
    if character == "\n" or not is_unseen:
        return character
    return "".join(f"\\u{unit}" for unit in character.encode("utf-16-be").hex(" ", 2).split())


def _asker(approval: dict[str, Any]) -> str:
    who = approval.get("person", approval["owner"])
    return f"{who} through {approval['client']}" if "client" in approval else str(who)
