"""The commands of a `context` node, whoever keeps its entries."""

import re
from collections.abc import Container
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from app.core.access import Action
from app.core.errors import BadArguments
from app.core.principal import Need
from app.core.wire import Input
from app.schemas.structs import struct_schema
from app.tools.paging import Paged
from ingest.model import Effect

EntryPath = Annotated[str, Meta(max_length=1024, description="An entry's path in this node, such as `notes/a.md`.")]
Version = Annotated[str, Meta(description="Refuse unless the entry has this `version`.")]

_BAD_PATH = re.compile(r"^/|(^|/)\.\.(/|$)|[\\\x00-\x1f\x7f]")


class SearchOptions(Paged, kw_only=True):
    mode: str | None = None


class Listing(Input):
    path: EntryPath | None = None
    opts: Paged | None = None


class OneEntry(Input):
    path: EntryPath


class Search(Input):
    query: str
    opts: SearchOptions | None = None


class Entry(Input):
    content: Any
    content_type: Annotated[str, Meta(description="Needed if `content` is a string.")] | None = None
    metadata: dict[str, str] | None = None
    if_version: Version | None = None


class Writing(OneEntry):
    entry: Entry


class Patch(Input):
    content: Any | UnsetType = UNSET
    metadata: dict[str, str] | None = None
    if_version: Version | None = None


class Updating(OneEntry):
    patch: Patch


class Command(Struct, frozen=True):
    arguments: type[Struct]
    action: Action
    effect: Effect
    text: str

    def declaration(self, name: str, node: str) -> dict[str, Any]:
        schema = struct_schema(self.arguments)
        return {"name": name, "description": self.text.format(node), "effect": self.effect, "inputSchema": schema}


BASIC = ("list", "get", "write", "update")
"""The commands of a context that names none."""
COMMANDS = {
    "list": Command(Listing, "read", "read", "List the entries and folders at one level of {}."),
    "get": Command(OneEntry, "read", "read", "Read an entry of {}, with its content."),
    "search": Command(Search, "read", "read", "Search the entries of {}."),
    "write": Command(Writing, "write", "write", "Create or replace an entry of {}."),
    "update": Command(Updating, "write", "write", "Change the content or the metadata of an entry of {}."),
    "delete": Command(OneEntry, "write", "destructive", "Delete an entry of {}."),
}


def needs_of(action: Action) -> tuple[Need, ...]:
    """Lists what a command takes. That is no `call`, but whoever denies or holds every call means these too."""
    return tuple(dict.fromkeys(["read", action, "unbarred"]))


def capabilities_of(names: Container[str]) -> list[str]:
    """Gives what `~describe` says of a context with these commands."""
    return [name for name in COMMANDS if name in names and name not in BASIC]


def check_entry_path(arguments: dict[str, Any]) -> None:
    if isinstance(path := arguments.get("path"), str) and _BAD_PATH.search(path):
        raise BadArguments(("path", "cannot begin with `/`, or have `..`, a backslash or a control character."))
