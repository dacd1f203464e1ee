"""People, the roles that give them rights, and what they have granted to browsers and clients."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta

from app.core.access import Scope
from app.core.rules import MAX_DEPTH, Segments
from app.core.wire import Input, Output, Text
from ingest.model import Effect

PERSON = "user:"
"""What a person's id has before their subject."""

Claim = Annotated[Text, Meta(max_length=1000)] | bool | int
Match = dict[Annotated[Text, Meta(min_length=1, max_length=200)], Claim | Annotated[list[Claim], Meta(min_length=1)]]


class Role(Output):
    name: str
    match: Match
    scopes: list[Scope]
    description: str | None = None

    def fits(self, claims: Mapping[str, Any]) -> bool:
        """Whether every claim in `match` has one of the values that it names."""
        return all(
            any(_is_like(value, each) for value in _values(claims, name) for each in _listed(wanted))
            for name, wanted in self.match.items()
        )


class Person(Output):
    id: str
    name: str
    issuer: str
    claims: dict[str, Any]
    checked_at: datetime
    """When the identity provider last gave these claims."""


class Narrowing(Input):
    """How much of their rights a person gives to a client."""

    paths: Annotated[list[Annotated[Text, Meta(max_length=300)]], Meta(min_length=1, max_length=200)] | None = None
    effects: Annotated[list[Effect], Meta(min_length=1)] | None = None
    admin: bool = False
    """Whether it may do more than read, call and write entries."""

    def __post_init__(self) -> None:
        if any(len(path) > MAX_DEPTH or not all(path) or "*" in "".join(path) for path in self.prefixes):
            raise ValueError("`paths` takes paths such as `apis/shop`, without wildcards")

    @property
    def prefixes(self) -> list[Segments]:
        return [tuple(path.strip("/").lower().split("/")) for path in self.paths] if self.paths else [()]

    def reaches(self, path: str) -> bool:
        """Whether anything at or below a path is within it."""
        segments = tuple(path.split("/"))
        return any(prefix[: len(segments)] == segments[: len(prefix)] for prefix in self.prefixes)


class Grant(Output, kw_only=True):
    """The use of a person's or a key's rights by a client or, without one, by a browser that is signed in."""

    id: str
    holder: str
    """The id of the person or the key."""
    created_at: datetime
    client_id: str | None = None
    client_name: str | None = None
    resource: str = ""
    """The only path at which its tokens work. Empty for the whole service."""
    narrowing: Narrowing | None = None
    key_digest: str | None = None
    """Of the key's secret, so that it ends when that changes."""


def _values(claims: Mapping[str, Any], name: str) -> list[Any]:
    # Anyone can type another's address into their profile.
    if name == "email" and claims.get("email_verified") in (False, "false"):
        return []
    found: Any = claims
    for part in [name] if name in claims else name.split("."):
        found = found.get(part) if isinstance(found, Mapping) else None
    return _listed(found)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _is_like(value: Any, wanted: str | bool | int) -> bool:
    if isinstance(wanted, str) and wanted.startswith("*@"):
        return isinstance(value, str) and value.lower().endswith(wanted[1:].lower())
    # Providers differ on whether an id is a number and a flag a string.
    return isinstance(value, str | int) and _as_text(value) == _as_text(wanted)


def _as_text(value: str | int) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
