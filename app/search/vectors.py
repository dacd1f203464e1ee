"""The endpoints' vectors in memory, and which of them lie near a request's. Importing this imports numpy.

A vector is one signed byte for each dimension. Sums of whole numbers are exact, so a closeness is the same on every
replica, whatever else the catalog holds.
"""

from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations
from statistics import fmean
from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import ArrayLike, NDArray

from app.search.filters import ENDPOINTS, Scope
from app.search.index import SearchIndex
from app.search.snapshot import Snapshot

_SHORTLIST = 3000
"""Among more vectors than this, comparing signs alone picks the ones that are compared in full."""
_CACHED_ROWS = 2_000_000
_ROWS_PER_CACHED_SCOPE = 1000
_ROWS_MOVED_AT_ONCE = 20_000

Rows = NDArray[np.intp]


def packed(vectors: ArrayLike) -> bytes:
    """The mean direction of some vectors. It raises ValueError unless they are numbers, and of one length."""
    rows = np.asarray(vectors, np.float32)
    if rows.ndim != 2 or not rows.size or not np.isfinite(rows).all():
        raise ValueError("they are not lists of numbers")
    mean = (rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)).mean(axis=0)
    return bytes(np.rint(mean * 127 / max(np.abs(mean).max(), 1e-12)).astype(np.int8))


def _unpacked(vectors: Sequence[bytes]) -> NDArray[np.int8]:
    return np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1)


def _lengths(vectors: NDArray[np.int8]) -> NDArray[Any]:
    return np.sqrt(np.maximum(np.einsum("ij,ij->i", vectors, vectors, dtype=np.int32), 1))  # type: ignore[no-any-return]


def _cosines(vectors: NDArray[np.int8], lengths: NDArray[Any], other: NDArray[np.int8]) -> NDArray[Any]:
    products = np.einsum("ij,j->i", vectors, other, dtype=np.int32)
    return products / (lengths * _lengths(other[None]))  # type: ignore[no-any-return]


def _signs(vectors: NDArray[np.int8]) -> NDArray[np.uint64]:
    """Has a column for each vector, since sums down columns are several times quicker."""
    bits = np.pad(vectors > 0, ((0, 0), (0, -vectors.shape[1] % 64)))
    return np.packbits(bits, axis=1).view(np.uint64).T


