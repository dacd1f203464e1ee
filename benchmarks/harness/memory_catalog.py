"""A catalog in memory, for the index to follow."""

import json
from hashlib import md5

from app.core.rules import Rule, Rules
from app.search.entries import Entry, Hit
from app.search.filters import Narrow
from app.search.finding import Need, by_words
from app.search.index import SearchIndex
from app.search.syntax import parse
from ingest.pipeline import ingest
from ingest.rows import Source

EVERYTHING = Rules((Rule(),))


def digest(text):
    return md5(text.encode()).hexdigest()


def document(operations, title="Example"):
    """An OpenAPI document from `{"GET /pets": summary or operation}`."""
    paths = {}
    for key, operation in operations.items():
        method, path = key.split()
        written = {"summary": operation} if isinstance(operation, str) else operation
        paths.setdefault(path, {})[method.lower()] = {"responses": {"200": {"description": "OK"}}} | written
    return json.dumps({"openapi": "3.1.0", "info": {"title": title, "version": "1"}, "paths": paths}).encode()


def entries_of(content, domain, name):
    rows = ingest(Source(content=content), domain, name)
    tags = {tag.id: tag for tag in rows.tags}
    entries = []
    for row in rows.endpoints:
        own = [tags[id] for id in row.tag_ids]
        hit = Hit(
            id=row.id,
            method=row.method,
            path=row.path,
            summary=row.summary,
            tool_path=f"/apis/{domain}/{name}/{own[0].slug}/{row.tool_name}",
            tag_id=own[0].id,
            tag_name=own[0].title,
            collection_id=digest(f"{domain}:{name}"),
            collection_title=rows.outline.title,
            spec_id=digest(domain),
            spec_domain=domain,
        )
        titles, slugs = [tag.title for tag in own], [tag.slug for tag in own]
        entries.append(
            Entry(hit, row.effect, titles, slugs, row.tool_name, row.keywords, row.suppliers, tag_ids=row.tag_ids)
        )
    return entries


class MemoryCatalog:
    def __init__(self):
        self.sequence = 0
        self.collections = {}
        self.changed_at = {}
        self.reads = 0

    def put(self, content, domain="shop", name="main"):
        entries = entries_of(content, domain, name)
        self.store(digest(f"{domain}:{name}"), entries)
        return entries

    def remove(self, domain="shop", name="main"):
        self.store(digest(f"{domain}:{name}"), [])

    def store(self, collection_id, entries):
        self.sequence += 1
        self.collections[collection_id] = entries
        self.changed_at[collection_id] = self.sequence

    def changed_since(self, sequence):
        return self.sequence, [id for id, at in self.changed_at.items() if at > sequence]

    def entries(self, collection_id):
        self.reads += 1
        return self.collections[collection_id]

    def index(self, directory, installation="one"):
        index = SearchIndex(directory, installation, self)
        index.catch_up(self.sequence)
        return index


def found(index, query, rules=EVERYTHING, limit=50, offset=0, **narrow):
    ranked = by_words(index.snapshot(), Need([parse(query)], rules, Narrow(**narrow)), offset + limit)
    return [f"{card.hit.method} {card.hit.path}" for card in ranked.cards[offset:]]
