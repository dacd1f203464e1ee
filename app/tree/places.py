"""What a key finds at a path of the tree."""

from collections.abc import Sequence
from typing import ClassVar

from msgspec import Struct

from app.catalog.view import Endpoint, View
from app.core.access import APIS, TOOL_DEPTH
from app.core.errors import not_found
from app.core.prose import headline
from app.runtime.context import RequestContext
from app.storage.specs import Collection, Spec
from app.tools.builtin import Builtin, Module
from app.tools.modules import MODULES

SYSTEM = "system"


class Directory(Struct):
    kind: ClassVar = "directory"
    path: str
    description: str
    subject: Spec | Collection | None = None


class TagNode(Struct):
    kind: ClassVar = "http"
    path: str
    description: str
    collection: Collection
    endpoints: list[Endpoint]


class ModuleNode(Struct):
    kind: ClassVar = "builtin"
    path: str
    description: str
    tools: list[Builtin]


Node = Directory | TagNode | ModuleNode
Place = Node | Endpoint | Builtin

ROOT = Directory("", "Specbridge: every endpoint of the uploaded APIs, as a tool.")
APIS_DIRECTORY = Directory(APIS, "The uploaded APIs, by spec, collection and tag.")
SYSTEM_DIRECTORY = Directory(SYSTEM, "Keys, secrets, audit and status.")


async def find(context: RequestContext, segments: Sequence[str]) -> Place:
    if not segments:
        return ROOT
    if segments[0] == APIS:
        return await _find_in_apis(context, segments)
    path = "/".join(segments)
    if path == SYSTEM and await children(context, SYSTEM_DIRECTORY):
        return SYSTEM_DIRECTORY
    if path in MODULES and (node := _module_node(context, MODULES[path])).tools:
        return node
    module = MODULES.get("/".join(segments[:-1]))
    if module and (tool := module.tools.get(segments[-1])) and tool.is_visible_to(context.key):
        return tool
    raise not_found()


async def children(context: RequestContext, node: Node) -> list[Node]:
    if not isinstance(node, Directory):
        return []
    if isinstance(node.subject, Collection):
        view = await context.visible.view(node.subject)
        descriptions = _node_descriptions(view)
        return [_tag_node(view, slug, descriptions) for slug in view.by_node]
    if isinstance(node.subject, Spec):
        return [_collection_directory(collection) for collection, _ in await context.visible.collections(node.subject)]
    if node.path == APIS:
        return [await _spec_directory(context, spec) for spec in await context.visible.specs()]
    if node.path == SYSTEM:
        nodes = [_module_node(context, module) for path, module in MODULES.items() if path.startswith(SYSTEM)]
        return [node for node in nodes if node.tools]
    top: list[Node] = [APIS_DIRECTORY] if await _shows_apis(context) else []
    top.append(_module_node(context, MODULES["catalog"]))
    return [*top, SYSTEM_DIRECTORY] if await children(context, SYSTEM_DIRECTORY) else top


async def has_children(context: RequestContext, node: Node) -> bool:
    """Without listing them, which for a collection would mean reading it."""
    if not isinstance(node, Directory):
        return False
    if isinstance(node.subject, Collection):
        return node.subject.count_methods > 0
    return node.path != APIS or await context.visible.shows_any(context.service.catalog.specs.values())


async def _find_in_apis(context: RequestContext, segments: Sequence[str]) -> Place:
    if len(segments) == TOOL_DEPTH:
        return await context.visible.endpoint_at(*segments[1:])
    if len(segments) == 1 and await _shows_apis(context):
        return APIS_DIRECTORY
    if not 1 < len(segments) < TOOL_DEPTH:
        raise not_found()
    spec = await context.visible.spec(context.service.catalog.specs.get(segments[1]))
    if len(segments) == 2:
        return await _spec_directory(context, spec)
    view = await context.visible.view(spec.collections.get(segments[2]))
    if len(segments) == 3:
        return _collection_directory(view.collection)
    if segments[3] not in view.by_node:
        raise not_found()
    return _tag_node(view, segments[3], _node_descriptions(view))


async def _shows_apis(context: RequestContext) -> bool:
    return context.key.may("read", APIS) or await context.visible.shows_any(context.service.catalog.specs.values())


async def _spec_directory(context: RequestContext, spec: Spec) -> Directory:
    titles = dict.fromkeys(collection.llm_title for collection, _ in await context.visible.collections(spec))
    return Directory(f"{APIS}/{spec.domain}", headline(spec.settings.llm_title or "; ".join(titles)), spec)


def _collection_directory(collection: Collection) -> Directory:
    return Directory(collection.path, headline(collection.llm_title), collection)


def _node_descriptions(view: View) -> dict[str, str]:
    return {tag.slug: tag.description or tag.title for tag in view.tags.values()}


def _tag_node(view: View, slug: str, descriptions: dict[str, str]) -> TagNode:
    description = headline(descriptions.get(slug, slug))
    return TagNode(f"{view.collection.path}/{slug}", description, view.collection, view.by_node[slug])


def _module_node(context: RequestContext, module: Module) -> ModuleNode:
    tools = [tool for _, tool in sorted(module.tools.items()) if tool.is_visible_to(context.key)]
    return ModuleNode(module.path, module.description, tools)


def lasting_path(place: Place) -> str:
    """The path under which a place's feedback is kept."""
    return place.lasting_path if isinstance(place, Endpoint) else place.path
