"""A mount's tools as agents see them, after `virtualize`, and as the search index is told of them."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from msgspec.structs import replace

from app.catalog.view import shown_names
from app.core.mount_records import ListedTool, Mount, ToolHead
from app.core.prose import headline
from app.core.spec_settings import Virtualize
from app.search.entries import Entry, Hit
from ingest.rows import Keywords

Head = TypeVar("Head", bound=ToolHead)


def family_of(mount: Mount) -> str:
    return mount.path.rpartition("/")[2]


def folded(virtualize: Virtualize | None) -> Virtualize:
    """With the tools' names in lower case, so that an admin may write them as their server does."""
    if virtualize is None:
        return Virtualize()
    return Virtualize(
        hide=[name.lower() for name in virtualize.hide],
        rename={name.lower(): new for name, new in virtualize.rename.items()},
        prefix=virtualize.prefix,
        describe={name.lower(): text for name, text in virtualize.describe.items()},
    )


def shown(heads: Sequence[Head], virtualize: Virtualize) -> Iterator[tuple[str, Head]]:
    """Yields the tools that are not hidden, each with the name that it is shown under."""
    hidden = set(virtualize.hide)
    kept = [head for head in heads if head.name not in hidden]
    for head, name in zip(kept, shown_names(kept, virtualize), strict=True):
        text = virtualize.describe.get(head.name)
        yield name, replace(head, summary=headline(text)) if text else head


def entries_of(mount: Mount, tools: list[ListedTool]) -> list[Entry]:
    """The mount stands for the collection, and a tool's node for the tag."""
    virtualize, entries = folded(mount.virtualize), []
    for name, tool in shown(tools, virtualize):
        path, tag = f"/{tool.node}/{name}", tool.node.rpartition("/")[2]
        hit = Hit(
            id=tool.id,
            method="POST",
            path=path,
            summary=tool.summary,
            tool_path=path,
            tag_id="",
            tag_name=tag,
            collection_id=f"/{mount.path}",
            collection_title=headline(mount.description),
            spec_id=mount.path,
            spec_domain=family_of(mount),
        )
        description = virtualize.describe.get(tool.name) or tool.description
        keywords = Keywords(operation_id=name, description=description, parameters=tool.parameters, fields="")
        entries.append(Entry(hit, tool.effect, [tag], [], tool.name, keywords, []))
    return entries
