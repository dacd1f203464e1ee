"""Looking after what is stored: `set`, `rm`, `revisions`, `diff`, `rollback` and `download`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import quote

import typer

from app.cli.advice import commands_for, on_problem
from app.cli.bindings import KeepCookies, Prefix, SecretAs, auth_patch, per_user_patch, prefix_patch
from app.cli.files import PIPE, show_written
from app.cli.inputs import json_object
from app.cli.invocation import Yes, confirm, connect, show
from app.cli.output import command, counted, local_time, note, print_json, say, suggest, table
from app.cli.reports import SECURITY_POINTER, SERVER_POINTERS, print_differences, print_report
from app.cli.targets import OneCollection, SpecOrCollection, Target, find_collection, find_target
from app.cli.uploading import ExpectRevision
from app.core.errors import invalid

if TYPE_CHECKING:
    from app.cli.client import Client

commands = typer.Typer()


@commands.command("set")
def configure(
    context: typer.Context,
    target: SpecOrCollection,
    patch: Annotated[str, typer.Argument(help="A JSON merge patch, @FILE, or -. A null removes a setting.")] = "{}",
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="Where calls go. '' for the document's.")] = None,
    mock: Annotated[bool | None, typer.Option("--mock/--no-mock", help="Answer from the document.")] = None,
    disabled: Annotated[bool | None, typer.Option("--disable/--enable", help="Hide it from every caller.")] = None,
    secret: Annotated[str | None, typer.Option(metavar="NAME", help="Send this stored secret with calls.")] = None,
    secret_as: SecretAs = None,
    prefix: Prefix = None,
    keep_cookies: KeepCookies = None,
    per_user: Annotated[
        bool | None,
        typer.Option("--per-user/--shared", help="Send each caller's own account. --secret then is an OAuth client."),
    ] = None,
    issuer: Annotated[str | None, typer.Option(metavar="URL", help="For --per-user: the API's OpenID issuer.")] = None,
    authorization_url: Annotated[str | None, typer.Option(metavar="URL", help="Or where people sign in.")] = None,
    token_url: Annotated[str | None, typer.Option(metavar="URL", help="And where tokens come from.")] = None,
    scopes: Annotated[str | None, typer.Option(metavar="'A B'", help="For --per-user: the scopes to ask for.")] = None,
) -> None:
    """Show or change a spec's or a collection's settings."""
    changes: dict[str, Any] = json_object(patch)
    oauth = {"issuer": issuer, "authorizationUrl": authorization_url, "tokenUrl": token_url}
    given = oauth | {"scopes": None if scopes is None else scopes.replace(",", " ").split()}
    sign_in = {name: value for name, value in given.items() if value is not None}
    if secret_as and not (secret or per_user) and prefix is None:
        raise invalid("--secret-as needs --secret, the name of a stored secret.")
    if per_user is False and not secret:
        raise invalid("--shared needs --secret, the name of the stored secret that all calls then send.")
    if sign_in and not (per_user and secret):
        raise invalid("--issuer, --authorization-url, --token-url and --scopes need --per-user and --secret.")
    if (secret or per_user or prefix is not None) and "auth" in changes:
        raise invalid("Give either --secret and --prefix, or `auth` in the patch.")
    client = connect(context)
    found = find_target(client, target)
    switches = {"mock": mock, "disabled": disabled, "keepCookies": keep_cookies}
    changes |= {name: value for name, value in switches.items() if value is not None}
    if secret or per_user:
        schemes = [collection["document"]["securitySchemes"] for collection in found.collections]
        types = {name: scheme["type"] for each in schemes for name, scheme in each.items()}
        if per_user:
            changes["auth"] = per_user_patch(secret, secret_as, prefix, types, sign_in)
        else:
            shared = {} if per_user is None else {"perUser": None, "authorizationUrl": None}
            changes["auth"] = {name: b | shared for name, b in auth_patch(secret, secret_as, prefix, types).items()}
    elif prefix is not None:
        changes["auth"] = prefix_patch(prefix, secret_as, found.info["settings"].get("auth", {}))
    if base_url is not None:
        changes["baseUrl"] = base_url or None
        _lift_base_url(client, found, base_url or None)
    info = client.json("PATCH", found.route, changes) if changes else found.info
    show(context, info, lambda _: _print_settings(info, found.domain))
    if per_user and secret:
        address = client.get("/~oauth/options")["address"]
        note(f"At the API, give that OAuth client the redirect URI {address}/~oauth/connected/{quote(found.domain)}")


def _lift_base_url(client: "Client", target: Target, base_url: str | None) -> None:
    """Moves the base URL of a spec's only collection up to the spec.

    `upload --base-url` sets it on the collection, where it would win over the one that is being set now.
    """
    match target.info.get("collections"):
        case [{"slug": slug, "settings": {"baseUrl": _}}]:
            client.json("PATCH", target.route, {"baseUrl": base_url})
            client.json("PATCH", f"{target.route}/{slug}", {"baseUrl": None})


def _print_settings(info: dict[str, Any], domain: str) -> None:
    print_json(info["settings"])
    if not info["settings"]:
        note("Nothing is set here. `specbridge set --help` shows what can be.")
    collections = info.get("collections", [])
    for collection in collections:
        if own := collection["settings"]:
            name = f"{info['domain']}/{collection['slug']}"
            note(f"{name} has settings of its own ({', '.join(own)}): see `{command('set', name)}`.")
    about_settings = ("", *SERVER_POINTERS, SECURITY_POINTER)
    problems = [problem for each in (info, *collections) for problem in each.get("problems", ())]
    problems = [problem for problem in problems if problem["pointer"] in about_settings]
    for text in dict.fromkeys(on_problem(problem).text for problem in problems):
        note(text)
    suggest(*commands_for(problems, domain), title="To make calls work:", err=True)


@commands.command()
def rm(context: typer.Context, target: SpecOrCollection, yes: Yes = False) -> None:
    """Delete a spec or a collection, with its revisions."""
    client = connect(context)
    found = find_target(client, target)
    size = counted(sum(collection["countMethods"] for collection in found.collections), "endpoint")
    confirm(f"Delete {found.name} ({size}) for good?", yes)
    show(context, client.json("DELETE", found.route), f"Deleted {found.name} ({size}).")


@commands.command()
def revisions(context: typer.Context, target: OneCollection) -> None:
    """List a collection's revisions, newest first."""
    client = connect(context)
    show(context, client.get(f"{find_collection(client, target).route}/revisions"), _print_revisions)


