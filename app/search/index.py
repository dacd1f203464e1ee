"""The search index of one process. It is derived from the catalog, and can always be made again."""

import logging
from collections.abc import Mapping
from pathlib import Path
from threading import Lock

from app.core.children import ChildPool
from app.core.errors import BridgeError
from app.search.directory import IndexDirectory
from app.search.entries import EntrySource, Group, digests
from app.search.snapshot import Snapshot

NO_GROUPS: Mapping[str, Group] = {}

logger = logging.getLogger(__name__)


class SearchIndex:
    """Safe to share among threads. Searches read the last snapshot, and never wait for a writer."""

    def __init__(
        self, directory: Path, installation: str, source: EntrySource, children: ChildPool | None = None
    ) -> None:
        """One of `children` writes each commit. Without them, a process is started for it."""
        self._directory = IndexDirectory(directory, installation, source, children or ChildPool(1, idle_seconds=0))
        self._lock = Lock()
        self._snapshot: Snapshot | None = None
        self._current = range(0)

    def is_current(self, sequence: int, groups: Mapping[str, Group] = NO_GROUPS) -> bool:
        # A number lower than one seen before may mean a restored database, so that is checked too.
        return sequence in self._current and self.snapshot().marker.groups == digests(groups)

    def may_be_ahead_of(self, sequence: int) -> bool:
        return self._directory.may_be_ahead_of(sequence)

    def catch_up(self, sequence: int, groups: Mapping[str, Group] = NO_GROUPS) -> None:
        """Makes searches reflect at least this sequence number of the catalog, and just these groups."""
        if self.is_current(sequence, groups):
            return
        with self._lock:
            if not self.is_current(sequence, groups):
                self._snapshot = self._synchronize(groups)
                self._current = range(sequence, self._snapshot.marker.sequence + 1)

    def _synchronize(self, groups: Mapping[str, Group]) -> Snapshot:
        try:
            return self._directory.synchronize(groups)
        except (OSError, ValueError) as error:  # Tantivy reports a full disk as a ValueError.
            logger.exception("The search index could not be written.")
            message = "The search index could not be written. The service's log has the cause; check its disk."
            raise BridgeError("unavailable", message, retryable=True) from error

    def snapshot(self) -> Snapshot:
        if (snapshot := self._snapshot) is None:
            raise BridgeError("unavailable", "The search index is not open. Try again shortly.", retryable=True)
        return snapshot

    def close(self) -> None:
        with self._lock:
            self._current = range(0)
            self._snapshot = None
            self._directory.close()
