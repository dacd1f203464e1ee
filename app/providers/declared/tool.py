"""A mounted tool with all that describing and calling it takes."""

from typing import Any

from msgspec import UNSET, Struct

from app.core.mount_records import ToolDetail
from app.core.paging import Pagination
from app.runtime.call import Call
from app.runtime.descriptions import Description, ToolInspection
from app.runtime.places import Target
from app.schemas.check.declared import SchemaChecker
from app.schemas.examples.calls import example_call
from app.schemas.paging import infer_pagination
from app.schemas.views.controls import CONTROL_FIELDS
from app.schemas.views.cut import VIEW_BYTES
from app.schemas.views.inputs import BODY, EMPTY
from app.schemas.views.outputs import brief_input_schema, output_schema
from app.schemas.views.parts import describe_part
from app.schemas.views.plain import Dialect
from app.schemas.views.portable import Portable, aliases_of, portable_schema
from app.state.feedback import CAUTION, Tips
from app.tools.calling import Feedback, Part
from ingest.common.excerpts import clip
from ingest.common.values import json_size
from ingest.model import Operation, Parameter, Response, Schema, Schemas
from ingest.schemas.walk import as_schema, flatten, variants

INSPECTED_LENGTH = 4_000


class DeclaredTool:
    """A stored tool, made ready for use. That takes time in step with its schemas, so it is done in a thread."""

    def __init__(self, detail: ToolDetail, size: int) -> None:
        self.detail = detail
        self.size = size
        self.checker = SchemaChecker(detail.input)
        # As an operation, it can be cut, sampled and offered over MCP by what does those for an endpoint.
        self.schemas: Schemas = detail.input.get("$defs", {})
        self.operation = Operation("POST", "/", description=detail.text, parameters=_parameters(detail.input))
        output = detail.output
        self.result_schemas: Schemas = output.get("$defs", {}) if output else {}
        if output is not None:
            root = {keyword: value for keyword, value in output.items() if keyword != "$defs"}
            self.operation.responses = [Response("200", media_type="application/json", schema=root)]
        self.aliases = aliases_of(self.operation)
        self.example: dict[str, Any] | None = None
        """A call to show, where one that is made from the schema would be refused."""
        self.pagination = detail.pagination or infer_pagination(self.operation, self.result_schemas | self.schemas)


class MountedInspection(ToolInspection, kw_only=True):
    pagination: Pagination | None = None
    controls: dict[str, str] = {}
    feedback: Feedback | None = None
    base_url: str | None = None
    """Its server's origin."""


class DeclaredDescription(Description):
    origin: str | None = None
    """Its server's, if it has one."""

    def __init__(self, tool: DeclaredTool, target: Target, text: str | None, source: str, tips: Tips) -> None:
        self.text = text or tool.detail.text
        self.source = source
        self._tool = tool
        self._reads = target.effect == "read"
        self._tips = tips

    @property
    def pagination(self) -> Pagination | None:
        return self._tool.pagination if self._reads else None

    @property
    def controls(self) -> list[str]:
        return ["~pages", "~next"] if self.pagination and self.pagination.type != "none" else []

    @property
    def aliases(self) -> dict[str, str]:
        return self._tool.aliases

    def input_schema(self, *, brief: bool = False) -> Schema:
        tool = self._tool
        if brief and json_size(tool.detail.input) > VIEW_BYTES:
            return brief_input_schema(tool.operation, tool.schemas)
        return tool.detail.input

    def output_schema(self) -> Schema | None:
        tool = self._tool
        if json_size(tool.detail.output) > VIEW_BYTES:
            return output_schema(tool.operation, tool.result_schemas)
        return tool.detail.output

    def example(self) -> dict[str, Any] | None:
        return self._tool.example or example_call(self._tool.operation, self._tool.schemas)

    def portable(self, dialect: Dialect) -> Portable:
        return portable_schema(self._tool.operation, self._tool.schemas, dialect, self.controls)

    def from_invoke(self, parameters: dict[str, Any], request_body: Any) -> dict[str, Any]:
        """Takes the arguments from both places, since most of these tools have no body and models use either."""
        has_body = any(each.argument == BODY for each in self._tool.operation.parameters)
        if not has_body and (request_body is UNSET or request_body in EMPTY):
            return parameters
        if not has_body and isinstance(request_body, dict):
            return request_body | parameters
        return super().from_invoke(parameters, request_body)

    async def inspect(self, call: Call, target: Target, part: str | None) -> Struct:
        tool = self._tool
        if part:
            schemas = tool.result_schemas if part.lstrip("#/").startswith(("response", "output")) else tool.schemas
            value = await call.work.in_thread(call.context, describe_part, tool.operation, schemas, part)
            return Part(target.id, part, value)
        inspection = await call.work.in_thread(call.context, self._inspection, target)
        tips = await self._tips.at(target.lasting_path)
        inspection.feedback = Feedback(CAUTION, tips) if tips else None
        return inspection

    def _inspection(self, target: Target) -> MountedInspection:
        return MountedInspection(
            id=target.id,
            tool_path=f"/{target.path}",
            effect=target.effect,
            description=clip(self.text, INSPECTED_LENGTH),
            instructions=self.note,
            input_schema=self.input_schema(brief=True),
            output_schema=self.output_schema(),
            base_url=self.origin,
            pagination=self.pagination,
            controls={name[1:]: CONTROL_FIELDS[name]["description"] for name in self.controls},
        )


def _parameters(schema: Schema) -> list[Parameter]:
    """Lists its arguments. Those of a union's branches are listed too, and none of them is required."""
    named = schema.get("$defs", {})
    flat = flatten(schema, named)
    properties = dict(flat.get("properties", {}))
    for branch in variants(flat):
        for name, member in flatten(branch, named).get("properties", {}).items():
            properties[name] = {"anyOf": [properties[name], member]} if name in properties else member
    required = set(flat.get("required", ()))
    properties |= {name: {} for name in flat.get("required", ()) if name not in properties}
    return [
        Parameter(name, "query", name, "form", True, as_schema(member), required=name in required)
        for name, member in properties.items()
    ]
