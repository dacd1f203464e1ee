"""The objects that the catalog's tools return, in swag2mcp's shapes, and the lookups by id that they share."""

import re

from app.catalog.view import Endpoint, View
from app.catalog.visible import VisibleCatalog
from app.core.errors import invalid
from app.core.wire import Output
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


def checked_endpoint_id(text: str) -> str:
    return checked_id(text, "search or endpoint_by_tag")


async def find_spec(visible: VisibleCatalog, spec_id: str) -> Spec:
    return await visible.spec_by_id(checked_id(spec_id, "spec_list"))


async def find_collection(visible: VisibleCatalog, collection_id: str) -> View:
    return await visible.collection_by_id(checked_id(collection_id, "spec_by_id"))


async def find_tag(visible: VisibleCatalog, tag_id: str) -> tuple[View, TagRow]:
    return await visible.tag_by_id(checked_id(tag_id, "collection_by_id"))


async def find_endpoint(visible: VisibleCatalog, endpoint_id: str) -> Endpoint:
    return await visible.endpoint(checked_endpoint_id(endpoint_id))
