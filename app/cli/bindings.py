"""From `--secret-as` to an entry of the `auth` setting."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from app.core.errors import invalid

WAYS = "bearer, basic, digest, header:NAME, query:NAME or cookie:NAME"
TOKEN_TYPES = ("bearer", "oauth2", "openIdConnect")

SecretAs = Annotated[
    str | None,
    typer.Option(metavar="HOW", help=f"One of the document's security schemes, or {WAYS}. By default, as it says."),
]


def auth_patch(secret: str, way: str | None, scheme_types: Mapping[str, str]) -> dict[str, Any]:
    """Binding a secret is the admin's word that it may go where calls go now, so earlier origins are cleared."""
    fresh = dict.fromkeys(("origins", "tokenOrigins")) | {"secret": secret}
    way = way or _obvious_way(scheme_types)
    if way in scheme_types:
        return {way: fresh}
    fresh |= dict.fromkeys(("in", "name", "prefix", "tokenUrl", "issuer"))
    match way.split(":", 1):
        case ["bearer" | "basic" | "digest"]:
            return {"default": fresh | {"type": way}}
        case ["header" | "query" | "cookie" as location, name] if name:
            return {"default": fresh | {"type": "apiKey", "in": location, "name": name}}
    raise invalid(f"--secret-as is {_choices(scheme_types)}.")


def _obvious_way(scheme_types: Mapping[str, str]) -> str:
    if len(scheme_types) == 1:
        return next(iter(scheme_types))
    if not scheme_types or any(kind in TOKEN_TYPES for kind in scheme_types.values()):
        return "bearer"
    raise invalid(f"The document has several security schemes. Choose with --secret-as: {_choices(scheme_types)}.")


def _choices(scheme_types: Mapping[str, str]) -> str:
    return ", ".join([*(f"{name} ({kind})" for name, kind in scheme_types.items()), WAYS])
