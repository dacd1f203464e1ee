"""Specs, collections, tags and endpoints as places in the tree."""

from collections.abc import Iterable, Iterator

from app.catalog.view import Endpoint, View
from app.catalog.visible import VisibleCatalog
from app.core.access import APIS
from app.core.prose import headline
from app.runtime.places import Node, Target
from app.storage.specs import Collection, Spec

KIND = "http"
TOP = Node(path=APIS, description="The uploaded APIs, by spec, collection and tag.")


class SpecNode(Node, kw_only=True):
    spec: Spec


class CollectionNode(Node, kw_only=True):
    collection: Collection


class TagNode(Node, kw_only=True):
    endpoints: list[Endpoint]


class EndpointTarget(Target, kw_only=True):
    endpoint: Endpoint


async def spec_node(visible: VisibleCatalog, spec: Spec) -> SpecNode:
    titles = dict.fromkeys(collection.llm_title for collection, _ in await visible.collections(spec))
    description = headline(spec.settings.llm_title or "; ".join(titles))
    return SpecNode(path=f"{APIS}/{spec.domain}", description=description, note=spec.settings.instructions, spec=spec)


async def spec_nodes(visible: VisibleCatalog) -> list[SpecNode]:
    return [await spec_node(visible, spec) async for spec in visible.each_spec()]


def collection_node(collection: Collection) -> CollectionNode:
    return CollectionNode(
        path=collection.path,
        description=headline(collection.llm_title),
        note=collection.settings.instructions,
        collection=collection,
    )


def tag_nodes(view: View, slugs: Iterable[str]) -> Iterator[TagNode]:
    """Yields a node for each of these slugs that has an endpoint in the view."""
    collection = view.collection
    descriptions = {tag.slug: tag.description or tag.title for tag in view.tags.values()}
    for slug in slugs:
        if slug in view.by_node:
            text = descriptions.get(slug, slug).strip()
            yield TagNode(
                path=f"{collection.path}/{slug}",
                kind=KIND,
                description=headline(text),
                details=None if headline(text) == text else text,
                note=collection.settings.instructions,
                endpoints=view.by_node[slug],
            )


def target_of(endpoint: Endpoint) -> EndpointTarget:
    return EndpointTarget(
        path=endpoint.tool_path[1:],
        kind=KIND,
        summary=endpoint.summary,
        effect=endpoint.effect,
        id=endpoint.id,
        method=endpoint.method,
        family=endpoint.collection.domain,
        original_name=endpoint.original_name,
        other_nodes=tuple(endpoint.nodes[1:]),
        endpoint=endpoint,
    )
