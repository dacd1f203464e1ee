"""`POST /~search`: terms match as parts of words, and tools are ordered by how many of them match."""

from collections.abc import Mapping
from contextlib import suppress
from hashlib import blake2b
from itertools import takewhile
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, json
from tantivy import Occur, Query

from app.core.errors import invalid
from app.core.rules import ANY, ANY_NUMBER, Rule, Rules
from app.search.documents import ORDINAL_BITS, SCHEMA, TREE_FIELDS, Card, fact
from app.search.filters import Scope, starts_with, visible
from app.search.index import SearchIndex
from app.search.snapshot import Match, Snapshot
from app.search.syntax import MAX_CHARACTERS
from app.search.text import trigrams
from ingest.model import Effect

_MAX_LIMIT = 200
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
    federation: Literal["local", "recursive"] = "local"
    """Both mean the same here, where no other tree is mounted."""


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


class TreeItem(Struct):
    path: str
    """The tool's node."""
    relevance: Relevance
    tool: TreeTool


class TreePage(Struct, omit_defaults=True):
    items: list[TreeItem]
    cursor: str | None = None


def search_tree(index: SearchIndex, request: TreeQuery, rules: Rules, feedback: Mapping[str, str]) -> TreePage:
    """`feedback` has the titles of each node's best entries, in lower case. Votes change it too often to index it."""
    options = request.opts
    if options.mode == "semantic":
        raise invalid("Semantic search is not offered. Leave `mode` out, or set it to `keyword`.")
    terms = _terms(request.query)
    snapshot = index.snapshot()
    search = _fingerprint(snapshot, terms, options, rules)
    start = _offset(options.cursor, search)
    limit = min(options.limit, _MAX_LIMIT)
    query = (visible(snapshot, rules) + _narrowed(snapshot, options)).apply(_query(terms, options, feedback))
    following = _in_tree_order(snapshot, snapshot.leaders(query, start + limit + 1))[start:]
    page = list(takewhile(lambda match: _matched(match) == _matched(following[0]), following[:limit]))
    items = [_item(snapshot.card(match), _matched(match), len(terms)) for match in page]
    return TreePage(items, _cursor(start + len(page), search) if len(following) > len(page) else None)


def _terms(query: str) -> list[str]:
    terms = list(dict.fromkeys(query.lower().split()))
    if not terms:
        raise invalid("`query` is blank. Give the words to look for.")
    if len(terms) > _MAX_TERMS:
        raise invalid(f"`query` has {len(terms)} distinct terms, and the limit is {_MAX_TERMS}. Keep the key words.")
    return terms


def _query(terms: list[str], options: TreeOptions, feedback: Mapping[str, str]) -> Query:
    coverage = 1 if options.matching == "all" else options.min_coverage or 0
    needed = next(count for count in range(1, len(terms) + 1) if count / len(terms) >= coverage)
    return Query.boolean_query([(Occur.Should, _in_best_field(term, feedback)) for term in terms], needed)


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


def _cursor(offset: int, search: bytes) -> str:
    return f"{offset:08x}{blake2b(b'%d %b' % (offset, search), digest_size=12).hexdigest()}"


def _offset(cursor: str | None, search: bytes) -> int:
    if cursor is None:
        return 0
    with suppress(ValueError):
        if cursor == _cursor(offset := int(cursor[:8], 16), search) and offset > 0:
            return offset
    raise invalid("This cursor is of another search, or the catalog has changed. Search again without it.")
