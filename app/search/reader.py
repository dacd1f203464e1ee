"""Opens the index for searching, from copies of its files that nothing else can reach.

Tantivy maps its files into memory, and reading a mapped file that has been cut short kills the process. So each file
is copied, checked, mapped and then unlinked.
"""

import shutil
from pathlib import Path

from msgspec import json, msgpack
from tantivy import Index

from app.search import checksums, mapped
from app.search.documents import SCHEMA
from app.search.filters import has
from app.search.snapshot import Marker, Snapshot

_META = "meta.json"
_LARGE_PARTS = ("store", "idx", "pos", "term")


class Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._copies = path.with_name("reading")
        self._index: Index | None = None
        self._mapped: dict[str, int] = {}
        self._addresses: dict[str, range] = {}

    def open(self) -> Snapshot:
        """Reads the last commit. It raises OSError or ValueError for an index that is incomplete or damaged."""
        files = checksums.listed(self._path)
        wanted = {name: checksum.crc for name, checksum in files.items()}
        if self._index is None or wanted != self._mapped:
            self._index, self._mapped = self._load(files), wanted
        searcher = self._index.searcher()
        [(_, address)] = searcher.search(has("kind", "marker"), 2).hits
        marker = msgpack.decode(searcher.doc(address)["stored"][0], type=Marker)
        return Snapshot(searcher, marker, list(self._addresses.values()))

    def close(self) -> None:
        self._index, self._mapped, self._addresses = None, {}, {}

    def _load(self, files: dict[str, checksums.Checksum]) -> Index:
        shutil.rmtree(self._copies, ignore_errors=True)
        self._copies.mkdir(exist_ok=True)
        try:
            for name, checksum in files.items():
                # An open index keeps the files that it has mapped, so only new ones are needed.
                if name == _META or self._mapped.get(name) != checksum.crc:
                    checksums.verify(shutil.copyfile(self._path / name, self._copies / name), checksum)
            if (index := self._index) is None:
                index = Index(SCHEMA, str(self._copies))
                index.config_reader("manual")
            else:
                index.reload()
            self._note_addresses()
            return index
        finally:
            shutil.rmtree(self._copies, ignore_errors=True)

    def _note_addresses(self) -> None:
        """Keeps just those of the files that a searcher of this commit holds, and that so stay mapped with it."""
        segments = json.decode((self._copies / _META).read_bytes())["segments"]
        held = {f"{each['segment_id'].replace('-', '')}.{part}" for each in segments for part in _LARGE_PARTS}
        known = self._addresses | mapped.mappings(self._copies)
        self._addresses = {name: addresses for name, addresses in known.items() if name in held}
