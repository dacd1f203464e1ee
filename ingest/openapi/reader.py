"""What every part of reading an OpenAPI or Swagger document needs."""

from collections.abc import Callable
from typing import Any, TypeVar

from ingest.common.findings import Findings
from ingest.common.values import Path, mapping
from ingest.load.dialects import Dialect
from ingest.load.references import Dangling, Place, Resolver
from ingest.load.roles import is_example_file
from ingest.schemas.converter import SchemaConverter

Node = dict[str, Any]
T = TypeVar("T")

_MAX_EXAMPLES = 3


class Reader:
    def __init__(self, root: Node, dialect: Dialect, url: str | None, findings: Findings) -> None:
        self.root = root
        self.url = url
        self.findings = findings
        self.is_swagger = dialect.family == "swagger"
        self.release = dialect.release
        self.resolver = Resolver(Place("", (), root))
        self.schemas = SchemaConverter(self.resolver, findings, references_have_siblings=dialect.release >= "3.1")
        self._shared: dict[tuple[object, int], tuple[Node, Any]] = {}

    def once(self, purpose: object, node: Node, read: Callable[[], T]) -> T:
        """Many operations may refer to one parameter, body or response. It is read for the first of them."""
        key = purpose, id(node)
        if key not in self._shared:
            # The node is kept beside the result so that its id stays its own.
            self._shared[key] = node, read()
        result: T = self._shared[key][1]
        return result

    def follow(self, value: Any, at: Path) -> tuple[Node, Path]:
        """An object and its place, after any references. What stands beside a reference wins over its target."""
        node = mapping(value)
        if "$ref" not in node:
            return node, at
        if len(node) == 1 and (known := self.resolver.known_object(node["$ref"], "")):
            return known.value, known.path
        beside = node.copy()
        del beside["$ref"]
        try:
            place = self.resolver.follow(Place("", at, node))
        except Dangling as reason:
            self.findings.dangling(at, node["$ref"], str(reason))
            return beside, at
        return (mapping(place.value) | beside if beside else mapping(place.value)), place.path

    def examples(self, node: Node, at: Path, most: int = _MAX_EXAMPLES) -> list[Any]:
        """The first example values of a parameter or a media type."""
        found = [node["example"]] if node.get("example") is not None else []
        for name, item in mapping(node.get("examples")).items():
            if len(found) >= most:
                break
            example, _ = self.follow(item, (*at, "examples", name))
            if (value := example.get("dataValue", example.get("value"))) is not None:
                found.append(value)
        # The bundler has replaced those whose file it found.
        return [value for value in found if not is_example_file(value)]
