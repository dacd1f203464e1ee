"""`~help`: what a place says about itself, before it is written in one of the three formats."""

from typing import Any

from app.catalog.view import Endpoint
from app.core.access import Action
from app.core.prose import headline
from app.core.wire import Output
from app.runtime.context import RequestContext
from app.schemas.examples.calls import example_call
from app.schemas.views.inputs import input_schema
from app.schemas.views.outputs import brief_input_schema, output_schema
from app.state.feedback import Tip
from app.tools.builtin import Builtin
from app.tools.prerequisites import Prerequisite, prerequisites
from app.tree.places import Directory, ModuleNode, Node, Place, TagNode, children, lasting_path
from ingest.model import Effect, Schema

DIRECTORY_HINT = 'GET /<child>/~help to go down. To find a tool anywhere, POST /catalog/search {"query": "..."}.'
INDEX_HINT = "This index leaves schemas out. GET <tool path>/~help for one tool, or add ?schemas=1 for all of these."


class NodeInfo(Output):
    path: str
    kind: str
    description: str


class Command(Output):
    name: str
    method: str
    path: str
    scope: Action
    h: str
    effect: Effect
    confirm: bool = False
    endpoint: str | None = None
    """The upstream's method and path."""
    endpoint_id: str | None = None
    input_schema: Schema | None = None
    output_schema: Schema | None = None
    returns: str | None = None
    example: dict[str, Any] | None = None
    prerequisites: list[Prerequisite] = []
    mock: bool = False


class Help(Output):
    htbp: str
    node: NodeInfo
    cmds: list[Command]
    hint: str | None = None
    note: str | None = None
    children: list[NodeInfo] | None = None
    feedback: list[Tip] = []


async def help_of(context: RequestContext, place: Place, *, schemas: bool, for_model: bool) -> Help:
    """`for_model` cuts large input schemas; a program that validates gets them whole."""
    match place:
        case Directory():
            page = _page(_info(place), [], hint=DIRECTORY_HINT)
            page.note = place.subject.settings.instructions if place.subject else None
            page.children = [_info(child) for child in await children(context, place)]
        case TagNode():
            commands = [await _with_input(context, e, for_model) if schemas else _indexed(e) for e in place.endpoints]
            page = _page(_info(place), commands, hint=None if schemas else INDEX_HINT)
            page.note = place.collection.settings.instructions
        case Endpoint():
            page = _page(
                NodeInfo(place.tool_path[1:], "http", place.summary), [await _whole(context, place, for_model)]
            )
            page.note = place.collection.settings.instructions
        case ModuleNode():
            page = _page(_info(place), [_builtin(tool) for tool in place.tools])
        case Builtin():
            page = _page(NodeInfo(place.path, "builtin", headline(place.description)), [_builtin(place)])
            page.cmds[0].output_schema = place.output_schema
    page.feedback = await context.service.tips.at(lasting_path(place))
    return page


def _page(node: NodeInfo, commands: list[Command], hint: str | None = None) -> Help:
    return Help("0.1", node, commands, hint)


def _info(node: Node) -> NodeInfo:
    return NodeInfo(node.path, node.kind, node.description)


def _indexed(endpoint: Endpoint) -> Command:
    effect = endpoint.effect
    return Command(
        endpoint.name, "POST", endpoint.tool_path, "call", headline(endpoint.summary), effect, effect == "destructive"
    )


async def _with_input(context: RequestContext, endpoint: Endpoint, for_model: bool) -> Command:
    tool = await context.service.catalog.tool(endpoint)
    command = _indexed(endpoint)
    command.h = tool.description
    command.input_schema = (brief_input_schema if for_model else input_schema)(tool.operation, tool.schemas)
    return command


async def _whole(context: RequestContext, endpoint: Endpoint, for_model: bool) -> Command:
    tool = await context.service.catalog.tool(endpoint)
    command = await _with_input(context, endpoint, for_model)
    command.endpoint, command.endpoint_id = f"{endpoint.method} {endpoint.path}", endpoint.id
    command.output_schema = output_schema(tool.operation, tool.schemas)
    command.example = example_call(tool.operation, tool.schemas)
    command.prerequisites = await prerequisites(context, tool, by_path=True)
    command.mock = bool(tool.settings.mock)
    return command


def _builtin(tool: Builtin) -> Command:
    return Command(
        name=tool.name,
        method="POST",
        path=f"/{tool.path}",
        scope=tool.action,
        h=tool.description,
        effect=tool.effect,
        confirm=tool.effect == "destructive",
        input_schema=tool.input_schema,
        returns=tool.returns,
    )
