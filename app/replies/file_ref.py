"""How a result points to a reply that was stored instead of returned."""

from msgspec import Struct


class FileRef(Struct, rename="camel"):
    path: str
    """An opaque handle for the `response_*` tools, never a file's path."""
    size: int
    size_hint: str
    max_size_hint: str
    message: str
