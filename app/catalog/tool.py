"""An endpoint with all that describing and calling it takes."""

from functools import cached_property

from msgspec.structs import replace

from app.catalog.overrides import corrected, override_of
from app.catalog.view import Endpoint
from app.core.paging import Pagination
from app.core.prose import with_summary
from app.schemas.check.arguments import ArgumentChecker, reached_schemas
from app.schemas.paging import infer_pagination
from app.schemas.views.portable import aliases_of
from app.storage.contents import Detail
from app.upstream.routing import plan_route
from ingest.model import Schemas


class Tool:
    def __init__(self, endpoint: Endpoint, detail: Detail) -> None:
        collection = endpoint.collection
        self.endpoint = endpoint
        self.settings = collection.settings
        self.schemas = detail.components.schemas
        self.outline = detail.components.outline
        self.suppliers = detail.suppliers
        self.override = override_of(self.settings.overrides, endpoint.method, endpoint.path, endpoint.original_name)
        self.operation = corrected(detail.operation, self.override, self.settings.nested_values)
        if self.settings.virtualize and (text := self.settings.virtualize.describe.get(endpoint.original_name)):
            self.operation = replace(self.operation, summary=endpoint.summary, description=text)
        self.route = plan_route(
            self.operation,
            detail.components.outline,
            self.settings,
            collection.source_url,
            spec_id=collection.spec_id,
            effect=endpoint.effect,
        )

    @cached_property
    def checker(self) -> ArgumentChecker:
        return ArgumentChecker(self.operation, self.schemas)

    @cached_property
    def reached_schemas(self) -> Schemas:
        """The few that a child process is sent to check a call."""
        return reached_schemas(self.operation, self.schemas)

    @cached_property
    def pagination(self) -> Pagination | None:
        """It is inferred here and not stored, so that it improves with each release without another upload."""
        if self.endpoint.effect != "read":
            return None
        return self.override.pagination or infer_pagination(self.operation, self.schemas)

    @cached_property
    def aliases(self) -> dict[str, str]:
        """From the names that MCP clients are given for awkward arguments, to the real ones."""
        return aliases_of(self.operation)

    @property
    def description(self) -> str:
        operation = self.operation
        text = with_summary(operation.summary, operation.description) or self.endpoint.summary
        return f"{text}\n\nDeprecated." if operation.deprecated else text
