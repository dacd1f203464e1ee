"""The objects that the catalog's tools return, in swag2mcp's shapes, and the lookups by id that they share."""

import re

from app.catalog.view import Endpoint, View
from app.core.errors import invalid, not_found
from app.core.wire import Output
from app.runtime.context import RequestContext
from app.storage.specs import Collection, Spec
from ingest.rows import TagRow

ID = re.compile("[0-9a-f]{32}")


class SpecRef(Output):
    id: str
    domain: str


class CollectionRef(Output):
    id: str
    title: str
    count_methods: int


class TagRef(Output):
    id: str
    title: str
    count_methods: int


class EndpointRef(Output):
    id: str
    method: str
    path: str
    summary: str
    tool_path: str


def spec_ref(collection: Collection) -> SpecRef:
    return SpecRef(collection.spec_id, collection.domain)


def collection_ref(view: View) -> CollectionRef:
    return CollectionRef(view.collection.id, view.collection.title, len(view.endpoints))


def tag_ref(view: View, tag: TagRow) -> TagRef:
    return TagRef(tag.id, tag.title, len(view.by_tag.get(tag.id, ())))


def endpoint_ref(endpoint: Endpoint) -> EndpointRef:
    return EndpointRef(endpoint.id, endpoint.method, endpoint.path, endpoint.summary, endpoint.tool_path)


def checked_id(text: str, source: str) -> str:
    if not ID.fullmatch(text):
        raise invalid(f"{text[:80]!r} is not an id. Ids are 32 lower-case hex digits; take this one from {source}.")
    return text


async def find_spec(context: RequestContext, spec_id: str) -> Spec:
    return await context.visible.spec(context.service.catalog.specs_by_id.get(checked_id(spec_id, "spec_list")))


async def find_collection(context: RequestContext, collection_id: str) -> View:
    return await context.visible.view(context.service.catalog.collections.get(checked_id(collection_id, "spec_by_id")))


async def find_tag(context: RequestContext, tag_id: str) -> tuple[View, TagRow]:
    collection = await context.service.catalog.collection_of("tag", checked_id(tag_id, "collection_by_id"))
    view = await context.visible.view(collection)
    if tag_id not in view.tags:
        raise not_found()
    return view, view.tags[tag_id]


async def find_endpoint(context: RequestContext, endpoint_id: str) -> Endpoint:
    return await context.visible.endpoint(checked_id(endpoint_id, "search or endpoint_by_tag"))
