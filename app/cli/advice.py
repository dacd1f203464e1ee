"""Advice for a person at a terminal, worded from the `reason` and `details` of an error or a problem.

The service's own sentences name routes and fields of the admin API. These name commands and options. A reason that is
not listed here keeps the service's sentence.
"""

import shlex
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from app.cli.output import command, counted
from app.core.errors import ApprovalLink, ErrorBody

Details = Mapping[str, Any]

QUOTED_LENGTH = 300


class Advice(Struct, frozen=True):
    text: str
    commands: tuple[str, ...] = ()
    """What to run to mend it, in order and ready to paste."""


def on_error(error: ErrorBody, spec: str = "SPEC") -> Advice:
    if "mount" in error.details or error.reason in ("mcp_server", "host_not_listed"):
        return on_mount_error(error)
    message = error.message
    if error.upstream and "credentialSent" in error.details:
        body = msgspec.json.encode(error.upstream.body).decode(errors="replace")
        message = f"The API answered {error.upstream.status}: {body[:QUOTED_LENGTH]}"
    return _on_people(error) or _advice(message, error.reason, error.details, spec)


def on_mount_error(error: ErrorBody) -> Advice:
    """Advises on a mount's error, since what is advised for a spec does not hold for it."""
    match error.reason, error.details:
        case "mcp_server", {"url": url}:
            return Advice(f"{url} is an MCP server, and no API description.", (command("mount", "tools/NAME", url),))
        case "host_not_listed", {"host": host}:
            return Advice(
                f"{host} is not among the hosts whose trees may be mounted. Add --allow-host to put it there."
            )
        case "not_authorized", {"mount": path}:
            return Advice(f"Nobody has signed in to the server of {path} yet.", (command("authorize", path),))
        case "secret_missing", {"secret": secret}:
            return Advice(f"The secret `{secret}` is not stored.", (command("secret", "set", secret),))
    return _on_people(error) or Advice(error.message)


def on_problem(problem: Mapping[str, Any], spec: str = "SPEC") -> Advice:
    return _advice(problem["message"], problem.get("reason", ""), problem.get("details", {}), spec)


def commands_for(problems: Iterable[Mapping[str, Any]], spec: str) -> list[str]:
    return list(dict.fromkeys(line for problem in problems for line in on_problem(problem, spec).commands))


def binding_options(details: Details) -> list[str]:
    """The options that send a credential in the way that a `no_credential` problem describes."""
    return ["--secret-as", details["scheme"], *(["--prefix", details["prefix"]] if details.get("prefix") else [])]


def _advice(message: str, reason: str, details: Details, spec: str) -> Advice:
    return (
        _on_servers(reason, details, spec)
        or _on_credentials(message, reason, details, spec)
        or _on_documents(message, reason, details, spec)
        or Advice(message)
    )


def _on_people(error: ErrorBody) -> Advice | None:
    match error.reason, error.details, error.approval:
        case "approval_required", {"status": "approved"}, ApprovalLink(id=name):
            return Advice(
                f"This is approved, and was not sent yet. Repeat it with `specbridge call --approval {name}`."
            )
        case "approval_required", _, ApprovalLink(id=name, url=url):
            ways = f"{f'at {url} or ' if url else ''}with `{command('approval', 'approve', name)}`"
            then = f"Then repeat the command. If it is `call`, add --approval {name}"
            return Advice(f"Nothing was sent: this waits for approval.\nIt can be approved {ways}.\n{then}")
        case "approval_expired" | "approval_mismatch" | "approval_unknown", _, _:
            return Advice(error.message.replace("`~approval`", "--approval"))
        case "not_connected", {"domain": domain, "scheme": scheme}, _:
            where = f" Connect it at {error.details['url']} or store a token." if "url" in error.details else ""
            store = command("account", "set", domain, *(("--scheme", scheme) if scheme != "default" else ()))
            return Advice(f"Nothing was sent: `{domain}` is called with your own account.{where}", (store,))
        case "unknown_scheme", {"schemes": schemes}, _:
            return Advice(f"Say which kind of account, with --scheme: {', '.join(schemes)}.")
        case "not_per_user", _, _:
            return Advice("That API takes no personal accounts. An admin can run `specbridge set SPEC --per-user`.")
    return None


def _on_servers(reason: str, details: Details, spec: str) -> Advice | None:
    set_base_url = command("set", spec, "--base-url", "URL")
    match reason, details:
        case "no_server", {"domain": domain}:
            run = command("set", domain, "--base-url", "URL")
            return Advice(f"The document names no server to call, so nothing was sent. Run `{run}`.")
        case "no_server", _:
            text = "The document names no server to call. Give the API's address, with its base path, to"
            return Advice(f"{text} `specbridge set SPEC --base-url URL`.", (set_base_url,))
        case "address_blocked", {"origin": origin, "host": host} if "field" not in details:
            text = (
                f"Calls to {origin} are blocked: it is not a public address, and no admin named it. Add {host} to "
                "the service's SPECBRIDGE_ALLOW_HOSTS or, if it is the API's own address, give it as --base-url."
            )
            return Advice(text, (set_base_url,))
    return None


