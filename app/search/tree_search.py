"""`POST /~search`: terms match as parts of words, and tools are ordered by how many of them match."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections import Counter
from collections.abc import Mapping
from hashlib import blake2b
from itertools import takewhile
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, json
from tantivy import Occur, Query

from app.core.errors import BridgeError, invalid
from app.core.mount_records import is_within, tree_path
from app.core.rules import ANY, ANY_NUMBER, Rule, Rules
from app.search.documents import ORDINAL_BITS, SCHEMA, TREE_FIELDS, Card, fact
from app.search.filters import Scope, starts_with, visible
from app.search.snapshot import Match, Snapshot
from app.search.syntax import MAX_CHARACTERS
from app.search.text import trigrams
from ingest.model import Effect

MAX_LIMIT = 200
# Other trees are asked for all their hits up to a page's end, since nothing is kept between pages.
MOST_FEDERATED = 1000
FEDERATED = "search:federated"
TIME_HEADER = "x-tb-search-remaining-ms"
BUDGET_HEADER = "x-tb-search-source-budget"
_TOKEN_PREFIX = "fsc1_"
_MAX_TERMS = 64
_TERM_SCORE = 1000
"""More than the field qualities of all terms add up to, so a score tells how many terms matched."""


class TreeOptions(Struct, rename="camel", forbid_unknown_fields=True, frozen=True):
    limit: Annotated[int, Meta(ge=1)] = 10
    cursor: str | None = None
    detail: Literal["compact", "full"] = "compact"
    mode: Literal["keyword", "semantic"] = "keyword"
    matching: Literal["best", "all"] = "best"
    min_coverage: Annotated[float, Meta(gt=0, le=1)] | None = None
    effects: Annotated[list[Literal["read", "write", "destructive", "unknown"]], Meta(min_length=1)] | None = None
    path_prefix: str | None = None
    federation: Literal["local", "recursive"] = "recursive"


class TreeQuery(Struct, forbid_unknown_fields=True):
    query: Annotated[str, Meta(max_length=MAX_CHARACTERS)]
    opts: TreeOptions = TreeOptions()


class Relevance(Struct, rename="camel"):
    coverage: float
    matched_term_count: int
    total_term_count: int
    ranking_version: Literal["keyword-v2"] = "keyword-v2"


class TreeTool(Struct, rename="camel", omit_defaults=True):
    name: str
    description: str
    effect: Effect
    confirm: bool = False
    input_schema: dict[str, Any] | None = None
    output_schema: dict[str, Any] | None = None


class Source(Struct):
    path: str
    """The mount of the tree that gave a hit."""


class SourceStatus(Source):
    status: str


class TreeItem(Struct, omit_defaults=True):
    path: str
    """The tool's node."""
    relevance: Relevance
    tool: TreeTool
    source: Source | None = None


class TreePage(Struct, omit_defaults=True):
    items: list[TreeItem]
    cursor: str | None = None
    partial: bool = False
    sources: list[SourceStatus] | None = None
    snapshot: str | None = None


class Asked(Struct, frozen=True):
    """What another tree is asked for."""

    query: TreeQuery
    terms: int
    count: int
    deadline: float
    sources: int
    """How many trees it may draw on, itself included."""

    def is_met_by(self, item: TreeItem) -> bool:
        options, prefix = self.query.opts, tree_path(self.query.opts.path_prefix or "")
        has_effect = not options.effects or item.tool.effect in options.effects
        return has_effect and is_within(item.path, prefix) and item.relevance.coverage >= _least_coverage(options)


class Found(Struct):
    items: list[TreeItem]
    is_partial: bool = False


class TreeSearching:
    """One request. Its cursors hold an offset and a digest, so any replica can go on from one."""

    def __init__(self, snapshot: Snapshot, request: TreeQuery, rules: Rules) -> None:
        options = request.opts
        if options.mode == "semantic":
            raise invalid("Semantic search is not offered. Leave `mode` out, or set it to `keyword`.")
        self._snapshot, self._request, self._rules = snapshot, request, rules
        self._terms = _terms(request.query)
        self._search = _fingerprint(snapshot, self._terms, options, rules)
        self._start, self._limit = _offset(options.cursor), min(options.limit, MAX_LIMIT)

    @property
    def snapshot_token(self) -> str:
        """Tells a gateway that has mounted this one whether its earlier pages still hold."""
        return self._token(0)

    def check_snapshot(self) -> None:
        if self._request.opts.cursor != self.snapshot_token:
            raise _stale()

    def leaders(self, feedback: Mapping[str, str], from_first: bool = False) -> list[TreeItem]:
        """Gives the hits of the page that is asked for, and one more. `from_first` adds those before it.

        `feedback` has the titles of each node's best entries, in lower case. Votes change it too often to index it.
        """
        snapshot, options, end = self._snapshot, self._request.opts, self._start + self._limit + 1
        is_ours = self._start < MOST_FEDERATED if from_first else options.cursor == self._token(self._start)
        if options.cursor is not None and not (is_ours and self._start):
            raise _stale()
        scope = visible(snapshot, self._rules) + _narrowed(snapshot, options)
        matches = _in_tree_order(snapshot, snapshot.leaders(scope.apply(_query(self._terms, options, feedback)), end))
        wanted = matches[0 if from_first else self._start : end]
        return [_item(snapshot.card(match), _matched(match), len(self._terms)) for match in wanted]

    def page(self, following: list[TreeItem], before: list[TreeItem] | None = None) -> TreePage:
        """A page has only hits that match as many terms as its first."""
        items = list(takewhile(lambda item: item.relevance == following[0].relevance, following[: self._limit]))
        cursor = self._token(self._start + len(items), None if before is None else before + items)
        return TreePage(items, cursor if len(following) > len(items) else None)

    def asked(self, deadline: float, sources: int) -> Asked:
        return Asked(self._request, len(self._terms), self._start + self._limit + 1, deadline, sources)

    def merged_page(self, lists: list[list[TreeItem]]) -> TreePage:
        """Makes the page from several trees' hits. Among those that match as many terms, the trees take turns."""
        placed = []
        for items in lists:
            turns = Counter[int]()
            for item in items:
                turns[matched := item.relevance.matched_term_count] += 1
                placed.append((-matched, turns[matched], item))
        merged = [item for *_, item in sorted(placed, key=lambda each: each[:2])][:MOST_FEDERATED]
        before = merged[: self._start]
        # The other trees do not say when they change, so a cursor vouches for the hits before it.
        if self._start and self._request.opts.cursor != self._token(self._start, before):
            raise _stale()
        return self.page(merged[self._start :], before)

    def _token(self, offset: int, before: list[TreeItem] | None = None) -> str:
        facts = json.encode([offset, before and [(item.path, item.tool.name) for item in before]])
        digest = blake2b(facts + self._search, digest_size=20).digest()
        return _TOKEN_PREFIX + urlsafe_b64encode(offset.to_bytes(4) + digest).decode()


