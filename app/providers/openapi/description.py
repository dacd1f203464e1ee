"""Describes an endpoint for help, `inspect`, search and MCP."""

from typing import Any

from app.catalog.catalog import Catalog
from app.catalog.tool import Tool
from app.catalog.visible import VisibleCatalog
from app.core.paging import Pagination
from app.core.principal import Principal
from app.runtime.call import Call
from app.runtime.descriptions import Description, Prerequisite
from app.runtime.places import Target
from app.schemas.check.arguments import from_invoke
from app.schemas.examples.calls import example_call
from app.schemas.views.controls import CONTROL_FIELDS, GIVING_FILES, fitting_controls, takes_files
from app.schemas.views.inputs import input_schema
from app.schemas.views.inspection import describe_operation
from app.schemas.views.outputs import brief_input_schema, output_schema
from app.schemas.views.parts import describe_part
from app.schemas.views.plain import Dialect
from app.schemas.views.portable import Portable, portable_schema
from app.state.feedback import CAUTION, Tips
from app.tools.calling import Feedback, Inspection, Part
from app.upstream.routing import shown_urls
from ingest.model import Schema

SUPPLIERS_PER_ARGUMENT = 2


class EndpointDescription(Description):
    def __init__(self, tool: Tool, catalog: Catalog, tips: Tips) -> None:
        endpoint = tool.endpoint
        self.text = tool.description
        self.note = tool.settings.instructions
        self.endpoint = f"{endpoint.method} {endpoint.path}"
        self.source = f"{endpoint.collection.llm_title}: {self.endpoint}"
        self.is_mock = bool(tool.settings.mock)
        self.is_pagination_set = tool.override.pagination is not None
        self._tool = tool
        self._catalog = catalog
        self._tips = tips

    @property
    def pagination(self) -> Pagination | None:
        return self._tool.pagination

    @property
    def controls(self) -> list[str]:
        pages = self.pagination is not None and self.pagination.type != "none"
        return fitting_controls(self._tool.operation, self._tool.schemas, pages=pages)

    @property
    def files(self) -> str | None:
        return GIVING_FILES if takes_files(self._tool.operation, self._tool.schemas) else None

    def input_schema(self, *, brief: bool = False) -> Schema:
        return (brief_input_schema if brief else input_schema)(self._tool.operation, self._tool.schemas)

    def output_schema(self) -> Schema | None:
        return output_schema(self._tool.operation, self._tool.schemas)

    def example(self) -> dict[str, Any] | None:
        return example_call(self._tool.operation, self._tool.schemas)

    def portable(self, dialect: Dialect) -> Portable:
        return portable_schema(self._tool.operation, self._tool.schemas, dialect, self.controls)

    @property
    def aliases(self) -> dict[str, str]:
        return self._tool.aliases

    def from_invoke(self, parameters: dict[str, Any], request_body: Any) -> dict[str, Any]:
        return from_invoke(self._tool.operation, parameters, request_body)

    async def prerequisites(self, principal: Principal, *, by_path: bool) -> list[Prerequisite]:
        view = await self._catalog.view(self._tool.endpoint.collection)
        visible = VisibleCatalog(self._catalog, principal)
        found: list[Prerequisite] = []
        for supplier in self._tool.suppliers:
            endpoint = view.by_id.get(supplier.endpoint_id)
            has_room = sum(other.argument == supplier.argument for other in found) < SUPPLIERS_PER_ARGUMENT
            if endpoint and has_room and visible.sees(endpoint):
                found.append(
                    Prerequisite(
                        argument=supplier.argument,
                        endpoint=f"{endpoint.method} {endpoint.path}",
                        endpoint_id=None if by_path else endpoint.id,
                        tool_path=endpoint.tool_path if by_path else None,
                        field=supplier.field,
                    )
                )
        return found

    async def inspect(self, call: Call, target: Target, part: str | None) -> Inspection | Part:
        tool, endpoint = self._tool, self._tool.endpoint
        if part:
            value = await call.work.in_thread(call.context, describe_part, tool.operation, tool.schemas, part)
            return Part(endpoint.id, part, value)
        tips = await self._tips.at(target.lasting_path)
        base_url, full_url = shown_urls(tool.route, endpoint.path)
        return Inspection(
            id=endpoint.id,
            method=endpoint.method,
            path=endpoint.path,
            effect=endpoint.effect,
            instructions=self.note,
            operation=await call.work.in_thread(call.context, describe_operation, tool.operation, tool.schemas),
            pagination=self.pagination,
            controls={name[1:]: CONTROL_FIELDS[name]["description"] for name in self.controls},
            files=self.files,
            prerequisites=await self.prerequisites(call.principal, by_path=False),
            feedback=Feedback(CAUTION, tips) if tips else None,
            mock=self.is_mock,
            tool_path=endpoint.tool_path,
            base_url=base_url,
            full_url=full_url,
            tag_id=endpoint.tags[0].id,
            collection_id=endpoint.collection.id,
            spec_id=endpoint.collection.spec_id,
            spec_domain=endpoint.collection.domain,
        )
