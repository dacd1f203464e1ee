"""What the index holds for one endpoint."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import blake2b

from msgspec import Struct, msgpack
from tantivy import Document, Schema, SchemaBuilder

from app.core.prose import with_summary
from app.search.english import CALLER, CALLER_TERM, FUNCTION_WORDS, action_of_endpoint
from app.search.entries import Entry, Hit
from app.search.passages import Gist, text_hash
from app.search.text import Terms, analyze, bare_route, first_sentence, trigrams, without_markup
from ingest.model import Effect

FORMAT = 4
"""Raise it with any change to what is indexed, or to how text is analyzed. Older indexes then rebuild themselves."""

ORDINAL_BITS = 24
TREE_FIELDS = ("tree_description", "tree_path", "tree_name")
"""What `~search` looks in, from the weakest evidence to the strongest."""

_SHOWN_DESCRIPTION_BYTES = 1024

Names = tuple[str, ...]


def _schema() -> Schema:
    builder = SchemaBuilder()
    for name in ("text", "summary", "collection_title", *TREE_FIELDS):
        builder.add_text_field(name, tokenizer_name="whitespace")
    # Only the summary's main words, so that the index favours the candidates that ranking will.
    builder.add_text_field("heading", tokenizer_name="whitespace", index_option="freq")
    builder.add_text_field("facts", tokenizer_name="raw", index_option="basic")
    # A hash of the collection's id, then the endpoint's rank by tool path: an order that history has no part in.
    builder.add_unsigned_field("place", fast=True)
    builder.add_unsigned_field("text_hash", indexed=True, fast=True)
    builder.add_bytes_field("stored", stored=True)
    return builder.build()


SCHEMA = _schema()


class Card(Struct, array_like=True, gc=False):
    """All that is needed to rank and show an endpoint."""

    hit: Hit
    effect: Effect
    description: str
    deprecated: bool
    frequencies: dict[str, float]
    """Of each term, weighted by where it stands."""
    summary: list[str]
    route: list[str]
    """The terms of its path, without placeholders and versions."""
    action: str
    suppliers: list[list[str]]
    """Endpoint ids for each argument, best first."""
    gist: Gist
    text_hash: int
    """Of its gist. Its vector is kept under this."""


class _Part(Struct, gc=False):
    terms: Terms
    weight: float
    usual_length: int = 8
    """A part with more terms than this dilutes them."""


def fact(name: str, value: str) -> str:
    """A term of the `facts` field, which holds everything that is matched whole."""
    return f"{name}={value.lower()}"


def title_of(text: str) -> str:
    """A summary or a query, without the differences that a reader would not notice."""
    return " ".join(text.lower().split()).rstrip(".。")


def documents(entries: list[Entry]) -> Iterator[Document]:
    """For the entries of one collection."""
    for ordinal, entry in enumerate(sorted(entries, key=lambda entry: entry.hit.tool_path.rsplit("/", 1))):
        group = int.from_bytes(blake2b(entry.hit.collection_id.encode(), digest_size=5).digest())
        yield _document(entry, group << ORDINAL_BITS | ordinal)


def _document(entry: Entry, place: int) -> Document:
    hit = entry.hit
    node, _, name = hit.tool_path.strip("/").rpartition("/")
    summary, route = analyze(hit.summary), analyze(bare_route(hit.path))
    impersonal_summary, mentions = CALLER.subn("", hit.summary)
    caller = analyze(CALLER_TERM if mentions or CALLER.search(hit.path) else "")
    parts = [_Part(summary, 3), _Part(route, 3), _Part(caller, 3), *_lesser_parts(entry, name)]
    gist = Gist.of(entry)
    card = Card(
        hit=hit,
        effect=entry.effect,
        description=_description(entry),
        deprecated=entry.keywords.deprecated,
        frequencies=_frequencies(parts),
        summary=_content(analyze(first_sentence(impersonal_summary))),
        route=_content(route),
        action=action_of_endpoint(hit.method, hit.path, summary.sequence),
        suppliers=_suppliers(entry),
        gist=gist,
        text_hash=text_hash(gist),
    )
    document = Document()
    document.add_bytes("stored", msgpack.encode(card))
    document.add_unsigned("place", place)
    document.add_unsigned("text_hash", card.text_hash)
    document.add_text("heading", " ".join(card.summary))
    _add_terms(document, "text", [part.terms for part in parts])
    _add_terms(document, "summary", [summary])
    _add_terms(document, "collection_title", [analyze(hit.collection_title)])
    for field, text in zip(TREE_FIELDS, (card.description, node, name), strict=True):
        document.add_text(field, trigrams(text))
    for value in _facts(entry):
        document.add_text("facts", value)
    return document


def _lesser_parts(entry: Entry, name: str) -> list[_Part]:
    hit, keywords = entry.hit, entry.keywords
    new_name = name if name != entry.original_name else ""
    return [
        _Part(analyze(f"{keywords.operation_id} {new_name}"), 1),
        _Part(analyze(" ".join(entry.tag_titles)), 1),
        _Part(analyze(without_markup(keywords.description)), 1, usual_length=30),
        _Part(analyze(keywords.parameters), 0.5, usual_length=30),
        _Part(analyze(keywords.fields), 0.5, usual_length=30),
        _Part(analyze(f"{hit.method} {hit.path}"), 0.5, usual_length=30),
        _Part(analyze(f"{hit.spec_domain} {hit.collection_title}"), 2),
    ]


def _add_terms(document: Document, field: str, parts: list[Terms]) -> None:
    others: set[str] = set()
    for terms in parts:
        document.add_text(field, " ".join(terms.sequence))
        others.update(terms.meaning, terms.spellings)
    others.difference_update(*[terms.sequence for terms in parts])
    # These have no order, so a filler keeps phrases from matching across them.
    document.add_text(field, " _ ".join(others))


def _frequencies(parts: list[_Part]) -> dict[str, float]:
    frequencies: dict[str, float] = {}
    for part in parts:
        share = part.weight / max(1, 0.5 + 0.5 * len(part.terms.sequence) / part.usual_length)
        for term in part.terms.meaning:
            frequencies[term] = frequencies.get(term, 0) + share
    return frequencies


def _content(terms: Terms) -> list[str]:
    return [term for term in dict.fromkeys(terms.sequence) if term not in FUNCTION_WORDS]


def _description(entry: Entry) -> str:
    whole = with_summary(entry.hit.summary, entry.keywords.description)
    return whole.encode()[:_SHOWN_DESCRIPTION_BYTES].decode(errors="ignore")


def _suppliers(entry: Entry) -> list[list[str]]:
    by_argument: dict[str, list[str]] = {}
    for supplier in entry.suppliers:
        by_argument.setdefault(supplier.argument, []).append(supplier.endpoint_id)
    return list(by_argument.values())


def _facts(entry: Entry) -> set[str]:
    hit = entry.hit
    node, _, name = hit.tool_path.strip("/").rpartition("/")
    tags = (hit.tag_id, hit.tag_name, *entry.tag_ids, *entry.tag_titles)
    return {
        *_shared_facts(hit.collection_id, (hit.spec_domain, hit.spec_id), node, tags, tuple(entry.tag_slugs)),
        fact("id", hit.id),
        fact("method", hit.method),
        fact("path", hit.path),
        fact("title", title_of(hit.summary)),
        fact("title", title_of(first_sentence(hit.summary))),
        fact("effect", entry.effect),
        fact(f"segment_{node.count('/') + 1}", name),
        fact("any_tool", name),
        fact("any_tool", entry.original_name),
    }


@lru_cache(maxsize=16)
def _shared_facts(collection_id: str, spec: Names, node: str, tags: Names, tag_slugs: Names) -> list[str]:
    """Those that the endpoints of one node mostly have in common."""
    segments = node.split("/")
    values: dict[str, Iterable[str]] = {
        "kind": ["endpoint"],
        "collection_id": [collection_id],
        "spec": spec,
        "tag": [*tags, *tag_slugs],
        "depth": [str(len(segments) + 1)],
        **{f"segment_{number}": [segment] for number, segment in enumerate(segments)},
        "node": [node],
        "any_node": [segments[-1], *tag_slugs],
    }
    return [fact(name, value) for name, each in values.items() for value in each]
