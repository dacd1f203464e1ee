"""`secret`: upstream credentials."""

import sys
from typing import Annotated, Any

import typer

from app.cli.advice import on_error
from app.cli.failures import if_not_found, print_error
from app.cli.invocation import Yes, common, confirm, connect, show
from app.cli.output import command, local_time, note, one_line, say, suggest, table_or
from app.cli.targets import OneCollection, find_collection, find_target
from app.core.errors import BridgeError, invalid

commands = typer.Typer(name="secret", help="Store the credentials that APIs need.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The secret's name.")]


# Extra words are taken in order to be refused: the usual message would repeat them, and they may be the secret.
@commands.command("set", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def store(context: typer.Context, name: Name) -> None:
    """Store a secret, read from a prompt or from standard input."""
    if context.args or name.startswith("-") or "=" in name:
        raise invalid("A secret is never an argument, where others could see it. Give only its name, and be asked.")
    client = connect(context)

    def print_stored(result: dict[str, Any]) -> None:
        _print_outcome(f"Stored {name}.", result)
        suggest(command("set", "SPEC", "--secret", name))

    value = read_value(f"Value of {name}")
    show(context, client.post("/system/secret/set", {"name": name, "value": value}), print_stored)


def read_value(prompt: str) -> str:
    if sys.stdin.isatty():
        return str(typer.prompt(f"{one_line(prompt)} (hidden)", hide_input=True, err=True))
    try:
        value = sys.stdin.buffer.read().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise invalid("The secret is not UTF-8 text. For a binary one, store its base64 or PEM form.") from None
    if not value:
        raise invalid("Standard input was empty. Pipe the secret in, or run this in a terminal to be asked.")
    return value


@commands.command()
def ls(context: typer.Context) -> None:
    """List the secrets' names, and what uses each. Their values cannot be read back."""

    def print_secrets(secrets: list[dict[str, Any]]) -> None:
        rows = [(secret["name"], local_time(secret["updatedAt"]), _users(secret)) for secret in secrets]
        table_or("No secrets yet. Store one with `specbridge secret set NAME`.", rows, ("NAME", "UPDATED", "USED BY"))

    show(context, connect(context).items("/system/secret/list", {}), print_secrets)


def _users(secret: dict[str, Any]) -> str:
    places = [("/".join(filter(None, [use["domain"], use.get("collection")])), use) for use in secret["usedBy"]]
    users = [f"{place} ({use['field']})" for place, use in places]
    users += [f"{path} (mount)" for path in secret.get("usedByMounts", ())]
    return ", ".join(users + [f"{name} (plugin)" for name in secret.get("usedByPlugins", ())]) or "nothing"


@commands.command()
def test(
    context: typer.Context,
    target: OneCollection,
    credential: Annotated[str | None, typer.Argument(help="Its name in `auth`, if several are bound.")] = None,
) -> None:
    """Make one harmless call with a bound credential, to see whether the API accepts it."""
    client = connect(context)
    found = find_collection(client, target)
    bound = find_target(client, found.domain).info["settings"].get("auth", {}) | found.info["settings"].get("auth", {})
    name = credential or (next(iter(bound)) if len(bound) == 1 else None)
    if name not in bound:
        raise invalid(f"Name a credential that is bound to {found.name}. It has {', '.join(bound) or 'none'}.")
    probes = client.get(f"{found.route}/probes", {"credential": name})["probes"]
    if not probes:
        raise invalid(f"This key can make no read that sends `{name}` and needs no argument. Use `specbridge call`.")
    probe = probes[0]
    try:
        client.post(probe["toolPath"], {"~expect": {"mock": False}})
    except BridgeError as error:
        if common(context).as_json:
            raise
        print_error(on_error(error.body, found.domain))
        raise typer.Exit(1) from error
    doubt = "" if probe["protected"] else " The document does not say that this call needs a credential."
    show(context, probe, f"{probe['baseUrl']} accepted {probe['endpoint']} with `{name}`.{doubt}")


@commands.command()
def rm(
    context: typer.Context,
    name: Name,
    if_unused: Annotated[bool, typer.Option("--if-unused", help="Refuse if anything uses it.")] = False,
    yes: Yes = False,
) -> None:
    """Delete a secret."""
    client = connect(context)
    confirm(f"Delete {name}? Calls that need it will fail.", yes)
    with if_not_found("There is no such secret, or this key may not manage secrets. See `specbridge secret ls`."):
        result = client.post("/system/secret/delete", {"name": name, "ifUnused": if_unused})
    show(context, result, lambda _: _print_outcome(f"Deleted {name}.", result))


def _print_outcome(sentence: str, result: dict[str, Any]) -> None:
    say(sentence)
    for warning in result.get("warnings", ()):
        note(warning["message"])
