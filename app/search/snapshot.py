"""One commit of the index, open for reading. It never changes, so any number of threads may share it."""

from collections.abc import Hashable
from math import log
from threading import Lock

from cachetools import LRUCache
from msgspec import Struct, msgpack
from tantivy import DocAddress, FieldType, Occur, Order, Query, Searcher

from app.core.rules import MAX_DEPTH
from app.search import mapped
from app.search.documents import SCHEMA, Card, fact

_TIE_ALLOWANCE = 100
_CACHED_COUNTS = 20_000
_HASHES_PER_PAGE = 20_000
_CARD = msgpack.Decoder(Card)


class Marker(Struct, frozen=True):
    """What the index reflects. It is a document, so it is committed with the others or not at all."""

    format: int
    installation: str
    sequence: int
    groups: dict[str, str] = {}
    """The digest of each mount's entries."""


class Match(Struct, gc=False):
    score: float
    place: int
    address: DocAddress


class Snapshot:
    def __init__(self, searcher: Searcher, marker: Marker, addresses: list[range]) -> None:
        """`addresses` are those of files that the searcher keeps mapped."""
        self._searcher = searcher
        self._addresses = addresses
        self._counts: LRUCache[Hashable, int] = LRUCache(_CACHED_COUNTS)
        self._lock = Lock()
        self._size_with_deleted = sum(searcher.doc_freq("facts", fact("kind", kind)) for kind in ("endpoint", "marker"))
        self.size = searcher.num_docs - 1  # The other one is the marker.
        self.marker = marker
        self.depths = [
            depth for depth in range(1, MAX_DEPTH + 1) if searcher.doc_freq("facts", fact("depth", str(depth)))
        ]
        """The lengths that tool paths have here."""

    def all_have(self, name: str, value: str) -> bool:
        """Whether a fact is true of every tool, so that filtering by it would only cost time."""
        return self._searcher.doc_freq("facts", fact(name, value)) == self._searcher.doc_freq(
            "facts", fact("kind", "endpoint")
        )

    def weighted(self, field: str, term: str, weight: float) -> Query:
        """A term that scores by BM25, with `weight` in place of the rarity that tantivy would give it."""
        rarity = log((self._size_with_deleted + 1) / (self._searcher.doc_freq(field, term) + 0.5))
        return Query.boost_query(Query.term_query(SCHEMA, field, term, "freq"), weight / rarity)

    def count(self, query: Query, name: Hashable) -> int:
        """Counting visits every match, and requests share their commonest words, so the count is kept by `name`."""
        with self._lock:
            count = self._counts.get(name)
        if count is None:
            count = int(self._searcher.search(query, 1, count=True).count)  # type: ignore[attr-defined]
            if count:  # A name that matches nothing may be any text, of any length.
                with self._lock:
                    self._counts[name] = count
        return count

    def leaders(self, query: Query, count: int) -> list[Match]:
        """The best `count` matches and all that tie with the last of them, by score and then place.

        Tantivy settles ties by where documents happen to lie, which differs between installations.
        """
        mapped.release_if_large(self._addresses)
        limit = count + _TIE_ALLOWANCE
        while True:
            hits = self._searcher.search(query, min(limit, self._searcher.num_docs), count=False).hits
            lowest = round(hits[:count][-1][0], 3) if hits else 0
            if len(hits) < limit or round(hits[-1][0], 3) < lowest:
                break
            limit *= 30
        # Rounded, since the last bits of a sum depend on the order of its terms.
        hits = [(rounded, address) for score, address in hits if (rounded := round(score, 3)) >= lowest]
        places = self._searcher.fast_field_values("place", [address for _, address in hits])
        matches = [Match(score, int(place or 0), address) for (score, address), place in zip(hits, places, strict=True)]
        return sorted(matches, key=lambda match: (-match.score, match.place))

    def in_order(self, query: Query, count: int) -> list[Match]:
        """The first matches by place alone."""
        mapped.release_if_large(self._addresses)
        limit = min(count, self._searcher.num_docs)
        hits = self._searcher.search(query, limit, count=False, order_by_field="place", order=Order.Asc).hits
        return [Match(0, place, address) for place, address in hits]

    def text_hashes(self, query: Query) -> list[int]:
        """Of all matches. They are read in pages, so that a large catalog does not hold up other threads."""
        hashes: list[int] = []
        while True:
            start = hashes[-1] + 1 if hashes else 0
            after = Query.range_query(SCHEMA, "text_hash", FieldType.Unsigned, start, 2**63)
            rest = Query.boolean_query([(Occur.Must, query), (Occur.Must, after)]) if hashes else query
            limit = min(_HASHES_PER_PAGE, self._searcher.num_docs)
            hits = self._searcher.search(rest, limit, count=False, order_by_field="text_hash", order=Order.Asc).hits
            hashes += [value for value, _ in hits]
            if len(hits) < limit:
                return hashes

    def card(self, match: Match) -> Card:
        return _CARD.decode(self._searcher.doc(match.address)["stored"][0])
