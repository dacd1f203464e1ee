"""What goes into the pipeline, and the rows that come out."""

from typing import Any

from msgspec import Struct

from ingest.model import Effect, Outline, Problem

MEGABYTE = 1024 * 1024

Overlay = str | dict[str, Any]
"""An OpenAPI Overlay document, or its JSON or YAML text."""


class IngestError(Exception):
    """The upload cannot be read at all. The message names the cause and the next step.

    `reason` and `details` say the same to a program, as a `Problem`'s do.
    """

    def __init__(self, message: str = "", reason: str = "unreadable", **details: Any) -> None:
        super().__init__(message)
        self.reason = reason
        self.details = details


class MissingFiles(Exception):
    """The document refers to URLs that are not in `Source.remote`. Fetch them and try again."""

    def __init__(self, urls: list[str]) -> None:
        super().__init__(urls)
        self.urls = urls


class Limits(Struct, frozen=True):
    """Each is named after its setting: `max_nesting` is SPECBRIDGE_MAX_NESTING."""

    max_unpacked_bytes: int = 256 * MEGABYTE
    max_unpacked_files: int = 20_000
    max_nesting: int = 256
    max_alias_expansion: int = 100


class Source(Struct, omit_defaults=True):
    """An upload, with everything needed to read it again."""

    content: bytes
    """One document, or a ZIP."""
    entry: str | None = None
    """The root file in a ZIP. Not needed if only one file could be the root."""
    url: str | None = None
    """Where it was downloaded from. Relative servers resolve against it, and references on its origin are followed."""
    remote_refs: bool = False
    """Follow references to any other URL too."""
    remote: dict[str, bytes | None] = {}
    """Referenced files by URL. None for one that could not be had."""
    overlays: list[Overlay] = []
    """Applied in order, once the files are joined into one document."""


class Supplier(Struct, omit_defaults=True):
    """Another endpoint of the collection whose reply holds a value that this one needs."""

    argument: str
    """A parameter's argument name, or `body.<property>`."""
    endpoint_id: str
    field: str = ""
    """Where in the reply, as JMESPath: `results[].id`."""


class Keywords(Struct, omit_defaults=True):
    """Searchable text beyond an endpoint's own columns."""

    operation_id: str = ""
    description: str = ""
    parameters: str = ""
    fields: str = ""
    """The property names of its reply."""
    deprecated: bool = False


class TagRow(Struct):
    id: str
    title: str
    slug: str
    """Its preferred path segment, unique in the collection."""
    description: str


class EndpointRow(Struct):
    id: str
    identity: str
    """Unique in the collection, and the same across uploads: method and path, placeholder names aside."""
    method: str
    path: str
    summary: str
    """One line, never empty."""
    effect: Effect
    tag_ids: list[str]
    """At least one. The first is the primary tag."""
    tool_name: str
    """Its preferred path segment. The catalog settles collisions, since it knows earlier uploads."""
    digest: str
    """Changes when the operation does, or any schema that it reaches."""
    operation: bytes
    """An `Operation` as JSON."""
    keywords: Keywords
    suppliers: list[Supplier]


class Usage(Struct, omit_defaults=True):
    """What calls to the collection depend on, so that a report can say what will make them fail."""

    servers: dict[str, int] = {}
    """How many operations go to each first server. The key is empty for those that have none."""
    own_servers: int = 0
    """How many operations name servers of their own."""
    requirements: list[tuple[list[list[str]], int]] = []
    """Each distinct security requirement (alternatives of scheme names), with its number of operations."""


class CollectionRows(Struct):
    outline: Outline
    usage: Usage
    schemas: bytes
    """The document's `Schemas` as JSON."""
    tags: list[TagRow]
    endpoints: list[EndpointRow]
    problems: list[Problem]
