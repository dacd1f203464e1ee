"""Writes the index. A child process runs this, since analyzing text would hold the service's interpreter lock."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path

from msgspec import msgpack
from tantivy import Document, Index

from app.core import heap
from app.core.locks import locked
from app.search import checksums, mapped
from app.search.documents import SCHEMA, documents, fact
from app.search.entries import Entry
from app.search.snapshot import Marker

_WRITER_BYTES = 48_000_000
_BATCH = 1024


def writing_lock(path: Path) -> AbstractContextManager[None]:
    """The child of a killed service may not have left yet, and holds this until it has."""
    return locked(path.with_suffix(".writing"))


def write(changes: Iterable[tuple[str, list[Entry]]], path: Path, marker: Marker) -> None:
    """Replaces these collections' entries, all in one commit or not at all.

    If the service dies before the changes end, reading them fails, and nothing is committed.
    """
    with writing_lock(path), mapped.paging_out(path):
        known = checksums.listed(path) if any(path.iterdir()) else {}
        writer = Index(SCHEMA, str(path)).writer(_WRITER_BYTES, num_threads=1)
        # A killed writer may have left a file under a name that this commit will want.
        writer.garbage_collect_files()
        for collection_id, entries in changes:
            writer.delete_documents_by_term("facts", fact("collection_id", collection_id))
            made = documents(entries)
            # Handed over one at a time, each would wake tantivy's thread.
            while batch := list(islice(made, _BATCH)):
                for document in batch:
                    writer.add_document(document)
        writer.delete_documents_by_term("facts", fact("kind", "marker"))
        writer.add_document(Document(facts=fact("kind", "marker"), stored=msgpack.encode(marker)))
        writer.commit()
        writer.wait_merging_threads()
        checksums.record(path, known)
    heap.trim()