class Table:
    """Has a row for each distinct text of one snapshot. Rows are filled in as their vectors come."""

    def __init__(self, snapshot: Snapshot, dimensions: int, chance: float) -> None:
        self.snapshot = snapshot
        self.chance = chance
        """The cosine that the model gives to texts that have nothing in common."""
        self.hashes = self._hashes_in(Scope())
        self._every_row = np.arange(len(self.hashes))
        self.filled = np.zeros(len(self.hashes), bool)
        self.vectors = np.zeros((len(self.hashes), dimensions), np.int8)
        self.lengths = np.ones(len(self.hashes))
        self.signs = np.zeros((-(-dimensions // 64), len(self.hashes)), np.uint64)
        self._scopes: LRUCache[Hashable, Rows] = LRUCache(_CACHED_ROWS, lambda rows: len(rows) + _ROWS_PER_CACHED_SCOPE)
        self._lock = Lock()

    def rows_in(self, scope: Scope, name: Hashable | None) -> Rows:
        """Listing a scope takes long in a large catalog, so the rows of one that has a `name` are kept."""
        if scope == Scope():
            return self._every_row
        with self._lock:
            rows = self._scopes.get(name)
        if rows is None:
            rows = np.searchsorted(self.hashes, self._hashes_in(scope))
            # A name that matches nothing may be any text, of any length.
            if name is not None and len(rows) and self._scopes.getsizeof(rows) <= _CACHED_ROWS:
                with self._lock:
                    self._scopes[name] = rows
        return rows

    def missing(self) -> list[int]:
        return self.hashes[~self.filled].tolist()  # type: ignore[no-any-return]

    def lacking(self, hashes: Sequence[int]) -> list[int]:
        """Those of the hashes that no text here has."""
        return np.setdiff1d(np.array(hashes, np.int64), self.hashes).tolist()  # type: ignore[no-any-return]

    def near(self, vector: bytes, rows: Rows) -> "Neighbours":
        return Neighbours(self, np.frombuffer(vector, np.int8), rows if self.filled.all() else rows[self.filled[rows]])

    def differing_signs(self, vector: NDArray[np.int8]) -> NDArray[np.uint16]:
        """Counts, for each row, the dimensions in which its sign is not the vector's."""
        counts = np.zeros(len(self.hashes), np.uint16)
        # A word at a time, so that the work stays in the processor's cache.
        for words, own in zip(self.signs, _signs(vector[None]), strict=True):
            counts += np.bitwise_count(words ^ own)
        return counts

    def fill(self, vectors: Mapping[int, bytes]) -> None:
        _, rows, given = np.intersect1d(self.hashes, np.fromiter(vectors, np.int64), True, return_indices=True)
        arrived = _unpacked(list(vectors.values()))[given]
        self.vectors[rows], self.lengths[rows], self.signs[:, rows] = arrived, _lengths(arrived), _signs(arrived)
        self.filled[rows] = True  # Last, since searches read meanwhile.

    def take_over(self, old: "Table") -> None:
        _, here, there = np.intersect1d(self.hashes, old.hashes, True, return_indices=True)
        # In parts, since indexing makes a third copy of what it moves.
        for start in range(0, len(here), _ROWS_MOVED_AT_ONCE):
            rows, was = here[start : start + _ROWS_MOVED_AT_ONCE], there[start : start + _ROWS_MOVED_AT_ONCE]
            self.vectors[rows], self.lengths[rows] = old.vectors[was], old.lengths[was]
            self.signs[:, rows], self.filled[rows] = old.signs[:, was], old.filled[was]

    def _hashes_in(self, scope: Scope) -> NDArray[np.int64]:
        return np.unique(np.array(self.snapshot.text_hashes(scope.apply(ENDPOINTS)), np.int64))


class Neighbours:
    """The `Closeness` of one text to the endpoints of one scope."""

    def __init__(self, table: Table, vector: NDArray[np.int8], rows: Rows) -> None:
        self._table = table
        self._vector = vector
        self._rows = rows

    def nearest(self, count: int) -> dict[int, float]:
        table, rows = self._table, self._rows
        if len(rows) > _SHORTLIST:
            differing = table.differing_signs(self._vector)
            differing = differing if len(rows) == len(differing) else differing[rows]
            rows = rows[differing <= np.searchsorted(np.bincount(differing).cumsum(), _SHORTLIST + 1)]
        closeness = self._closeness(rows)
        best = np.argsort(-closeness, kind="stable")[:count]
        return dict(zip(table.hashes[rows[best]].tolist(), closeness[best].tolist(), strict=True))

    def to(self, hashes: Sequence[int]) -> dict[int, float]:
        table = self._table
        rows = np.searchsorted(table.hashes, np.array(hashes, np.int64))
        rows = rows[table.filled[rows]]
        return dict(zip(table.hashes[rows].tolist(), self._closeness(rows).tolist(), strict=True))

    def between(self, one: int, others: Sequence[int]) -> dict[int, float]:
        table = self._table
        row = np.searchsorted(table.hashes, one)
        return Neighbours(table, table.vectors[row], self._rows).to(others) if table.filled[row] else {}

    def _closeness(self, rows: Rows) -> NDArray[Any]:
        table = self._table
        cosines = _cosines(table.vectors[rows], table.lengths[rows], self._vector)
        return np.asarray((cosines - table.chance) / (1 - table.chance))


class Vectors:
    """Keeps a table level with the index. Safe to share among threads."""

    def __init__(self, index: SearchIndex, unrelated: Sequence[bytes]) -> None:
        """`unrelated` are the vectors of texts that have nothing in common. They give the model's scale."""
        samples = _unpacked(unrelated)
        chance = fmean(_cosines(one[None], _lengths(one[None]), other)[0] for one, other in combinations(samples, 2))
        self.dimensions: int = samples.shape[1]
        self._index = index
        self._table = Table(index.snapshot(), self.dimensions, min(chance, 0.95))
        self._lock = Lock()

    def table(self) -> Table:
        with self._lock:
            if (snapshot := self._index.snapshot()) is not self._table.snapshot:
                table = Table(snapshot, self.dimensions, self._table.chance)
                table.take_over(self._table)
                self._table = table
            return self._table

    def fill(self, vectors: Mapping[int, bytes]) -> None:
        with self._lock:
            self._table.fill(vectors)
