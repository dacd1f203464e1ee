"""The catalog's tools for specs, collections and tags."""

from app.catalog.view import View
from app.catalog.visible import VisibleCatalog
from app.core.wire import Input, Output
from app.tools.builtin import catalog
from app.tools.paging import Paged, page
from app.tools.shapes import (
    CollectionRef,
    SpecRef,
    TagRef,
    collection_ref,
    find_collection,
    find_spec,
    find_tag,
    spec_ref,
    tag_ref,
)


class ById(Input):
    id: str


class PagedById(Paged):
    id: str


class BySpec(Paged):
    spec_id: str


class ByCollection(Paged):
    collection_id: str


class SpecList(Output):
    specs: list[SpecRef]
    cursor: str | None = None


class CollectionItem(Output):
    id: str
    title: str
    llm_title: str
    count_tags: int
    count_methods: int


class SpecCollections(Output):
    spec: SpecRef
    collections: list[CollectionItem]
    cursor: str | None = None


class CollectionTags(Output):
    spec: SpecRef
    collection: CollectionRef
    tags: list[TagRef]
    cursor: str | None = None


class TagList(Output):
    tags: list[TagRef]
    cursor: str | None = None


class OneTag(Output):
    tag: TagRef


@catalog.tool()
async def spec_list(arguments: Paged, visible: VisibleCatalog) -> SpecList:
    """List the APIs (specs) here. Use it to see what exists; for a task, search is quicker. Next: spec_by_id."""
    specs, cursor = page(await visible.specs(), arguments.limit, arguments.cursor)
    return SpecList([SpecRef(spec.id, spec.domain) for spec in specs], cursor)


@catalog.tool()
async def spec_by_id(arguments: PagedById, visible: VisibleCatalog) -> SpecCollections:
    """Show a spec and its collections (documents), with their sizes. Use it after spec_list. Next: collection_by_id."""
    return await _collections(visible, arguments.id, arguments)


@catalog.tool()
async def collection_by_spec(arguments: BySpec, visible: VisibleCatalog) -> SpecCollections:
    """List a spec's collections. Use it when you have a specId. Next: collection_by_id."""
    return await _collections(visible, arguments.spec_id, arguments)


@catalog.tool()
async def collection_by_id(arguments: PagedById, visible: VisibleCatalog) -> CollectionTags:
    """Show a collection and its tags (groups of endpoints). Use it after spec_by_id. Next: endpoint_by_tag."""
    return _tags(await find_collection(visible, arguments.id), arguments)


@catalog.tool()
async def tag_by_spec(arguments: BySpec, visible: VisibleCatalog) -> TagList:
    """List the tags of all of a spec's collections. Use it for an overview of an API. Next: endpoint_by_tag."""
    spec = await find_spec(visible, arguments.spec_id)
    tags = [tag_ref(view, tag) async for view in visible.views(spec) for tag in view.tags.values()]
    tags.sort(key=lambda tag: (tag.title.casefold(), tag.title))
    return TagList(*page(tags, arguments.limit, arguments.cursor))


@catalog.tool()
async def tag_by_collection(arguments: ByCollection, visible: VisibleCatalog) -> CollectionTags:
    """List a collection's tags. Use it when you have a collectionId. Next: endpoint_by_tag."""
    return _tags(await find_collection(visible, arguments.collection_id), arguments)


@catalog.tool()
async def tag_by_id(arguments: ById, visible: VisibleCatalog) -> OneTag:
    """Show a tag's title and number of endpoints. Use it to size a tag before listing it. Next: endpoint_by_tag."""
    return OneTag(tag_ref(*await find_tag(visible, arguments.id)))


async def _collections(visible: VisibleCatalog, spec_id: str, paging: Paged) -> SpecCollections:
    spec = await find_spec(visible, spec_id)
    shown, cursor = page(await visible.collections(spec), paging.limit, paging.cursor)
    items = [CollectionItem(c.id, c.title, c.llm_title, counts.tags, counts.methods) for c, counts in shown]
    return SpecCollections(SpecRef(spec.id, spec.domain), items, cursor)


def _tags(view: View, paging: Paged) -> CollectionTags:
    tags, cursor = page(list(view.tags.values()), paging.limit, paging.cursor)
    return CollectionTags(spec_ref(view.collection), collection_ref(view), [tag_ref(view, tag) for tag in tags], cursor)
