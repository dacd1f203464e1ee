"""`~help`: what a place says about itself, before it is written in one of the three formats."""

from typing import Any

from app.core.access import Action
from app.core.devices import Channels
from app.core.paging import Pagination
from app.core.prose import headline
from app.core.wire import Output
from app.runtime.context import RequestContext
from app.runtime.descriptions import Description, Prerequisite
from app.runtime.heavy_work import HeavyWork
from app.runtime.mounts import Mounts
from app.runtime.places import Node, Place, Target
from app.schemas.views.controls import CONTROL_FIELDS
from app.state.feedback import Tip, Tips
from ingest.model import Effect, Schema

HTBP = "0.1"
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
    delivery: Channels | None = None
    endpoint: str | None = None
    """The upstream's method and path."""
    endpoint_id: str | None = None
    input_schema: Schema | None = None
    output_schema: Schema | None = None
    returns: str | None = None
    example: dict[str, Any] | None = None
    pagination: Pagination | None = None
    controls: dict[str, str] = {}
    files: str | None = None
    prerequisites: list[Prerequisite] = []
    mock: bool = False


class Help(Output):
    htbp: str
    node: NodeInfo
    cmds: list[Command]
    hint: str | None = None
    note: str | None = None
    details: str | None = None
    warning: str | None = None
    children: list[NodeInfo] | None = None
    feedback: list[Tip] = []


class HelpPages:
    def __init__(self, mounts: Mounts, tips: Tips, work: HeavyWork) -> None:
        self._mounts = mounts
        self._tips = tips
        self._work = work

    async def of(self, context: RequestContext, place: Place, *, schemas: bool, for_model: bool) -> Help:
        """Makes a place's page. `for_model` cuts large input schemas; a program that validates gets them whole."""
        if isinstance(place, Target):
            page = await self._of_tool(context, place, for_model)
        else:
            page = await self._of_node(context, place, schemas or place.shows_schemas, for_model)
        page.feedback = await self._tips.at(place.lasting_path)
        return page

    async def _of_node(self, context: RequestContext, node: Node, schemas: bool, for_model: bool) -> Help:
        page = Help(HTBP, _info(node), [], details=node.details, warning=node.warning)
        tools = await self._mounts.tools(context.principal, node)
        if node.holds_nodes:
            page.hint = DIRECTORY_HINT
            page.children = [_info(child) for child in await self._mounts.children(context.principal, node)]
        if schemas:
            for tool in tools:
                description = await self._mounts.describe(tool)
                page.cmds.append(await self._work.in_thread(context, _with_input, tool, description, for_model))
        else:
            page.hint = page.hint or INDEX_HINT
            page.cmds = [_indexed(tool) for tool in tools]
        page.note = self._mounts.note_of(node)
        return page

    async def _of_tool(self, context: RequestContext, tool: Target, for_model: bool) -> Help:
        description = await self._mounts.describe(tool)
        command = await self._work.in_thread(context, _whole, tool, description, for_model)
        command.prerequisites = await description.prerequisites(context.principal, by_path=True)
        return Help(HTBP, NodeInfo(tool.path, tool.kind, tool.summary), [command], note=description.note)


def _info(node: Node) -> NodeInfo:
    return NodeInfo(node.path, node.kind, node.description)


def _indexed(tool: Target) -> Command:
    command = Command(tool.name, "POST", f"/{tool.path}", tool.action, headline(tool.summary), tool.effect)
    command.confirm, command.delivery = tool.effect == "destructive", tool.delivery
    return command


def _with_input(tool: Target, description: Description, for_model: bool) -> Command:
    command = _indexed(tool)
    command.h, command.returns = description.text, description.returns
    command.input_schema = description.input_schema(brief=for_model)
    return command


def _whole(tool: Target, description: Description, for_model: bool) -> Command:
    command = _with_input(tool, description, for_model)
    if description.endpoint:
        command.endpoint, command.endpoint_id = description.endpoint, tool.id
    command.output_schema = description.output_schema()
    command.example = description.example()
    command.pagination = description.pagination
    command.controls = {name: CONTROL_FIELDS[name]["description"] for name in description.controls}
    command.files = description.files
    command.mock = description.is_mock
    return command
