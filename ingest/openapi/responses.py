"""Responses of OpenAPI 3 and Swagger 2, with their links."""

from typing import Any

from msgspec.structs import replace

from ingest.common import media
from ingest.common.values import Path, entries, mapping, text, texts
from ingest.load.references import Dangling
from ingest.model import Link, Response
from ingest.openapi.bodies import content_schema
from ingest.openapi.reader import Node, Reader


class Responses:
    def __init__(self, reader: Reader, routes: dict[str, tuple[str, str]]) -> None:
        """`routes` has the method and path of each operationId, for links."""
        self._reader = reader
        self._routes = routes

    def read(self, operation: Node, at: Path) -> list[Response]:
        produces = media.preferred(self._produces(operation)) if self._reader.is_swagger else None
        return [
            self._response(status, item, (*at, "responses", status), produces)
            for status, item in entries(operation.get("responses"))
        ]

    def accept(self, operation: Node, responses: list[Response]) -> str | None:
        """The best type that a good reply can have. Asking for an error's type could get a good reply refused."""
        good = [r for r in responses if r.status.startswith("2")] or [r for r in responses if r.status == "default"]
        offered = self._produces(operation) or [response.media_type for response in good if response.media_type]
        return media.preferred(filter(media.is_well_formed, offered))

    def _produces(self, operation: Node) -> list[str]:
        return texts(operation.get("produces", self._reader.root.get("produces"))) if self._reader.is_swagger else []

    def _response(self, status: str, value: Any, written_at: Path, produces: str | None) -> Response:
        status = "default" if status.lower() == "default" else status.upper()
        node, at = self._reader.follow(value, written_at)
        response = self._reader.once(("response", produces), node, lambda: self._read(status, node, at, produces))
        return response if response.status == status else replace(response, status=status)

    def _read(self, status: str, node: Node, at: Path, produces: str | None) -> Response:
        reader = self._reader
        response = Response(status, text(node.get("description")) or text(node.get("summary")))
        content = mapping(node.get("content"))
        if (media_type := media.preferred(content)) is not None:
            holder, holder_at = reader.follow(content[media_type], (*at, "content", media_type))
            response.media_type = media_type
            response.schema = content_schema(reader, holder, holder_at) or None
            response.examples = reader.examples(holder, holder_at, most=1)
        elif "schema" in node or "examples" in node:
            examples = mapping(node.get("examples"))
            example_type = media.preferred(examples)
            response.media_type = produces or example_type or media.JSON
            response.schema = content_schema(reader, node, at) or None
            response.examples = [] if example_type is None else [examples[example_type]]
        for name, item in mapping(node.get("links")).items():
            if link := self._link(item, (*at, "links", name)):
                response.links.append(link)
        return response

    def _link(self, value: Any, written_at: Path) -> Link | None:
        node, at = self._reader.follow(value, written_at)
        route = self._routes.get(text(node.get("operationId"))) or self._route_at(text(node.get("operationRef")), at)
        parameters = {name: item for name, item in mapping(node.get("parameters")).items() if type(item) is str}
        return Link(*route, parameters) if route else None

    def _route_at(self, reference: str, at: Path) -> tuple[str, str] | None:
        try:
            path = self._reader.resolver.resolve(reference, "", at).path if reference.startswith("#/") else ()
        except Dangling:
            return None
        return (path[-1].upper(), path[1]) if len(path) > 2 and path[0] == "paths" else None
