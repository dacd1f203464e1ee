"""How a result points to a reply that was stored instead of returned."""

from msgspec import Struct


class FileRef(Struct, rename="camel", omit_defaults=True):
    path: str
    """An opaque handle for the `response_*` tools and for `ref:`, never a place on a disk."""
    size: int
    size_hint: str
    max_size_hint: str
    message: str
    name: str | None = None
    content_type: str | None = None
    url: str | None = None
