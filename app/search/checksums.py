"""The list of the index's files and their checksums. Tantivy reads a damaged file without complaint, then panics."""

import zlib
from pathlib import Path

from msgspec import Struct, json

_LIST = "checksums.json"
_READ_BYTES = 1 << 20


class Checksum(Struct, array_like=True):
    crc: int
    modified: int


def record(path: Path, known: dict[str, Checksum]) -> None:
    """Lists the files of a finished commit. Those that were listed before, and have not changed, are not read again."""
    files = [file for file in path.iterdir() if file.name != _LIST and not file.name.startswith(".")]
    (path / _LIST).write_bytes(json.encode({file.name: _present(file, known.get(file.name)) for file in files}))


def listed(path: Path) -> dict[str, Checksum]:
    """Reads the list, and checks the files that were touched since it was made."""
    known = json.decode((path / _LIST).read_bytes(), type=dict[str, Checksum])
    for name, checksum in known.items():
        _expect(name, _present(path / name, checksum).crc, checksum)
    return known


def verify(file: Path, checksum: Checksum) -> None:
    _expect(file.name, _crc(file), checksum)


def _expect(name: str, crc: int, checksum: Checksum) -> None:
    if crc != checksum.crc:
        raise ValueError(f"{name} does not match its checksum")


def _present(file: Path, known: Checksum | None) -> Checksum:
    modified = file.stat().st_mtime_ns
    return known if known and known.modified == modified else Checksum(_crc(file), modified)


def _crc(file: Path) -> int:
    crc = 0
    with file.open("rb") as content:
        while block := content.read(_READ_BYTES):
            crc = zlib.crc32(block, crc)
    return crc
