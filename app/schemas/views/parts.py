"""Reading one part of an operation by its address, so that whatever a view cut can be reached."""

import re
from collections import deque
from collections.abc import Iterable
from typing import Any

import msgspec

from app.core.errors import BridgeError, invalid, suggestion
from app.schemas.views.cut import LEVEL, MORE, VIEW_BYTES, Cutter, Step
from app.schemas.views.entries import PARAMETER_BYTES, parameter_entry, parameter_list, request_body, response_step
from app.schemas.views.inputs import BODY
from app.schemas.views.nodes import PARAMETERS, Edge, Node
from app.schemas.views.roots import SUCCESS, body_node, parameters_node, response_node
from ingest.common.excerpts import clip, listing
from ingest.common.values import json_size, unescape_step
from ingest.model import Operation, Response, Schema, Schemas
from ingest.schemas.walk import APPLICATORS

_BYTES = VIEW_BYTES - 400
_NOTE = (
    f"Cut. For more, inspect with `part`: an {MORE} value, or a field's path, with /#description for its whole text."
)
_SYNONYMS = {"requestbody": BODY, "outputschema": SUCCESS, "output": SUCCESS, "params": PARAMETERS}
_TRANSPARENT = frozenset({"items", "oneOf", "anyOf", "allOf"})
_MAX_SEARCHED = 500
_MAX_SEGMENTS = 200


def describe_part(operation: Operation, schemas: Schemas, part: str) -> Any:
    """The part at an address such as `parameters/state`, `body/items/price` or `responses/200/owner`."""
    segments = [unescape_step(segment) for segment in part.strip().removeprefix("#/").removeprefix("/").split("/")]
    if len(segments) > _MAX_SEGMENTS:
        raise invalid(f"`part` may have at most {_MAX_SEGMENTS} segments.")
    if len(segments) == 1 and part not in (parameter.argument for parameter in operation.parameters):
        segments = segments[0].split(".")
    paged = len(segments) > 1 and re.fullmatch(r"@[0-9]{1,9}", segments[-1])
    skip = int(segments.pop()[1:]) if paged else 0
    return _Reader(operation, schemas, skip).read(segments)


