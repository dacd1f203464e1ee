"""What keeps the entries of a context or a skillhub."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from msgspec import Struct

from app.runtime.context import RequestContext
from app.runtime.files.opened import Opened
from app.storage.entries import Entry
from app.upstream.spliced import FileFacts


class Label(Struct):
    """What an entry has besides its bytes."""

    content_type: str
    metadata: dict[str, str]


Labeller = Callable[[Entry | None], Label]
"""Is given the present entry while nobody else can change that, and raises to refuse the change."""


class Found(Struct):
    entry: Entry
    content: Opened


class Page(Struct):
    items: list[Entry | str]
    """A folder is its path, with a slash at the end."""
    last: str | None
    """The path after which the next page begins, if there is one."""

    @classmethod
    def of(cls, items: list[Entry | str], limit: int) -> "Page":
        """Takes one item more than it keeps."""
        last = items[limit - 1] if len(items) > limit else None
        return cls(items[:limit], last.path if isinstance(last, Entry) else last)


class Store(ABC):
    metadata_bytes: int
    """The most that an entry's metadata may take as JSON."""

    @abstractmethod
    async def level(self, folder: str, after: str, limit: int) -> Page:
        """Lists one level, in the order of paths. `folder` is empty, or ends in a slash."""

    @abstractmethod
    async def search(self, query: str, after: str, limit: int) -> Page: ...

    @abstractmethod
    async def open(self, context: RequestContext, path: str) -> Found | None:
        """Finds an entry. Its content is that of the version found, or reading it fails."""

    @abstractmethod
    async def put(self, context: RequestContext, path: str, content: Opened | None, labeller: Labeller) -> Entry:
        """Writes an entry. With no `content` the present one keeps its own, and `labeller` must refuse a new one."""

    @abstractmethod
    async def delete(self, context: RequestContext, path: str) -> None: ...

    async def probe(self) -> None:
        """Raises if it cannot be used."""
        return

    async def tidy(self) -> None:
        return

    async def close(self) -> None:
        return


def facts_of(entry: Entry) -> FileFacts:
    return FileFacts(entry.path.rpartition("/")[2], entry.content_type, entry.size)
