"""Applies OpenAPI Overlay documents to a parsed description."""

import json
from typing import Any

from jsonpath_rfc9535 import JSONPathNode, JSONPathRecursionError
from msgspec import UNSET

from ingest.common.excerpts import shorten
from ingest.common.findings import Findings, Severity
from ingest.common.limits import check_expansion, too_deep
from ingest.common.values import json_size, json_type, pointer
from ingest.load.overlay_files import Action, ReadOverlay, read_overlay
from ingest.load.parse import check_nesting
from ingest.load.upload import Upload
from ingest.model import Problem

_Location = tuple[str | int, ...]


class _Conflict(Exception):
    """An action does not fit what it selects."""


def overlaid(document: dict[str, Any], upload: Upload, findings: Findings) -> dict[str, Any]:
    """An action that selects nothing, or does not fit, changes nothing and is reported. The others still apply."""
    overlays = [read_overlay(each, index, upload.limits) for index, each in enumerate(upload.overlays)]
    editor = _Editor(document, upload, sum(overlay.size for overlay in overlays))
    for index, overlay in enumerate(overlays):
        for number, action in enumerate(overlay.actions):
            try:
                if not editor.apply(action, replaces_any=overlay.is_first_version):
                    said = f"`{shorten(action.written, 150)}` matches nothing."
                    findings.add_located(_problem(index, overlay, number, "warning", "overlay_unmatched", said))
            except _Conflict as conflict:
                said = f"It was left out, because {conflict}."
                findings.add_located(_problem(index, overlay, number, "error", "overlay_conflict", said))
            except JSONPathRecursionError as error:
                raise too_deep(upload.limits) from error
    check_nesting(editor.document, upload.limits)
    findings.forget_mended(editor.document)
    return editor.document


def _problem(index: int, overlay: ReadOverlay, number: int, severity: Severity, reason: str, said: str) -> Problem:
    action = overlay.actions[number]
    title = f" ({shorten(overlay.title, 60)})" if overlay.title else ""
    details = {"overlay": index, "action": number, "target": shorten(action.written, 1000)}
    details |= {"line": action.line} if action.line else {}
    message = f"Overlay {index + 1}{title}, action {number + 1}: {said}"
    return Problem(severity, f"overlays/{index}#/actions/{number}", message, reason, details)


class _Editor:
    def __init__(self, document: dict[str, Any], upload: Upload, overlay_size: int) -> None:
        self.document: dict[str, Any] = _copy(document)
        self._limits = upload.limits
        self._written = upload.size + overlay_size
        self._size = upload.size

    def apply(self, action: Action, *, replaces_any: bool) -> bool:
        """Tells whether the action selects anything. With `replaces_any`, a value may replace one of another shape."""
        # A path such as `$['a','a']` selects a node twice.
        nodes = list({node.location: node for node in action.target.finditer(self.document)}.values())
        if action.remove:
            # From the last to the first, so that no removal moves an item that is still to go.
            for node in sorted(nodes, key=lambda node: node.location, reverse=True):
                holder: Any = node.parent and node.parent.value
                del holder[node.location[-1]]
        elif nodes and (value := self._value_of(action)) is not UNSET:
            self._size += json_size(value) * len(nodes)
            check_expansion("The document's overlays", self._size, self._written, self._limits)
            self._update(nodes, value, replaces_any)
        return bool(nodes)

    def _value_of(self, action: Action) -> Any:
        if action.copy is None:
            return action.update
        found = action.copy.find(self.document)
        if len(found) != 1:
            raise _Conflict(f"`copy` must select one value, and it selects {len(found)}")
        return _copy(found[0].value)

    def _update(self, nodes: list[JSONPathNode], value: Any, replaces_any: bool) -> None:
        if not replaces_any and len({_shape(node.value) for node in nodes}) > 1:
            raise _Conflict("its target selects a mix of objects, arrays and plain values")
        for node in nodes:
            if type(node.value) is not list and not (replaces_any and _shape(node.value) is _shape(value)):
                _check_fit(node.value, value, node.location)
        for node in nodes:
            if type(node.value) is list:
                node.value.extend(_copy(value if type(value) is list else [value]))
            else:
                node.value = _merged(node.value, _copy(value))


def _check_fit(present: Any, value: Any, at: _Location) -> None:
    if _shape(present) is not _shape(value):
        where = shorten(pointer(tuple(map(str, at))), 150)
        raise _Conflict(
            f"{where} has the type {json_type(present)}, which takes no value of the type {json_type(value)}. "
            "To replace it, remove it in an earlier action"
        )
    if type(present) is dict:
        for name in value:
            if name in present:
                _check_fit(present[name], value[name], (*at, name))


def _merged(present: Any, value: Any) -> Any:
    if type(present) is dict and type(value) is dict:
        for name, member in value.items():
            present[name] = _merged(present[name], member) if name in present else member
    elif type(present) is list and type(value) is list:
        present.extend(value)
    # A key with nothing after it, such as `components:`, is not meant to erase what is there.
    elif value is not None or _shape(present) is None:
        return value
    return present


def _shape(value: Any) -> type | None:
    return type(value) if type(value) in (dict, list) else None


def _copy(value: Any) -> Any:
    """Unlike `deepcopy`, it parts the values that YAML aliases and bundling share, so a change reaches only one."""
    return json.loads(json.dumps(value)) if _shape(value) else value
