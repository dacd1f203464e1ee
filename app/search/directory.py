"""The index on disk, and how it follows the catalog."""

import logging
import shutil
import zlib
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from filelock import FileLock
from msgspec import DecodeError, json, msgpack
from tantivy import Index

from app.search.documents import FORMAT, SCHEMA
from app.search.entries import EntrySource, Group, digests
from app.search.filters import has
from app.search.snapshot import Marker, Snapshot
from app.search.writer import write

_READ_BYTES = 1 << 20

logger = logging.getLogger(__name__)


class IndexDirectory:
    """Processes may share it: each takes the lock, then writes whatever nobody has written yet."""

    def __init__(self, path: Path, installation: str, source: EntrySource) -> None:
        self._lock_file = path / "lock"
        self._path = path / "tantivy"
        self._installation = installation
        self._source = source
        self._intact: set[tuple[str, int]] = set()

    def synchronize(self, groups: Mapping[str, Group]) -> Snapshot:
        """Brings the index to the catalog's present state and to these groups."""
        with FileLock(self._lock_file):
            index, indexed = self._open()
            sequence, changed = self._source.changed_since(indexed.sequence if indexed else 0)
            if indexed and indexed.sequence > sequence:
                logger.warning("The search index is ahead of the database, and will be rebuilt.")
                index, indexed = self._create(), None
                sequence, changed = self._source.changed_since(0)
            marker = Marker(FORMAT, self._installation, sequence, digests(groups))
            if indexed != marker:
                stale = {
                    group_id for group_id, _ in marker.groups.items() ^ (indexed.groups if indexed else {}).items()
                }
                collections = ((each, self._source.entries(each)) for each in changed)
                mounts = ((each, groups[each].entries if each in groups else []) for each in stale)
                write(self._path, chain(collections, mounts), marker)
                index.reload()
            return Snapshot(index.searcher(), marker)

    def _open(self) -> tuple[Index, Marker | None]:
        """Opens the index and reads its marker, or else makes an empty one, which has none."""
        if self._path.exists():
            try:
                self._verify_files()
                index = self._load()
                marker = _read_marker(index)
                if (marker.format, marker.installation) == (FORMAT, self._installation):
                    return index, marker
                logger.warning("The search index is of another installation or format, and will be rebuilt.")
            except (OSError, ValueError, LookupError, TypeError, DecodeError) as error:
                logger.warning("The search index is incomplete or damaged, and will be rebuilt: %r", error)
        return self._create(), None

    def _create(self) -> Index:
        # Searches in progress keep their files, which are mapped into memory.
        shutil.rmtree(self._path, ignore_errors=True)
        self._path.mkdir(parents=True, exist_ok=True)
        return self._load()

    def _load(self) -> Index:
        index = Index(SCHEMA, str(self._path))
        index.config_reader("manual")
        return index

    def _verify_files(self) -> None:
        """Tantivy reads a damaged file without complaint, then panics or answers wrongly."""
        intact = set()
        for segment in json.decode((self._path / "meta.json").read_bytes())["segments"]:
            suffixes = ["idx", "pos", "term", "store", "fast", "fieldnorm"]
            if segment["deletes"]:
                suffixes.append(f"{segment['deletes']['opstamp']}.del")
            for suffix in suffixes:
                file = self._path / f"{segment['segment_id']}.{suffix}".replace("-", "")
                version = (file.name, file.stat().st_mtime_ns)
                if version not in self._intact:
                    _verify_checksum(file)
                intact.add(version)
        self._intact = intact


def _read_marker(index: Index) -> Marker:
    searcher = index.searcher()
    [(_, address)] = searcher.search(has("kind", "marker"), 2).hits
    return msgpack.decode(searcher.doc(address)["stored"][0], type=Marker)


def _verify_checksum(path: Path) -> None:
    """A file ends with a JSON footer that holds its CRC-32, the footer's length, and four magic bytes."""
    with path.open("rb") as file:
        footer_end = file.seek(-8, 2)
        footer_length = int.from_bytes(file.read(4), "little")
        remaining = file.seek(footer_end - footer_length)
        expected = json.decode(file.read(footer_length))["crc"]
        file.seek(0)
        checksum = 0
        while block := file.read(min(remaining, _READ_BYTES)):
            checksum = zlib.crc32(block, checksum)
            remaining -= len(block)
    if checksum != expected:
        raise ValueError(f"{path.name} does not match its checksum")
