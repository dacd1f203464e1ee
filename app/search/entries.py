"""What the index is told about the catalog."""

from collections.abc import Mapping
from hashlib import blake2b
from typing import Protocol

from msgspec import Struct, msgpack

from ingest.model import Effect
from ingest.rows import Keywords, Supplier


class Hit(Struct, rename="camel"):
    id: str
    method: str
    path: str
    summary: str
    tool_path: str
    tag_id: str
    tag_name: str
    collection_id: str
    collection_title: str
    spec_id: str
    spec_domain: str


class Entry(Struct):
    hit: Hit
    effect: Effect
    tag_titles: list[str]
    tag_slugs: list[str]
    """Every node that lists it, for deny rules. The one in its tool path is among them."""
    original_name: str
    """Its tool name before `virtualize`, for deny rules."""
    keywords: Keywords
    suppliers: list[Supplier]
    tag_ids: list[str] = []
    """The ids of all its tags, so that a search can be narrowed by any of them."""


class Group(Struct):
    """The entries of one mount. They all have its id as their `collection_id`."""

    entries: list[Entry]
    digest: str

    @classmethod
    def of(cls, entries: list[Entry]) -> "Group":
        return cls(entries, blake2b(msgpack.encode(entries), digest_size=16).hexdigest())


def digests(groups: Mapping[str, Group]) -> dict[str, str]:
    return {group_id: group.digest for group_id, group in groups.items()}


class EntrySource(Protocol):
    """The catalog, as the index reads it. Every change to a collection raises its sequence number."""

    def changed_since(self, sequence: int) -> tuple[int, list[str]]:
        """The current sequence number, and the ids of the collections that changed or went after `sequence`."""

    def entries(self, collection_id: str) -> list[Entry]:
        """Nothing for a collection that is gone or disabled."""
