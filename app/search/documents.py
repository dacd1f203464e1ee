"""What the index holds for one endpoint."""

import re
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b

from msgspec import Struct, msgpack
from tantivy import Document, Schema, SchemaBuilder

from app.search.english import FUNCTION_WORDS, action_of_endpoint, in_first_person
from app.search.entries import Entry, Hit
from app.search.text import Terms, analyze, trigrams
from ingest.model import Effect

FORMAT = 1
"""Raise it with any change to what is indexed, or to how text is analyzed. Older indexes then rebuild themselves."""

ORDINAL_BITS = 24
TREE_FIELDS = ("tree_feedback", "tree_description", "tree_path", "tree_name")
"""What `~search` looks in, from the weakest evidence to the strongest."""

_SHOWN_DESCRIPTION_BYTES = 1024
_MARKUP = re.compile(r"</?[a-zA-Z][^<>]{0,200}>|https?://[^\s)]+")
_ROUTE_NOISE = re.compile(r"\{[^{}]*\}|(?<=/)(?:api|v?\d[\w.-]*)(?=/)|\.json\b|/")


def _schema() -> Schema:
    builder = SchemaBuilder()
    for name in ("text", "summary", "collection_title", *TREE_FIELDS):
        builder.add_text_field(name, tokenizer_name="whitespace")
    builder.add_text_field("facts", tokenizer_name="raw", index_option="basic")
    # A hash of the collection's id, then the endpoint's rank by tool path: an order that history has no part in.
    builder.add_unsigned_field("place", fast=True)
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


def fact(name: str, value: str) -> str:
    """A term of the `facts` field, which holds everything that is matched whole."""
    return f"{name}={value.lower()}"


def documents(entries: list[Entry]) -> Iterator[Document]:
    """For the entries of one collection."""
    for ordinal, entry in enumerate(sorted(entries, key=lambda entry: entry.hit.tool_path.rsplit("/", 1))):
        group = int.from_bytes(blake2b(entry.hit.collection_id.encode(), digest_size=5).digest())
        yield _document(entry, group << ORDINAL_BITS | ordinal)


def _document(entry: Entry, place: int) -> Document:
    hit, keywords = entry.hit, entry.keywords
    node, _, name = hit.tool_path.strip("/").rpartition("/")
    summary, title = analyze(hit.summary), analyze(hit.collection_title)
    personal_summary = analyze(in_first_person(hit.summary))
    route = analyze(_ROUTE_NOISE.sub(" ", in_first_person(hit.path)))
    # Each part, its weight, and the number of terms beyond which it dilutes them.
    parts = [
        (summary, 1.5, 8),
        (personal_summary, 1.5, 8),
        (route, 3, 8),
        (analyze(f"{keywords.operation_id} {name}" if name != entry.original_name else keywords.operation_id), 1, 8),
        (analyze(" ".join(entry.tag_titles)), 1, 8),
        (analyze(_MARKUP.sub(" ", keywords.description)), 1, 30),
        (analyze(keywords.parameters), 0.5, 30),
        (analyze(keywords.fields), 0.5, 30),
        (analyze(f"{hit.method} {hit.spec_domain} {hit.path}"), 0.5, 30),
        (title, 0.5, 8),
    ]
    description = _description(entry)
    document = Document()
    _add_terms(document, "text", [terms for terms, _, _ in parts])
    _add_terms(document, "summary", [summary])
    _add_terms(document, "collection_title", [title])
    for field, text in zip(TREE_FIELDS, (entry.feedback, description, node, name), strict=True):
        document.add_text(field, trigrams(text))
    for value in _facts(entry):
        document.add_text("facts", value)
    document.add_unsigned("place", place)
    card = Card(
        hit=hit,
        effect=entry.effect,
        description=description.encode()[:_SHOWN_DESCRIPTION_BYTES].decode(errors="ignore"),
        deprecated=keywords.deprecated,
        frequencies=_frequencies(parts),
        summary=_content(personal_summary),
        route=_content(route),
        action=action_of_endpoint(hit.method, hit.path, summary.sequence),
        suppliers=_suppliers(entry),
    )
    document.add_bytes("stored", msgpack.encode(card))
    return document


def _add_terms(document: Document, field: str, parts: list[Terms]) -> None:
    others: set[str] = set()
    for terms in parts:
        document.add_text(field, " ".join(terms.sequence))
        others.update(terms.meaning, terms.spellings)
    others.difference_update(*[terms.sequence for terms in parts])
    # These have no order, so a filler keeps phrases from matching across them.
    document.add_text(field, " _ ".join(others))


def _frequencies(parts: list[tuple[Terms, float, int]]) -> dict[str, float]:
    frequencies: dict[str, float] = {}
    for terms, weight, usual_length in parts:
        share = weight / max(1, 0.5 + 0.5 * len(terms.sequence) / usual_length)
        for term, count in Counter(terms.meaning).items():
            frequencies[term] = frequencies.get(term, 0) + share * count
    return frequencies


def _content(terms: Terms) -> list[str]:
    return [term for term in dict.fromkeys(terms.sequence) if term not in FUNCTION_WORDS and term != "my"]


def _description(entry: Entry) -> str:
    summary, description = entry.hit.summary, entry.keywords.description.strip()
    return description if description.startswith(summary) else f"{summary}\n\n{description}".strip()


def _suppliers(entry: Entry) -> list[list[str]]:
    by_argument: dict[str, list[str]] = {}
    for supplier in entry.suppliers:
        by_argument.setdefault(supplier.argument, []).append(supplier.endpoint_id)
    return list(by_argument.values())


def _facts(entry: Entry) -> set[str]:
    hit = entry.hit
    _, domain, collection, tag, tool = hit.tool_path.strip("/").split("/")
    values: dict[str, list[str]] = {
        "kind": ["endpoint"],
        "id": [hit.id],
        "collection_id": [hit.collection_id],
        "spec": [hit.spec_domain, hit.spec_id],
        "method": [hit.method],
        "path": [hit.path],
        "effect": [entry.effect],
        "tag": [hit.tag_id, hit.tag_name, *entry.tag_ids, *entry.tag_titles, *entry.tag_slugs],
        "domain": [domain],
        "collection": [collection],
        "node": [tag],
        "tool": [tool],
        "any_node": [tag, *entry.tag_slugs],
        "any_tool": [tool, entry.original_name],
    }
    return {fact(name, value) for name, each in values.items() for value in each}
