"""Bounds how much of a large index counts as a process's memory. It does so on Linux, and elsewhere does nothing.

Tantivy maps its files, and each page that it has once read stays resident, up to the size of the whole index.
"""

import ctypes
import mmap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Event, Thread
from typing import Any

MOST_WHILE_READING = 256 << 20
MOST_WHILE_WRITING = 96 << 20
_LOOK_SECONDS = 0.05
_MADV_PAGEOUT = 21


def mappings(folder: Path) -> dict[str, range]:
    """Gives the addresses of the folder's files that this process has mapped, by name. Deleted files are left out."""
    found, start = {}, f"{folder.resolve()}/"
    with suppress(OSError):
        for line in Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines():
            _, is_inside, name = line.partition(start)
            if is_inside and not name.endswith(" (deleted)"):
                found[name] = range(*(int(each, 16) for each in line.partition(" ")[0].split("-")))
    return found


def resident_file_bytes() -> int:
    try:
        return int(Path("/proc/self/statm").read_bytes().split()[2]) * mmap.PAGESIZE
    except OSError:
        return 0


def release_if_large(addresses: list[range]) -> None:
    """Leaves the pages to the system's cache, from which a later read takes them again.

    The caller must keep these files mapped meanwhile: the same advice would erase other memory at their addresses.
    """
    if sum(map(len, addresses)) > MOST_WHILE_READING < resident_file_bytes():
        _advise(addresses, mmap.MADV_DONTNEED)


@contextmanager
def paging_out(folder: Path) -> Iterator[None]:
    """Frees what merges have read of the folder's files, while the block runs."""
    done = Event()

    def watch() -> None:
        while not done.wait(_LOOK_SECONDS):
            if resident_file_bytes() > MOST_WHILE_WRITING:
                # Tantivy may unmap a file at any moment, and this advice is harmless at any address.
                _advise(mappings(folder).values(), _MADV_PAGEOUT)

    watcher = Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _advise(addresses: Iterable[range], advice: int) -> None:
    for each in addresses:
        _libc().madvise(ctypes.c_void_p(each.start), ctypes.c_size_t(len(each)), advice)


@cache
def _libc() -> Any:
    return ctypes.CDLL(None)
