"""Turns `--secret-as`, `--prefix` and `--per-user` into a patch of the `auth` setting."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any

import typer

from app.core.errors import invalid

WAYS = "bearer, basic, digest, header:NAME, query:NAME or cookie:NAME"
OAUTH_TYPES = ("oauth2", "openIdConnect")
TOKEN_TYPES = ("bearer", *OAUTH_TYPES)

SecretAs = Annotated[
    str | None,
    typer.Option(metavar="HOW", help=f"One of the document's security schemes, or {WAYS}. By default, as it says."),
]
Prefix = Annotated[
    str | None, typer.Option(metavar="WORD", help="A word to send before the credential, such as Token. '' for none.")
]
KeepCookies = Annotated[
    bool | None,
    typer.Option("--keep-cookies/--no-keep-cookies", help="Keep each caller's session cookies."),
]


def auth_patch(
    secret: str | None, way: str | None, prefix: str | None, scheme_types: Mapping[str, str]
) -> dict[str, Any]:
    """Binds a secret. That is the admin's word that it may go where calls go now, so earlier origins are cleared."""
    fresh = dict.fromkeys(("origins", "tokenOrigins")) | {"secret": secret}
    if prefix is not None:
        fresh["prefix"] = prefix
    way = way or _obvious_way(scheme_types)
    if way in scheme_types:
        return {way: fresh}
    fresh = dict.fromkeys(("in", "name", "prefix", "tokenUrl", "issuer")) | fresh
    match way.split(":", 1):
        case ["bearer" | "basic" | "digest"]:
            return {"default": fresh | {"type": way}}
        case ["header" | "query" | "cookie" as location, name] if name:
            return {"default": fresh | {"type": "apiKey", "in": location, "name": name}}
    raise invalid(f"--secret-as is {_choices(scheme_types)}.")


def per_user_patch(
    client: str | None, way: str | None, prefix: str | None, scheme_types: Mapping[str, str], oauth: Mapping[str, Any]
) -> dict[str, Any]:
    """Has each caller's own account sent. With the secret of an OAuth `client`, they can sign in at the API."""
    if client and not way:
        flows = [name for name, kind in scheme_types.items() if kind in OAUTH_TYPES]
        way = flows[0] if len(flows) == 1 else None if flows else "bearer"
        if way is None:
            raise invalid(f"The document has several OAuth schemes. Choose with --secret-as: {', '.join(flows)}.")
    [(name, binding)] = auth_patch(client, way, prefix, scheme_types).items()
    if client and scheme_types.get(name) not in OAUTH_TYPES:
        if not ("issuer" in oauth or {"authorizationUrl", "tokenUrl"} <= oauth.keys()):
            ways = "Give --issuer, or --authorization-url and --token-url. Without --secret, each pastes a token."
            raise invalid(f"The document does not say where people sign in. {ways}")
        binding["type"] = "oauth2"
    return {name: binding | {"perUser": True, "keys": None, "authorizationUrl": None, **oauth}}


def prefix_patch(prefix: str, way: str | None, bound: Collection[str]) -> dict[str, Any]:
    """Changes the prefix of a credential that is already bound."""
    if not bound:
        raise invalid("No credential is bound here yet. Give --secret too.")
    name = way or (next(iter(bound)) if len(bound) == 1 else None)
    if name is None or name not in bound:
        raise invalid(f"Say which credential gets the prefix, with --secret-as: {', '.join(bound)}.")
    return {name: {"prefix": prefix}}


def _obvious_way(scheme_types: Mapping[str, str]) -> str:
    if len(scheme_types) == 1:
        return next(iter(scheme_types))
    if not scheme_types or any(kind in TOKEN_TYPES for kind in scheme_types.values()):
        return "bearer"
    raise invalid(f"The document has several security schemes. Choose with --secret-as: {_choices(scheme_types)}.")


def _choices(scheme_types: Mapping[str, str]) -> str:
    return ", ".join([*(f"{name} ({kind})" for name, kind in scheme_types.items()), WAYS])