class _Reader:
    def __init__(self, operation: Operation, schemas: Schemas, skip: int) -> None:
        self._operation = operation
        self._schemas = schemas
        self._skip = skip
        self._cutter = Cutter(parameter_bytes=PARAMETER_BYTES)

    def read(self, segments: list[str]) -> Any:
        operation = self._operation
        first, *rest = segments
        first = _SYNONYMS.get(first.lower(), first.lower())
        texts = {
            "id": operation.operation_id,
            "tags": operation.tags,
            "summary": operation.summary,
            "description": operation.description,
            "security": operation.security,
        }
        if first in texts:
            return self._data(texts[first], first)
        if first == PARAMETERS:
            return self._parameters(rest)
        if first == BODY and (body := operation.body):
            node = body_node(body, self._schemas)
            if any(rest) or self._skip:
                return self._below(node, rest)
            return self._noted(request_body(operation, body, self._schemas, self._view(node)))
        if first == SUCCESS and operation.success:
            return self._response(operation.success, rest)
        if first == "responses":
            return self._responses(rest)
        if any(segments[0] in (parameter.argument, parameter.name) for parameter in operation.parameters):
            return self._parameters(segments)
        others = {PARAMETERS: operation.parameters, BODY: operation.body, "responses": operation.responses}
        raise _unknown(segments[0], "This operation", [name for name, value in (texts | others).items() if value])

    def _parameters(self, segments: list[str]) -> Any:
        parameters = self._operation.parameters
        root = parameters_node(self._operation, self._schemas)
        if not any(segments):
            entries = parameter_list(self._operation, self._view(root))
            return [*entries, {"note": _NOTE}] if self._cutter.is_cut else entries
        name, *rest = segments
        found = [each for each in parameters if each.argument == name] or [
            each for each in parameters if name.lower() in (each.name.lower(), f"{each.location}.{each.name.lower()}")
        ]
        if len(found) != 1:
            raise _unknown(name, f"`{PARAMETERS}`", [each.argument for each in parameters])
        node = root.child(next(edge for edge in root.edges if edge.key == found[0].argument))
        if any(rest) or self._skip:
            return self._below(node, rest)
        return self._noted(parameter_entry(found[0], self._view(node.as_root())))

    def _responses(self, segments: list[str]) -> Any:
        responses = self._operation.responses
        if not any(segments):
            return self._noted(self._entries(responses))
        for response in responses:
            if response.status.lower() == segments[0].lower():
                return self._response(response, segments[1:])
        raise _unknown(segments[0], "`responses`", [response.status for response in responses])

    def _response(self, response: Response, segments: list[str]) -> Any:
        node = response_node(self._operation, response, self._schemas)
        if not any(segments) and not self._skip:
            return self._noted(self._entries([response])[response.status])
        own = {"description": response.description, "example": next(iter(response.examples), None)}
        if len(segments) == 1 and (value := own.get(name := segments[0].lstrip("#"))) and not _find(node, segments[0]):
            return self._data(value, f"{node.part}/#{name}")
        return self._below(node, segments)

    def _entries(self, responses: list[Response]) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        operation, cutter = self._operation, self._cutter
        delays = [0 if response is operation.success else LEVEL / 2 for response in responses]
        steps = [
            response_step(cutter, entries, operation, response, self._schemas, -1, delay)
            for response, delay in zip(responses, delays, strict=True)
        ]
        cutter.begin(entries, steps)
        cutter.fill(_BYTES)
        return entries

    def _below(self, node: Node, segments: list[str]) -> Any:
        """A schema's descendant, or the value of one of its keywords."""
        for position, segment in enumerate(segments):
            keyword = "examples" if segment == "example" else segment.lstrip("#")
            if found := _find(node, segment):
                node = found
            elif position == len(segments) - 1 and (owner := _owner(node, keyword)):
                return self._data(owner.flat[keyword], f"{node.part}/#{keyword}")
            elif not _is_filler(segment, segments[position - 1] if position else ""):
                raise _unknown(segment, f"`{clip(node.part, 200)}`", [edge.segment for _, edge in _reachable(node)])
        return self._noted(self._view(_elements(node)[-1] if self._skip else node.as_root()))

    def _view(self, node: Node) -> Schema:
        if self._skip and self._skip >= len(node.edges):
            raise invalid(f"`{clip(node.part, 200)}` has only {len(node.edges)} entries.")
        steps: list[Step] = []
        view = self._cutter.stub(node, steps, skip=self._skip)
        self._cutter.begin(view, steps)
        self._cutter.fill(_BYTES)
        return view

    def _noted(self, view: dict[str, Any]) -> dict[str, Any]:
        return view | {"note": _NOTE} if self._cutter.is_cut else view

    def _data(self, value: Any, part: str) -> Any:
        """A value as it is, or one page of it: some items of a list, and otherwise some of its text."""
        if not self._skip and json_size(value) <= _BYTES:
            return value
        by_item = isinstance(value, list) and all(json_size(item) < _BYTES // 2 for item in value)
        whole = value if by_item or isinstance(value, str) else msgspec.json.encode(value).decode()
        page = whole[self._skip : self._skip + _BYTES]
        while (size := json_size(page)) > _BYTES:
            page = page[: max(len(page) * _BYTES // size - 1, 1)]
        end = self._skip + len(page)
        return {"values" if by_item else "text": page} | ({MORE: f"{part}/@{end}"} if end < len(whole) else {})


def _reachable(node: Node) -> list[tuple[Node, Edge]]:
    """The edges that one segment can name: the node's own, then those of its items and branches."""
    found: list[tuple[Node, Edge]] = []
    pending = deque([node.as_root()])
    for _ in range(_MAX_SEARCHED):
        if not pending:
            break
        if (current := pending.popleft()).is_recursive:
            continue
        found += [(current, edge) for edge in current.edges if edge.keyword != "items"]
        pending += [current.child(edge) for edge in current.edges if edge.keyword in _TRANSPARENT]
    return found


def _find(node: Node, segment: str) -> Node | None:
    if edge := next((edge for edge in node.edges if edge.segment == segment and edge.keyword != "items"), None):
        return node.child(edge)
    reachable = _reachable(node)
    exact = (pair for pair in reachable if pair[1].segment == segment)
    loose = (pair for pair in reachable if pair[1].segment.casefold().lstrip("#") == segment.casefold())
    owner, edge = next(exact, None) or next(loose, None) or (node, None)
    return owner.child(edge) if edge else None


def _elements(node: Node) -> list[Node]:
    """The node, and for an array its items, and theirs."""
    chain = [node.as_root()]
    while [edge.keyword for edge in chain[-1].edges] == ["items"] and not chain[-1].is_recursive:
        chain.append(chain[-1].child(chain[-1].edges[0]))
    return chain


def _owner(node: Node, keyword: str) -> Node | None:
    return next((each for each in _elements(node) if keyword in each.flat and keyword not in APPLICATORS), None)


def _is_filler(segment: str, previous: str) -> bool:
    """Whether it is a step that a JSON pointer into `inspect`'s reply has, and an address does not need."""
    is_media_type = previous in ("content", "application", "multipart", "text")
    return is_media_type or segment in {"", "content", "schema", "properties", "0", "[]", *_TRANSPARENT}


def _unknown(segment: str, where: str, names: Iterable[str]) -> BridgeError:
    names = list(dict.fromkeys(names))
    known = f"Its parts are: {listing(names, 1500)}." if names else "It has no parts."
    return invalid(f"{where} has no part `{clip(segment)}`.{suggestion(segment, names)} {known}")
