"""The index on disk, and how it follows the catalog."""

import logging
import shutil
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from app.core.children import ChildDied, ChildPool
from app.core.locks import locked
from app.search.documents import FORMAT
from app.search.entries import EntrySource, Group, digests
from app.search.reader import Reader
from app.search.snapshot import Marker, Snapshot
from app.search.writer import write, writing_lock

logger = logging.getLogger(__name__)


class IndexDirectory:
    """Processes may share it: each takes the lock, then writes whatever nobody has written yet."""

    def __init__(self, path: Path, installation: str, source: EntrySource, children: ChildPool) -> None:
        self._lock_file = path / "lock"
        self._sequence_file = path / "sequence"
        self._path = path / "tantivy"
        self._installation = installation
        self._source = source
        self._children = children
        self._reader = Reader(self._path)

    def synchronize(self, groups: Mapping[str, Group]) -> Snapshot:
        """Brings the index to the catalog's present state and to these groups."""
        with locked(self._lock_file):
            if self._path.exists():
                try:
                    return self._update(groups)
                except (OSError, ValueError) as error:
                    logger.warning("The search index cannot be used as it is, and will be rebuilt: %s", error)
            shutil.rmtree(self._path, ignore_errors=True)
            self._path.mkdir(exist_ok=True)
            return self._advance(None, groups)

    def may_be_ahead_of(self, sequence: int) -> bool:
        """Tells without opening the index, which takes as long as copying it."""
        try:
            return int(self._sequence_file.read_bytes()) > sequence
        except (OSError, ValueError):
            return self._path.exists()

    def close(self) -> None:
        self._reader.close()

    def _update(self, groups: Mapping[str, Group]) -> Snapshot:
        try:
            return self._advance(self._open(), groups)
        except ChildDied as error:
            # A writer that was killed leaves the last commit whole, and searches would wait minutes for a rebuild.
            logger.warning("The search index's writer died, and another is started: %s", error)
            return self._advance(self._open(), groups)

    def _open(self) -> Snapshot:
        with writing_lock(self._path):
            snapshot = self._reader.open()
        if (snapshot.marker.format, snapshot.marker.installation) != (FORMAT, self._installation):
            raise ValueError("it is of another installation or format")
        return snapshot

    def _advance(self, snapshot: Snapshot | None, groups: Mapping[str, Group]) -> Snapshot:
        indexed = snapshot.marker if snapshot else Marker(FORMAT, self._installation, 0)
        sequence, changed = self._source.changed_since(indexed.sequence)
        if indexed.sequence > sequence:
            raise ValueError("it is ahead of the database")
        marker = Marker(FORMAT, self._installation, sequence, digests(groups))
        self._sequence_file.write_text(str(sequence))  # Before the commit, so that the index is never past it.
        if snapshot and indexed == marker:
            return snapshot
        stale = {group_id for group_id, _ in marker.groups.items() ^ indexed.groups.items()}
        collections = ((each, self._source.entries(each)) for each in changed)
        mounts = ((each, groups[each].entries if each in groups else []) for each in stale)
        self._children.run_now(write, self._path, marker, stream=chain(collections, mounts))
        return self._open()
