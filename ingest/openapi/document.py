"""Reads Swagger 2.0 and OpenAPI 3.x."""

from collections.abc import Iterator
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from ingest.common import media
from ingest.common.arguments import (
    METHOD,
    METHODS,
    credential_keys,
    match_placeholders,
    name_arguments,
    without_credentials,
)
from ingest.common.findings import Findings
from ingest.common.values import Path, entries, flag, mapping, sequence, text, texts
from ingest.load.dialects import Dialect
from ingest.model import Body, Document, Operation, Outline, Parameter
from ingest.openapi.bodies import is_empty, request_body, swagger_body
from ingest.openapi.parameters import STYLES, Declared, declared_parameters, read_parameter
from ingest.openapi.paths import read_template
from ingest.openapi.reader import Node, Reader
from ingest.openapi.responses import Responses
from ingest.openapi.security import requirements, security_schemes
from ingest.openapi.servers import PARAMETERIZED_HOST, absolute, openapi_servers, parameterized_host, swagger_servers

_AUTHORIZATION = ("authorization", "header")
_ANY_METHOD = "x-amazon-apigateway-any-method"
_USUAL_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


class _Found(Struct):
    """An operation object, with the path item that holds it."""

    method: str
    path: str
    node: Node
    at: Path
    item: Node
    item_at: Path
    is_any_method: bool

    @property
    def operation_id(self) -> str:
        name = text(self.node.get("operationId"))
        return f"{name}_{self.method.lower()}" if name and self.is_any_method else name


def read_openapi(root: Node, dialect: Dialect, url: str | None, findings: Findings) -> Document:
    reader = Reader(root, dialect, url, findings)
    outline = _outline(reader, dialect)
    found = list(_find_operations(reader))
    operations = _Operations(reader, outline, _routes(found, findings))
    read = [operations.read(operation) for operation in found]
    _note_incoming_calls(reader, found)
    _note_authorization(reader, operations.unauthorized)
    tags = {text(tag.get("name")).strip(): tag for tag in map(mapping, sequence(root.get("tags")))}
    descriptions = {name: text(tag.get("description")) or text(tag.get("summary")) for name, tag in tags.items()}
    return Document(outline, read, reader.schemas.finish(), descriptions, [])


def _outline(reader: Reader, dialect: Dialect) -> Outline:
    root, url = reader.root, reader.url
    info, _ = reader.follow(root.get("info"), ("info",))
    if reader.is_swagger:
        servers = parameterized_host(reader) or swagger_servers(root, root.get("schemes"), url)
    else:
        servers = openapi_servers(root.get("servers"), url) or openapi_servers([{"url": "/"}] if url else [], url)
    return Outline(
        title=text(info.get("title")).strip(),
        dialect=f"{dialect.family} {dialect.version}",
        version=text(info.get("version")),
        description=text(info.get("description")) or text(info.get("summary")),
        servers=servers,
        security_schemes=security_schemes(reader, next(iter(servers), None)),
    )


def _find_operations(reader: Reader) -> Iterator[_Found]:
    # Azure lists the operations whose keys have a query under `x-ms-paths`.
    for section in ("paths", "x-ms-paths"):
        paths, paths_at = reader.follow(reader.root.get(section), (section,))
        for path, value in entries(paths):
            item, item_at = reader.follow(value, (*paths_at, path))
            written = [(key.upper(), item[key], (*item_at, key)) for key in item if key.lower() in METHODS]
            additional = mapping(item.get("additionalOperations"))
            written += [(key, node, (*item_at, "additionalOperations", key)) for key, node in additional.items()]
            if _ANY_METHOD in item:
                written += _any_method(reader, path, item, item_at, {method for method, _, _ in written})
            for method, node, at in written:
                if METHOD.fullmatch(method):
                    yield _Found(method, path, *reader.follow(node, at), item, item_at, at[-1] == _ANY_METHOD)
                else:
                    message = f"{method!r} cannot be an HTTP method, so it is left out."
                    reader.findings.add("error", at, message, "invalid_operation")


def _any_method(reader: Reader, path: str, item: Node, item_at: Path, taken: set[str]) -> list[tuple[str, Node, Path]]:
    """API Gateway's ANY route, as an operation for each usual method that has none of its own."""
    at = (*item_at, _ANY_METHOD)
    methods = [] if path.lstrip("/") == "$default" else [method for method in _USUAL_METHODS if method not in taken]
    outcome = f"becomes a tool for each of {', '.join(methods)}" if methods else "is left out"
    reader.findings.add("info", at, f"The route's {_ANY_METHOD} {outcome}.", "any_method", methods=methods)
    return [(method, item[_ANY_METHOD], at) for method in methods]


