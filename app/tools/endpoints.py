"""The catalog's tools that list endpoints."""

from app.catalog.indexer import hit_of
from app.catalog.view import Endpoint
from app.catalog.visible import VisibleCatalog
from app.core.wire import Output
from app.search.entries import Hit
from app.tools.builtin import catalog
from app.tools.discovery import ByCollection, ById, BySpec
from app.tools.paging import Paged, page
from app.tools.shapes import (
    CollectionRef,
    EndpointRef,
    SpecRef,
    TagRef,
    collection_ref,
    endpoint_ref,
    find_collection,
    find_endpoint,
    find_spec,
    find_tag,
    spec_ref,
    tag_ref,
)

PAGE = 100
PAGE_MOST = 1000


class ByTag(Paged):
    tag_id: str


class TaggedEndpoint(EndpointRef):
    tag_id: str
    tag_name: str


class SpecEndpoints(Output):
    endpoints: list[Hit]
    total: int
    cursor: str | None = None


class CollectionEndpoints(Output):
    spec: SpecRef
    collection: CollectionRef
    endpoints: list[TaggedEndpoint]
    total: int
    cursor: str | None = None


class TagEndpoints(Output):
    spec: SpecRef
    collection: CollectionRef
    tag: TagRef
    endpoints: list[EndpointRef]
    total: int
    cursor: str | None = None


class OneEndpoint(Output):
    spec: SpecRef
    collection: CollectionRef
    tag: TagRef
    endpoint: EndpointRef


@catalog.tool()
async def endpoint_by_spec(arguments: BySpec, visible: VisibleCatalog) -> SpecEndpoints:
    """List all of a spec's endpoints, 100 at a time. Use it for a small API; else use search. Next: inspect."""
    spec = await find_spec(visible, arguments.spec_id)
    listed = [endpoint async for view in visible.views(spec) for endpoint in view.endpoints]
    listed.sort(key=lambda endpoint: (endpoint.path, endpoint.method))
    shown, cursor = _page(listed, arguments)
    return SpecEndpoints([hit_of(endpoint) for endpoint in shown], len(listed), cursor)


@catalog.tool()
async def endpoint_by_collection(arguments: ByCollection, visible: VisibleCatalog) -> CollectionEndpoints:
    """List a collection's endpoints with their tags, 100 at a time. Use it for a small collection. Next: inspect."""
    view = await find_collection(visible, arguments.collection_id)
    shown, cursor = _page(view.endpoints, arguments)
    tagged = [
        TaggedEndpoint(e.id, e.method, e.path, e.summary, e.tool_path, e.tags[0].id, e.tags[0].title) for e in shown
    ]
    return CollectionEndpoints(spec_ref(view.collection), collection_ref(view), tagged, len(view.endpoints), cursor)


@catalog.tool()
async def endpoint_by_tag(arguments: ByTag, visible: VisibleCatalog) -> TagEndpoints:
    """List a tag's endpoints, 100 at a time. Use it after collection_by_id or tag_by_spec. Next: inspect."""
    view, tag = await find_tag(visible, arguments.tag_id)
    listed = view.by_tag[tag.id]
    shown, cursor = _page(listed, arguments)
    parents = spec_ref(view.collection), collection_ref(view), tag_ref(view, tag)
    return TagEndpoints(*parents, [endpoint_ref(endpoint) for endpoint in shown], len(listed), cursor)


@catalog.tool()
async def endpoint_by_id(arguments: ById, visible: VisibleCatalog) -> OneEndpoint:
    """Show an endpoint's summary and where it belongs. Use it to place an id. Next: inspect, for its arguments."""
    endpoint = await find_endpoint(visible, arguments.id)
    view = await visible.view(endpoint.collection)
    tag = tag_ref(view, endpoint.tags[0])
    return OneEndpoint(spec_ref(view.collection), collection_ref(view), tag, endpoint_ref(endpoint))


def _page(endpoints: list[Endpoint], paging: Paged) -> tuple[list[Endpoint], str | None]:
    return page(endpoints, min(paging.limit or PAGE, PAGE_MOST), paging.cursor)
