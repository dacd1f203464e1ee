"""`account`: one's own credentials, for the APIs that are called as each person."""

from typing import Annotated, Any

import typer

from app.cli.failures import if_not_found
from app.cli.invocation import Yes, confirm, connect, show
from app.cli.output import local_time, note, table_or
from app.cli.secrets import read_value

commands = typer.Typer(name="account", help="Connect your own accounts with APIs.", no_args_is_help=True)

Spec = Annotated[str, typer.Argument(help="As `specbridge account ls` shows it.")]
Scheme = Annotated[str | None, typer.Option(help="Only where the API takes several kinds of account.")]


@commands.command()
def ls(context: typer.Context) -> None:
    """List your accounts, and those that you could connect."""

    def print_accounts(listed: dict[str, Any]) -> None:
        rows = [
            (each["domain"], each["scheme"], local_time(each["connectedAt"]), ", ".join(each.get("origins", ())))
            for each in listed["items"]
        ]
        rows += [(each["domain"], each["scheme"], "no", "") for each in listed["missing"]]
        table_or("None of your APIs asks for an account.", rows, ("SPEC", "SCHEME", "CONNECTED", "SENT ONLY TO"))

    client, route = connect(context), "/system/account/list"
    first = client.post(route, {})
    items = client.items(route, {}) if "cursor" in first else first["items"]
    show(context, {"items": items, "missing": first.get("missing", [])}, print_accounts)


@commands.command("connect")
def link(context: typer.Context, spec: Spec, scheme: Scheme = None) -> None:
    """Print a link at which you sign in to the API."""
    made = connect(context).post("/system/account/connect", {"domain": spec, "scheme": scheme})
    show(context, made, made["url"])
    note(f"Open it by {local_time(made['expiresAt'])}. It works only for you.")


@commands.command("set")
def store(context: typer.Context, spec: Spec, scheme: Scheme = None) -> None:
    """Store your own token, from a hidden prompt or standard input."""
    client = connect(context)
    account = {"domain": spec, "scheme": scheme, "value": read_value(f"Your token for {spec}")}
    show(context, client.post("/system/account/set", account), f"Connected your {spec} account.")


@commands.command()
def rm(context: typer.Context, spec: Spec, scheme: Scheme = None, yes: Yes = False) -> None:
    """Forget your account with an API."""
    confirm(f"Forget your {spec} account?", yes)
    done = f"Forgot your {spec} account. Its token stays valid at the API until you revoke it there."
    with if_not_found("You have no such account. `specbridge account ls` shows yours."):
        show(context, connect(context).post("/system/account/delete", {"domain": spec, "scheme": scheme}), done)
