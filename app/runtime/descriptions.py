"""What a provider says about one tool, for help, `inspect`, search and MCP."""

from typing import Any

from msgspec import UNSET, Struct

from app.core.errors import invalid
from app.core.paging import Pagination
from app.core.principal import Principal
from app.core.wire import Output
from app.runtime.call import Call
from app.runtime.places import Target
from app.schemas.views.plain import Dialect, plain_schema
from app.schemas.views.portable import Portable
from ingest.model import Effect, Schema


class Prerequisite(Output):
    argument: str
    endpoint: str
    endpoint_id: str | None = None
    tool_path: str | None = None
    field: str = ""


class ToolInspection(Output, kw_only=True):
    id: str
    tool_path: str
    effect: Effect
    description: str
    instructions: str | None = None
    input_schema: Schema
    output_schema: Schema | None = None


class Description:
    """A tool's text and schemas. A provider whose schemas are costly to make overrides the methods that give them."""

    note: str | None = None
    """The admin's instructions."""
    returns: str | None = None
    """The result in a few words."""
    endpoint: str | None = None
    """The upstream's method and path."""
    source: str | None = None
    """A line that says where it comes from, for a list of tools from many places."""
    is_mock = False
    is_pagination_set = False
    """Whether an admin set its pagination, which is otherwise a guess."""

    def __init__(self, text: str, input_schema: Schema, output_schema: Schema | None = None) -> None:
        self.text = text
        self._input_schema = input_schema
        self._output_schema = output_schema

    @property
    def pagination(self) -> Pagination | None:
        return None

    @property
    def controls(self) -> list[str]:
        """The control fields that it has a use for, besides those that fit every tool."""
        return []

    @property
    def files(self) -> str | None:
        """How to give it a stored file, if it takes one."""
        return None

    def input_schema(self, *, brief: bool = False) -> Schema:
        """With `brief`, it may be cut to what a model should read."""
        return self._input_schema

    def output_schema(self) -> Schema | None:
        return self._output_schema

    def example(self) -> dict[str, Any] | None:
        return None

    def portable(self, dialect: Dialect) -> Portable:
        """The arguments in the form that MCP clients are given."""
        return Portable(plain_schema(self._input_schema, dialect), {})

    @property
    def aliases(self) -> dict[str, str]:
        """From the names that MCP clients are given for awkward arguments, to the real ones."""
        return {}

    def from_invoke(self, parameters: dict[str, Any], request_body: Any) -> dict[str, Any]:
        """Turns `invoke`'s form of the arguments into the tool's own."""
        return parameters if request_body is UNSET else parameters | {"body": request_body}

    async def prerequisites(self, principal: Principal, *, by_path: bool) -> list[Prerequisite]:
        """Lists the tools that supply its arguments, by path or by id."""
        return []

    async def inspect(self, call: Call, target: Target, part: str | None) -> Struct:
        if part:
            raise invalid("`inspect` cut nothing from this tool, so it has no parts. Leave `part` out.")
        return ToolInspection(
            id=target.id,
            tool_path=f"/{target.path}",
            effect=target.effect,
            description=self.text,
            instructions=self.note,
            input_schema=self.input_schema(brief=True),
            output_schema=self.output_schema(),
        )