def _routes(found: list[_Found], findings: Findings) -> dict[str, tuple[str, str]]:
    routes: dict[str, tuple[str, str]] = {}
    for operation in found:
        name = operation.operation_id
        if name in routes:
            message = f"The operationId {name!r} is also used by {' '.join(routes[name])}. Both operations are kept."
            findings.add("warning", (*operation.at, "operationId"), message, "repeated_operation_id")
        elif name:
            routes[name] = operation.method, operation.path
    return routes


def _note_incoming_calls(reader: Reader, found: list[_Found]) -> None:
    why = "They are calls that the API makes, so they do not become tools."
    for key in ("webhooks", "x-webhooks"):
        if webhooks := mapping(reader.root.get(key)):
            message = f"The document has webhooks ({len(webhooks)}). {why}"
            reader.findings.add("info", (key,), message, "incoming_calls", count=len(webhooks))
    if places := [operation.at for operation in found if operation.node.get("callbacks")]:
        message = f"Operations have callbacks ({len(places)}). {why}"
        reader.findings.add("info", (*places[0], "callbacks"), message, "incoming_calls", count=len(places))


def _note_authorization(reader: Reader, places: list[Path]) -> None:
    if places:
        message = (
            f"Operations declare an `Authorization` header but no security scheme for it ({len(places)}). OpenAPI 3"
            " ignores such a parameter, so it is no argument. To send it, bind a secret to the spec's `auth.default`."
        )
        reader.findings.add("warning", places[0], message, "authorization_parameter", count=len(places))


class _Operations:
    def __init__(self, reader: Reader, outline: Outline, routes: dict[str, tuple[str, str]]) -> None:
        self._reader = reader
        self._outline = outline
        self._responses = Responses(reader, routes)
        self._security = requirements(reader, reader.root.get("security"), (), outline.security_schemes)
        # Where nothing says which schemes apply, any of them may.
        every = [{name: [] for name in outline.security_schemes}] if self._security is None else self._security
        self._supplied = credential_keys(every, outline.security_schemes)
        self.unauthorized: list[Path] = []
        """The places of `Authorization` parameters that were dropped with no scheme to send the header instead."""

    def read(self, found: _Found) -> Operation:
        reader, node, at, schemes = self._reader, found.node, found.at, self._outline.security_schemes
        declared = declared_parameters(reader, found.item, found.item_at) | declared_parameters(reader, node, at)
        security = requirements(reader, node.get("security"), at, schemes)
        supplied = self._supplied if security is None else credential_keys(security, schemes)
        if _AUTHORIZATION in declared and _AUTHORIZATION not in supplied and not reader.is_swagger:
            self.unauthorized.append(declared[_AUTHORIZATION][1])
        template = read_template(found.path, {name for name, location in declared if location == "path"})
        parameters = [
            replace(each, spans_segments=True) if each.location == "path" and each.name in template.spanning else each
            for each in match_placeholders(template.path, self._parameters(declared), reader.findings, at)
        ]
        responses = self._responses.read(node, at)
        has_own_words = text(node.get("summary")) or text(node.get("description"))
        words = node if has_own_words else found.item
        return Operation(
            method=found.method,
            path=found.path,
            operation_id=found.operation_id,
            summary=text(words.get("summary")).strip(),
            description=text(words.get("description")),
            tags=texts(node.get("tags")),
            deprecated=flag(node.get("deprecated")),
            parameters=name_arguments(without_credentials(parameters, supplied)),
            body=self._body(found, declared),
            responses=responses,
            accept=self._responses.accept(node, responses),
            servers=self._servers(found),
            security=self._security if security is None else security,
            rewritten_path="" if template.path == found.path else template.path,
        )

    def _parameters(self, declared: Declared) -> list[Parameter]:
        read = (
            self._reader.once("parameter", node, partial(read_parameter, self._reader, node, location, at))
            for (_, location), (node, at) in declared.items()
            if location in STYLES
        )
        return [parameter for parameter in read if parameter]

    def _body(self, found: _Found, declared: Declared) -> Body | None:
        if "requestBody" in found.node:
            body = request_body(self._reader, found.node["requestBody"], (*found.at, "requestBody"))
        else:
            body = swagger_body(self._reader, found.node, declared)
        if found.is_any_method and found.method != "DELETE":
            return None if found.method == "GET" else body or Body(media.JSON)
        return None if body and found.method in ("GET", "HEAD") and is_empty(self._reader, body) else body

    def _servers(self, found: _Found) -> list[str]:
        reader = self._reader
        if reader.is_swagger and found.node.get("schemes") and PARAMETERIZED_HOST not in reader.root:
            own = swagger_servers(reader.root, found.node["schemes"], reader.url)
        else:
            own = openapi_servers(found.node.get("servers") or found.item.get("servers"), reader.url)
        if self._outline.servers:
            # With no address of its own to resolve against, the document is taken to lie on its first server.
            own = [server if server == "/" else absolute(server, self._outline.servers[0]) for server in own]
        return [] if own == self._outline.servers else own
