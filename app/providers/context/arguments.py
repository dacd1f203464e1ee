"""The commands of a context whose entries the service keeps itself, and how their arguments are read.

Large arguments are read in a child process, so it imports no more than that takes.
"""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Raw, Struct
from msgspec.structs import astuple

from app.core.errors import BadArguments, invalid
from app.core.skills import is_relative_path
from app.core.wire import Output, convert
from app.providers.context.commands import COMMANDS, Command, Listing, OneEntry, Search, Updating, Writing
from app.schemas.structs import struct_schema
from ingest.common import media

PATH_BYTES = 1024
QUERY_LENGTH = 1000
METADATA_BYTES = 8 * 1024
TYPE_LENGTH = 255
FROM_FILE = "`content` may be `ref:` and a stored file's path or an entry's `uri`, to copy that."

_EXAMPLES = {
    "write": {"path": "notes/a.md", "entry": {"content": "# A note", "contentType": "text/markdown"}},
    "update": {"path": "notes/a.md", "patch": {"metadata": {"stage": "done"}}},
}


class StoreCommand(Command, frozen=True):
    result: Any
    """Its type, or None."""
    read: Callable[[dict[str, Any]], Any]
    """Turns arguments that fit the schema into the command's struct."""
    example: dict[str, Any] | None = None

    def full_declaration(self, name: str, node: str, holds: str) -> dict[str, Any]:
        declared = self.declaration(name, node)
        declared["description"] += f"\n\nIt holds: {holds}"
        return declared | {"outputSchema": self.result and struct_schema(self.result)}


class Getting(OneEntry):
    link: Annotated[bool, msgspec.Meta(description="Give a `$ref` whatever the content, as for a person.")] = False


class Meta(Output, kw_only=True):
    uri: str
    content_type: str
    size: int | None = None
    version: str
    updated_at: str
    metadata: dict[str, str]


class WithContent(Meta, kw_only=True):
    content: Any


class MetaPage(Output):
    items: list[Meta]
    cursor: str | None = None


def is_entry_path(path: str) -> bool:
    return len(path) <= PATH_BYTES and len(path.encode()) <= PATH_BYTES and is_relative_path(path)


def check_path(place: str, path: str) -> None:
    if not is_entry_path(path):
        rule = "No name may be empty, `.` or `..`, or have a backslash or a control character."
        raise BadArguments((place, f"must be names between slashes, in at most {PATH_BYTES} bytes. {rule}"))


def check_type(place: str, given: str | None) -> None:
    if given is not None and (len(given) > TYPE_LENGTH or not media.is_well_formed(given) or "*" in given):
        raise BadArguments((place, "must be a media type, such as `text/markdown`."))


def check_metadata(metadata: dict[str, str] | None, most: int) -> None:
    if (size := len(msgspec.json.encode(metadata))) > most:
        message = f"The metadata takes {size} bytes as JSON, and this store keeps {most}. Put the rest in the content."
        raise invalid(message, "over_limit", limit=most)


def read_search(arguments: dict[str, Any]) -> Search:
    given = convert(arguments, Search)
    if not given.query.strip() or len(given.query) > QUERY_LENGTH:
        raise BadArguments(("query", f"must have 1 to {QUERY_LENGTH} characters."))
    if given.opts and given.opts.mode not in (None, "keyword"):
        raise BadArguments(("opts.mode", "can only be `keyword`."))
    return given


def _read_listing(arguments: dict[str, Any]) -> Listing:
    given = convert(arguments, Listing)
    if given.path:
        check_path("path", given.path.removesuffix("/"))
    return given


def _read_one(shape: type[OneEntry], arguments: dict[str, Any]) -> OneEntry:
    given = convert(arguments, shape)
    check_path("path", given.path)
    change = given.entry if isinstance(given, Writing) else given.patch if isinstance(given, Updating) else None
    if change is None:
        return given
    check_metadata(change.metadata, METADATA_BYTES)
    if isinstance(given, Writing):
        check_type("entry.contentType", given.entry.content_type)
    elif change.content is UNSET and change.metadata is None:
        raise BadArguments(("patch", "needs `content` or `metadata`."))
    if change.content is not UNSET and not isinstance(change.content, str):
        change.content = Raw(msgspec.json.encode(change.content))
    return given


def _own(
    name: str, more: str, result: Any, read: Callable[[dict[str, Any]], Any], shape: type[Struct] | None = None
) -> StoreCommand:
    arguments, action, effect, text = astuple(COMMANDS[name])
    return StoreCommand(
        shape or arguments, action, effect, f"{text}\n{more}".strip(), result, read, _EXAMPLES.get(name)
    )


CONTEXT_COMMANDS = {
    "list": _own("list", "A folder's `uri` ends in a slash.", MetaPage, _read_listing),
    "get": _own(
        "get",
        "Text and JSON up to 1 MiB come inline, and anything else as a link in `$ref`. "
        "To send an entry to an API as a file, give `ref:` and its `uri` as the binary argument.",
        WithContent,
        partial(_read_one, Getting),
        Getting,
    ),
    "search": _own("search", "It finds text in paths and metadata values, not in content.", MetaPage, read_search),
    "write": _own(
        "write", f"Use it to save, keep or remember something for later. {FROM_FILE}", Meta, partial(_read_one, Writing)
    ),
    "update": _own(
        "update", f"Content is replaced, and metadata merged. {FROM_FILE}", Meta, partial(_read_one, Updating)
    ),
    "delete": _own("delete", "", None, partial(_read_one, OneEntry)),
}