def _print_revisions(listed: dict[str, Any]) -> None:
    rows = [
        (
            each["number"],
            local_time(each["createdAt"]),
            each["author"],
            each["reason"],
            each["version"],
            each["countMethods"],
            f"+{each['added']} -{each['removed']} ~{each['changed']}",
        )
        for each in listed["revisions"]
    ]
    table(rows, ("REVISION", "TIME", "BY", "REASON", "VERSION", "ENDPOINTS", "CHANGES"))


@commands.command()
def diff(
    context: typer.Context,
    target: OneCollection,
    versions: Annotated[
        list[str] | None,
        typer.Argument(help="One or two revisions, by default the last two; or a local file."),
    ] = None,
) -> None:
    """Compare two revisions, or what is stored with a file."""
    client = connect(context)
    match versions or []:
        case [file] if not file.isdecimal():
            from app.cli.documents import Document, send

            found = find_collection(client, target)
            document = Document(found.domain, Path(file))
            report = send(client, document, {"name": found.info["name"], "preview": True})
            ends = {"from": found.info["revision"], "to": file}
            comparison = ends | report["changes"] | {"differences": report["differences"]}
        case numbers if len(numbers) <= 2 and all(number.isdecimal() for number in numbers):
            ends = dict(zip(("from", "to"), numbers, strict=False))
            comparison = client.get(f"{find_collection(client, target).route}/diff", ends)
        case _:
            raise invalid("After the collection, give one or two revision numbers, or one file.")
    show(context, comparison, _print_comparison)


def _print_comparison(comparison: dict[str, Any]) -> None:
    print_differences(comparison["differences"])
    counts = ", ".join(f"{len(comparison[kind]):,} {kind}" for kind in ("added", "removed", "changed"))
    breaking = counted(sum(found["breaking"] for found in comparison["differences"]), "breaking change")
    say(f"From revision {comparison['from']} to {comparison['to']}: {counts}; {breaking}.")


@commands.command()
def rollback(
    context: typer.Context,
    target: OneCollection,
    revision: Annotated[int | None, typer.Argument(min=1, help="By default, the one before the current one.")] = None,
    expect_revision: ExpectRevision = None,
) -> None:
    """Go back to an earlier revision of a collection."""
    client = connect(context)
    found = find_collection(client, target)
    if found.info["revision"] == 1 and not revision:
        raise invalid(f"{found.name} has only its first revision, so there is nothing to go back to.")
    wanted = {"revision": revision, "expectRevision": expect_revision}
    show(context, client.post(f"{found.route}/rollback", wanted), print_report)


@commands.command()
def download(
    context: typer.Context,
    target: OneCollection,
    form: Annotated[
        Literal["original", "bundled", "resolved"],
        typer.Option(help="As uploaded, as one JSON file, or that with its references filled in."),
    ] = "original",
    revision: Annotated[int | None, typer.Option(min=1, help="By default, the current one.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="By default, standard output.")] = None,
) -> None:
    """Get a collection's document back."""
    client = connect(context)
    route = f"{find_collection(client, target).route}/document"
    content = client.fetch("GET", route, query={"form": form, "revision": revision}).content
    if output and str(output) != PIPE:
        show_written(context, output, output.write_bytes(content))
    elif not sys.stdout.isatty():
        typer.echo(content, nl=False)
    elif content.startswith(b"PK\x03\x04"):
        raise invalid("The document is a ZIP. Name a file with --output, or ask for --form bundled.")
    else:
        say(content.decode(errors="replace").rstrip("\n"))