def _terms(query: str) -> list[str]:
    terms = list(dict.fromkeys(query.lower().split()))
    if not terms:
        raise invalid("`query` is blank. Give the words to look for.")
    if len(terms) > _MAX_TERMS:
        raise invalid(f"`query` has {len(terms)} distinct terms, and the limit is {_MAX_TERMS}. Keep the key words.")
    return terms


def _query(terms: list[str], options: TreeOptions, feedback: Mapping[str, str]) -> Query:
    coverage = _least_coverage(options)
    needed = next(count for count in range(1, len(terms) + 1) if count / len(terms) >= coverage)
    return Query.boolean_query([(Occur.Should, _in_best_field(term, feedback)) for term in terms], needed)


def _least_coverage(options: TreeOptions) -> float:
    return 1 if options.matching == "all" else options.min_coverage or 0


def _in_best_field(term: str, feedback: Mapping[str, str]) -> Query:
    nodes = [fact("node", path) for path, titles in feedback.items() if term in titles]
    places = [Query.term_set_query(SCHEMA, "facts", nodes), *(_contains(field, term) for field in TREE_FIELDS)]
    return Query.disjunction_max_query(
        [Query.const_score_query(place, _TERM_SCORE + quality) for quality, place in enumerate(places)]
    )


def _contains(field: str, term: str) -> Query:
    if len(term) < 3:
        return starts_with(field, term)
    if len(term) == 3:
        return Query.term_query(SCHEMA, field, term, "basic")
    return Query.phrase_query(SCHEMA, field, list(trigrams(term).split()[:-2]))


def _narrowed(snapshot: Snapshot, options: TreeOptions) -> Scope:
    prefix = (options.path_prefix or "").strip("/").lower()
    if ANY in prefix or len(prefix) > MAX_CHARACTERS:
        return Scope([Query.empty_query()])
    pattern = (*prefix.split("/"), ANY, ANY_NUMBER) if prefix else (ANY_NUMBER,)
    return visible(snapshot, Rules((Rule(pattern, tuple(options.effects) if options.effects else None),)))


def _in_tree_order(snapshot: Snapshot, matches: list[Match]) -> list[Match]:
    """By score, path and name. Places order each collection so already, which leaves one card to read of each."""
    samples = {match.place >> ORDINAL_BITS: match for match in matches}
    paths = {group: snapshot.card(match).hit.tool_path for group, match in samples.items()}
    return sorted(matches, key=lambda match: (-match.score, paths[match.place >> ORDINAL_BITS], match.place))


def _matched(match: Match) -> int:
    return int(match.score // _TERM_SCORE)


def _item(card: Card, matched: int, total: int) -> TreeItem:
    node, _, name = card.hit.tool_path.strip("/").rpartition("/")
    tool = TreeTool(name, card.description, card.effect, confirm=card.effect == "destructive")
    return TreeItem(node, Relevance(matched / total, matched, total), tool)


def _fingerprint(snapshot: Snapshot, terms: list[str], options: TreeOptions, rules: Rules) -> bytes:
    """All but feedback that decides the order of the results. It is the same on every replica."""
    filters = (options.matching, options.min_coverage, sorted(options.effects or ()), options.path_prefix)
    return json.encode([snapshot.marker, terms, filters, rules], order="deterministic")


def _offset(cursor: str | None) -> int:
    try:
        return int.from_bytes(urlsafe_b64decode((cursor or "").removeprefix(_TOKEN_PREFIX)[:32])[:4])
    except ValueError:
        raise _stale() from None


def _stale() -> BridgeError:
    return invalid("This cursor is of another search, or the catalog has changed. Search again without it.")
