"""What is kept of a mount: how it was registered, its health, and the tools that it last listed."""

import re
from datetime import datetime
from hashlib import md5
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from app.core.errors import ErrorBody, invalid
from app.core.paging import Pagination
from app.core.spec_settings import Virtualize
from app.core.wire import NOT_BLANK, Input, Output, Text
from ingest.model import Effect, Schema

DIRECTORY = "directory"
OWN_STORES = ("storage", "r2", "s3")
"""A mount's `provider` is one of these, or else a plugin's id."""
MOUNT_DEPTH = 16
ACCOUNT_SCHEME = "mount"
"""An account with a mount has this as its scheme, and the mount's path as its domain."""
SHARED = ""
"""The owner of an account that is the mount's own."""
SEGMENT = re.compile(r"\w[\w.-]{0,127}")
ROUTES = ("admin", "ui", ".well-known", "healthz", "livez", "readyz", "metrics")
RESERVED = ("apis", "catalog", "system", *ROUTES)

MountPath = Annotated[Text, Meta(max_length=500, description="Such as `tools/docs`.")]
Summary = Annotated[str, Meta(pattern=NOT_BLANK, max_length=2000)]


class NewMount(Input):
    path: MountPath
    kind: Annotated[Text, Meta(description="`http`, `mcp`, `remote`, `tool`, `context`, `skillhub` or `directory`.")]
    description: Summary
    config: Annotated[dict[str, Any], Meta(description="Repeats `kind`. The rest depends on it.")] | None = None
    virtualize: Virtualize | None = None


class Registration(Output, kw_only=True):
    """What callers may be shown of a mount."""

    path: str
    kind: str
    description: str
    config: dict[str, Any] | None = None
    virtualize: Virtualize | None = None
    registered_by: str
    created_at: datetime
    updated_at: datetime


class Mount(Registration, kw_only=True):
    is_trusted: bool = False
    """An admin of its path named its server, so that address need not be public."""


class Health(Output, kw_only=True):
    state: Literal["pending", "ok", "stale", "failing"]
    """`stale` serves the last good list of tools after a failure, and `failing` has never had one."""
    tools: int
    checked_at: datetime | None = None
    listed_at: datetime | None = None
    error: ErrorBody | None = None
    warnings: list[str] = []


class StoredMount(Struct):
    mount: Mount
    health: Health
    digest: str = ""
    """Of what its tools were read from. Empty until they have been."""


class ToolHead(Struct, gc=False):
    """What it takes to list a mounted tool and to decide access."""

    id: str
    node: str
    """The path of its node in the tree."""
    name: str
    """Before `virtualize`."""
    summary: str
    effect: Effect


class ToolDetail(Struct, omit_defaults=True):
    """What it takes to describe and call a mounted tool. Its schemas are self-contained."""

    given_name: str
    """As its server spells it."""
    text: str
    input: Schema
    output: Schema | None = None
    pagination: Pagination | None = None
    facts: dict[str, Any] = {}
    """Whatever else its kind needs."""


class ListedTool(ToolHead):
    description: str
    parameters: str
    """With `description`, what search reads."""
    detail: bytes


class Listing(Struct):
    tools: list[ListedTool]
    warnings: list[str]


def tool_id(node: str, name: str) -> str:
    """Makes an id from the name before `virtualize`, so that a rename does not change it."""
    return md5(f"{node}/{name}".encode(), usedforsecurity=False).hexdigest()


def tree_path(text: str) -> str:
    return text.strip("/").lower()


def checked_path(text: str) -> str:
    """Gives a mount's path as the tree spells it."""
    segments = tree_path(text).split("/")
    if len(segments) > MOUNT_DEPTH or not all(map(SEGMENT.fullmatch, segments)):
        raise invalid(
            f"A mount's path is 1 to {MOUNT_DEPTH} names between slashes, such as `tools/docs`. "
            "A name has letters, digits and `_`, with `.` or `-` only after the first.",
            "bad_path",
        )
    return "/".join(segments)


def is_within(path: str, prefix: str) -> bool:
    """Whether a path is at or below another. Everything is within the root."""
    return not prefix or path == prefix or path.startswith(f"{prefix}/")


def parents(path: str) -> list[str]:
    """Lists the paths above one, from the top down and without the root."""
    return [path[:at] for at, character in enumerate(path) if character == "/"]
