"""Writes the index in a child process, since analyzing text would hold the service's interpreter lock for seconds.

The child reads pickles from standard input: `(collection id, entries)` for each change, then the marker to commit.
If the service dies before it sends the marker, nothing is committed.
"""

import gc
import os
import pickle
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen
from typing import BinaryIO

from filelock import FileLock
from msgspec import msgpack
from tantivy import Document, Index

from app.search.documents import SCHEMA, documents, fact
from app.search.entries import Entry
from app.search.snapshot import Marker

_WRITER_BYTES = 48_000_000


def write(path: Path, changes: Iterable[tuple[str, list[Entry]]], marker: Marker) -> None:
    """Replaces these collections' entries, all in one commit or not at all."""
    command = [sys.executable, "-P", "-m", __name__, str(path)]
    with Popen(command, stdin=PIPE, stderr=PIPE, start_new_session=True) as child:
        assert child.stdin
        # A child that fails closes its input, and its own words say more than the broken pipe.
        with suppress(BrokenPipeError):
            for change in changes:
                pickle.dump(change, child.stdin)
        _, complaint = child.communicate(pickle.dumps(marker))
    if child.returncode:
        raise OSError(f"The index writer ended with status {child.returncode}: {complaint.decode(errors='replace')}")


def _apply(path: str, messages: BinaryIO) -> None:
    # The child of a killed service may not have left yet.
    with FileLock(f"{path}.writing"):
        writer = Index(SCHEMA, path).writer(_WRITER_BYTES, num_threads=1)
        # A killed writer may have left a file under a name that this commit will want.
        writer.garbage_collect_files()
        while not isinstance(message := pickle.load(messages), Marker):
            collection_id, entries = message
            writer.delete_documents_by_term("facts", fact("collection_id", collection_id))
            for document in documents(entries):
                writer.add_document(document)
        writer.delete_documents_by_term("facts", fact("kind", "marker"))
        writer.add_document(Document(facts=fact("kind", "marker"), stored=msgpack.encode(message)))
        writer.commit()
        writer.wait_merging_threads()


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(5)
    gc.disable()
    _apply(sys.argv[1], sys.stdin.buffer)