def _on_credentials(message: str, reason: str, details: Details, spec: str) -> Advice | None:
    match reason, details:
        case "no_credential", {"scheme": scheme, "field": "network.clientCertificate"}:
            secret = f"{spec}-certificate"
            text = f"The API asks for a client certificate (`{scheme}`). Store it with its key, as PEM."
            bind = _patch(spec, {"network": {"clientCertificate": secret}})
            return Advice(text, (f"{command('secret', 'set', secret)} < FILE.pem && {bind}",))
        case "no_credential", {"scheme": scheme}:
            needing = f", needed by {counted(details['operations'], 'operation')}" if "operations" in details else ""
            quote = f" The document says: {details['description']}" if details.get("description") else ""
            text = f"No credential is bound for `{scheme}`{needing}. Bind one with `specbridge set SPEC --secret NAME`."
            # Named after the scheme, so that an API that needs two credentials gets two secrets.
            secret = f"{spec}-{''.join(filter(str.isalnum, scheme))[:60].lower()}"
            return Advice(text + quote, (_store_and_bind(spec, secret, *binding_options(details)),))
        case "secret_missing", {"secret": secret}:
            text = f"The secret `{secret}` is not stored. Store it with `specbridge secret set`."
            return Advice(text, (command("secret", "set", secret),))
        case "secret_unusable", {"secret": secret}:
            return Advice(message, (command("secret", "set", secret),))
        case "origin_not_bound", {"field": field, "origin": origin}:
            text = f"The credential in `{field}` is not sent to {origin}, since it was bound for another address."
            # Without origins, the service binds it again to those that calls go to now.
            section, _, name = field.partition(".")
            unbound = {section: {name: {"origins": None}} if name else {"origins": None}}
            return Advice(f"{text} If you trust this one, bind it again.", (_patch(spec, unbound),))
        case "upstream_refused", {"status": 401, "url": _}:
            return Advice(f"{message}\nTo download with a credential, use `specbridge upload URL --secret NAME`.")
        case "upstream_refused", {"status": 401, "credentialSent": False}:
            return Advice(f"{message}\nNo credential was sent.", (_store_and_bind(spec, f"{spec}-key"),))
        case "upstream_refused", {"status": 401, "field": field, "prefix": word}:
            binding = field.removeprefix("auth.").removesuffix(".prefix")
            text = f"A credential was sent, and refused. The API seems to want `{word}` before it."
            return Advice(f"{message}\n{text}", (command("set", spec, "--secret-as", binding, "--prefix", word),))
        case "upstream_refused", {"status": 401, "credentialSent": True}:
            prefix = command("set", spec, "--prefix", "WORD")
            text = "A credential was sent, and refused. Check its value, and whether a word such as Token goes first:"
            return Advice(f"{message}\n{text} `{prefix}`.")
    return None


def _on_documents(message: str, reason: str, details: Details, spec: str) -> Advice | None:
    match reason, details:
        case "over_limit", {"setting": setting}:
            return Advice(f"{message} To allow it, start the service with a larger {setting}.")
        case "title_differs", {"name": name, "storedTitle": stored, "title": title}:
            text = f"The collection `{name}` holds {stored!r}, and this document is {title!r}."
            return Advice(f"{text} Give a new --name to keep both, or `{shlex.join(['--name', name])}` to replace it.")
        case "effect_suggested", {"effect": effect, "overrides": overrides}:
            text = f"Going by names, `{effect}` is a better effect than `write` for"
            return Advice(f"{text} {counted(len(overrides), 'POST')}.", (_patch(spec, {"overrides": overrides}),))
        case "entry_needed", {"candidates": candidates}:
            return Advice(f"The ZIP holds several API descriptions. Give one as --entry: {', '.join(candidates)}.")
        case "entry_not_found", {"entry": entry, "candidates": candidates}:
            choices = f": {', '.join(candidates)}" if candidates else ""
            return Advice(f"The ZIP has no file {entry!r}. Give its root file as --entry{choices}.")
        case "remote_refs_off", _:
            return Advice(f"{message} With `specbridge upload`, that is --remote-refs.")
    return None


def _store_and_bind(spec: str, secret: str, *options: str) -> str:
    return f"{command('secret', 'set', secret)} && {command('set', spec, '--secret', secret, *options)}"


def _patch(spec: str, settings: Details) -> str:
    return command("set", spec, msgspec.json.encode(settings).decode())
