"""`role` and `person`: what people may do, and who has signed in."""

from typing import Annotated, Any

import typer

from app.cli.failures import if_not_found
from app.cli.invocation import Yes, confirm, connect, show
from app.cli.output import local_time, print_json, table, table_or
from app.cli.scopes import Allowed, Denied, Held, ReadOnly, Specs, scopes_from, worded
from app.core.errors import BridgeError, invalid

commands = typer.Typer()
roles = typer.Typer(name="role", help="Say what people who sign in may do.", no_args_is_help=True)
people = typer.Typer(name="person", help="List and remove those who have signed in.", no_args_is_help=True)
commands.add_typer(roles)
commands.add_typer(people)

NO_ROLE = "No role has that name, or you may not manage roles. `specbridge role ls` shows the names."

Who = Annotated[str, typer.Argument(metavar="PERSON", help="An id or a name, as `specbridge person ls` shows them.")]


@roles.command("set")
def set_role(
    context: typer.Context,
    name: str,
    match: Annotated[
        list[str] | None,
        typer.Option(metavar="CLAIM=VALUE", help="Such as groups=dev. All claims must fit, each by any of its values."),
    ] = None,
    anyone: Annotated[bool, typer.Option("--anyone", help="Match all who can sign in at the provider.")] = False,
    spec: Specs = None,
    read_only: ReadOnly = False,
    scope: Allowed = None,
    deny: Denied = None,
    approve: Held = None,
    description: Annotated[str | None, typer.Option(help="What it is for.")] = None,
) -> None:
    """Create a role, or replace it whole. --match, --spec, --scope and --deny can be repeated."""
    if bool(match) == anyone:
        raise invalid("Say whom the role is for, with either --match CLAIM=VALUE or --anyone.")
    scopes = scopes_from(spec, read_only, scope, deny, approve)
    role = {"name": name, "match": _claims(match or []), "scopes": scopes, "description": description}
    show(context, connect(context).post("/system/role/write", role), _print_role)


def _claims(pairs: list[str]) -> dict[str, str | list[str]]:
    wanted: dict[str, list[str]] = {}
    for pair in pairs:
        claim, _, value = pair.partition("=")
        if not (claim and value):
            raise invalid(f"--match takes CLAIM=VALUE, like groups=dev, and not {pair!r}.")
        wanted.setdefault(claim, []).append(value)
    return {claim: values if len(values) > 1 else values[0] for claim, values in wanted.items()}


@roles.command("ls")
def list_roles(context: typer.Context) -> None:
    """List the roles."""

    def print_roles(listed: list[dict[str, Any]]) -> None:
        rows = [(role["name"], _matching(role), "; ".join(map(worded, role["scopes"]))) for role in listed]
        table_or("There is no role, so nobody can sign in.", rows, ("NAME", "MATCHES", "SCOPES"))

    show(context, connect(context).items("/system/role/list", {}), print_roles)


@roles.command("show")
def show_role(context: typer.Context, name: str) -> None:
    """Show a role."""
    with if_not_found(NO_ROLE):
        show(context, connect(context).post("/system/role/get", {"name": name}), _print_role)


@roles.command("rm")
def delete_role(context: typer.Context, name: str, yes: Yes = False) -> None:
    """Delete a role. Its people and their clients lose its scopes at once."""
    confirm(f"Delete the role {name}?", yes)
    with if_not_found(NO_ROLE):
        show(context, connect(context).post("/system/role/delete", {"name": name}), f"Deleted the role {name}.")


def _print_role(role: dict[str, Any]) -> None:
    rows = [("Name", role["name"]), ("Matches", _matching(role)), *(("Scope", worded(s)) for s in role["scopes"])]
    table(rows + ([("About", role["description"])] if "description" in role else []))


def _matching(role: dict[str, Any]) -> str:
    either = {claim: each if isinstance(each, list) else [each] for claim, each in role["match"].items()}
    return " and ".join(f"{claim}={'|'.join(map(str, values))}" for claim, values in either.items()) or "anyone"


@people.command("ls")
def list_people(context: typer.Context) -> None:
    """List the people, with the roles that match them."""

    def print_people(listed: list[dict[str, Any]]) -> None:
        rows = [(p["id"], p["name"], local_time(p["checkedAt"]), ", ".join(p["roles"]) or "none") for p in listed]
        table_or("Nobody has signed in.", rows, ("ID", "NAME", "CHECKED", "ROLES"))

    show(context, connect(context).items("/system/person/list", {}), print_people)


@people.command("show")
def show_person(context: typer.Context, who: Who) -> None:
    """Show a person, with the claims that a role can match."""
    print_json(_find(context, who))


@people.command("rm")
def delete_person(context: typer.Context, who: Who, yes: Yes = False) -> None:
    """End a person's sessions and clients, and forget their accounts."""
    person = _find(context, who)
    confirm(f"Remove {person['name']} ({person['id']}), with their clients and accounts?", yes)
    done = f"Removed {person['name']}. They can sign in again while a role matches them."
    show(context, connect(context).post("/system/person/delete", {"id": person["id"]}), done)


def _find(context: typer.Context, who: str) -> dict[str, Any]:
    listed: list[dict[str, Any]] = connect(context).items("/system/person/list", {})
    # People can choose their names, so none may pass for an id.
    found = [person for person in listed if person["id" if who.startswith("user:") else "name"] == who]
    if len(found) > 1:
        raise invalid(f"Several people have that name. Give an id: {', '.join(person['id'] for person in found)}.")
    if not found:
        raise BridgeError("not_found", "Nobody has that id or name. `specbridge person ls` shows them.")
    return found[0]
