"""`login` and `logout`, and `client`: the OAuth clients that act for someone."""

from typing import Annotated, Any

import typer

from app.cli.failures import if_not_found
from app.cli.invocation import Yes, common, confirm, connect, show
from app.cli.output import local_time, note, table_or
from app.core.errors import BridgeError

commands = typer.Typer()
clients = typer.Typer(name="client", help="List and disconnect OAuth clients.", no_args_is_help=True)
commands.add_typer(clients)


@commands.command()
def login(
    context: typer.Context,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address to open.")] = False,
) -> None:
    """Sign in with a browser, so that commands need no key."""
    from app.cli.connecting import client_with, login_for, remarks_on
    from app.cli.consenting import log_in

    saved = login_for(common(context).url)
    log_in(saved, opens_browser=not no_browser)
    access = client_with(saved).get("/~access")
    show(context, access | {"url": saved.url}, f"Logged in to {saved.url} as {access.get('person', access['owner'])}.")
    for remark in remarks_on(saved):
        note(remark)


@commands.command()
def logout(context: typer.Context) -> None:
    """End the login, here and at the service."""
    from app.cli.connecting import login_for

    saved = login_for(common(context).url)
    tokens = saved.forget() if saved.file.exists() else None
    try:
        if tokens:
            saved.revoke(tokens)
    except BridgeError as error:
        advice = "The login is deleted here, but the service was not told. Disconnect it in the console."
        error.body.message = f"{advice} {error.body.message}"
        raise
    text = f"Logged out of {saved.url}." if tokens else f"There is no login for {saved.url}."
    show(context, {"url": saved.url, "wasLoggedIn": bool(tokens)}, text)


@clients.command("ls")
def list_clients(
    context: typer.Context,
    everyone: Annotated[bool, typer.Option("--all", help="Everyone's, for an admin.")] = False,
) -> None:
    """List the clients that act for you."""

    def print_clients(grants: list[dict[str, Any]]) -> None:
        rows = [(g["id"], g["clientName"], g["holder"], local_time(g["renewedAt"]), _reach(g)) for g in grants]
        table_or("No client is connected.", rows, ("ID", "CALLS ITSELF", "ACTS FOR", "RENEWED", "MAY"))

    with if_not_found("Listing everyone's clients takes `admin` on system/grant."):
        show(context, connect(context).items("/system/grant/list", {"all": everyone}), print_clients)


@clients.command("rm")
def disconnect(
    context: typer.Context,
    grant_id: Annotated[str, typer.Argument(metavar="ID", help="As `specbridge client ls` shows it.")],
    yes: Yes = False,
) -> None:
    """Disconnect a client. Its tokens stop working at once."""
    confirm(f"Disconnect {grant_id}?", yes)
    with if_not_found("None of your clients has that id. `specbridge client ls` shows the ids."):
        show(context, connect(context).post("/system/grant/delete", {"id": grant_id}), f"Disconnected {grant_id}.")


def _reach(grant: dict[str, Any]) -> str:
    narrowing = grant.get("narrowing", {"admin": True})
    parts = (
        ", ".join(narrowing.get("paths", ["all APIs"])),
        "effects" in narrowing and f"only {', '.join(narrowing['effects'])} tools",
        narrowing.get("admin") and "admin too",
        grant["resource"] and f"at {grant['resource']}",
    )
    return "; ".join(part for part in parts if part)
