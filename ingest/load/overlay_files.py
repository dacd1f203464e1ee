"""Reads and checks an OpenAPI Overlay document, of version 1.0 or 1.1."""

import json
import re
from difflib import get_close_matches
from typing import Any, NoReturn

from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathError, JSONPathQuery
from msgspec import UNSET, Struct

from ingest.common.excerpts import shorten
from ingest.common.values import Path, entries, mapping, text
from ingest.load.lines import Lines, second_document
from ingest.load.parse import parse
from ingest.rows import IngestError, Limits, Overlay

_VERSION = re.compile(r"1\.([01])(\.\d+)?")
_TOP_FIELDS = ("overlay", "info", "extends", "actions")
_ACTION_FIELDS = ("target", "description", "update", "copy", "remove")
_NEEDS_BRACKETS = re.compile(r"\.((?:[^.\[\]\s*'\"]*[-/$]|\d)[^.\[\]\s*'\"=)]*)")


class Action(Struct):
    target: JSONPathQuery
    written: str
    """The target as its author wrote it."""
    line: int | None
    update: Any = UNSET
    copy: JSONPathQuery | None = None
    remove: bool = False


class ReadOverlay(Struct):
    title: str
    is_first_version: bool
    actions: list[Action]
    size: int


def read_overlay(overlay: Overlay, index: int, limits: Limits) -> ReadOverlay:
    """Raises `IngestError` with the reason `bad_overlay`. `index` is its place among a collection's overlays."""
    return _Reader(overlay, index, limits).read()


class _Reader:
    def __init__(self, overlay: Overlay, index: int, limits: Limits) -> None:
        self._text = overlay if isinstance(overlay, str) else json.dumps(overlay)
        self._has_lines = isinstance(overlay, str)
        self._lines: Lines | None = None
        self._index = index
        self._limits = limits
        self._paths = JSONPathEnvironment()
        self._paths.max_recursion_depth = limits.max_nesting + 1

    def read(self) -> ReadOverlay:
        root = mapping(self._parse())
        if "overlay" not in root:
            self._refuse((), "It is not an OpenAPI Overlay, which begins with a line such as `overlay: 1.1.0`.")
        if not (version := _VERSION.fullmatch(text(root["overlay"]).strip())):
            self._refuse(("overlay",), "`overlay` must be a version that can be read: 1.0.0 or 1.1.0.")
        self._check_fields((), root, _TOP_FIELDS)
        if type(root.get("actions")) is not list or not root["actions"]:
            self._refuse(("actions",), "`actions` must be a list of at least one action.")
        is_first = version[1] == "0"
        actions = [self._action(("actions", str(at)), each, is_first) for at, each in enumerate(root["actions"])]
        return ReadOverlay(text(mapping(root.get("info")).get("title")), is_first, actions, len(self._text))

    def _parse(self) -> Any:
        repeated: list[Path] = []
        try:
            root = parse(self._text, self._limits, lambda at, _: repeated.append(at)) if self._text.strip() else None
        except IngestError as error:
            raise self._error(str(error), error.details.get("line")) from error
        self._lines = Lines(self._text) if self._has_lines else None
        if repeated:
            self._refuse(repeated[0], f"`{shorten(repeated[0][-1], 100)}` is written twice. Is a `-` missing?")
        if line := second_document(self._text):
            raise self._error("A second YAML document starts here. Give each overlay by itself.", line)
        return root

    def _action(self, at: Path, given: Any, is_first_version: bool) -> Action:
        if type(given) is not dict:
            self._refuse(at, "An action is an object with a `target`, and `update`, `copy` or `remove`.")
        self._check_fields(at, given, _ACTION_FIELDS)
        action = Action(self._query((*at, "target"), given.get("target")), given["target"], self._line(at))
        action.update, action.remove = given.get("update", UNSET), given.get("remove", False)
        if type(action.remove) is not bool:
            self._refuse((*at, "remove"), "`remove` is `true` or `false`.")
        if not given.keys() & {"update", "copy", "remove"}:
            self._refuse(at, "This action does nothing. Give it `update`, `copy` or `remove`.")
        if action.remove and not action.target.segments:
            self._refuse(at, "The whole document cannot be removed.")
        if "copy" in given:
            if is_first_version:
                self._refuse((*at, "copy"), "`copy` came with version 1.1. Write `overlay: 1.1.0`.")
            if "update" in given:
                self._refuse(at, "`copy` and `update` cancel each other. Make two actions of them.")
            action.copy = self._query((*at, "copy"), given["copy"])
        return action

    def _query(self, at: Path, written: Any) -> JSONPathQuery:
        if type(written) is not str:
            self._refuse(at, f"`{at[-1]}` must be a JSONPath, such as `$.paths['/pets'].get`.")
        try:
            return self._paths.compile(written.strip())
        except (JSONPathError, ValueError, OverflowError) as error:
            name = _NEEDS_BRACKETS.search(re.sub(r"'[^']*'|\"[^\"]*\"", "", written[:1000]))
            advice = f" Write `['{name[1]}']` for `.{name[1]}`." if name else ""
            cause = shorten(str(error.args[0]), 100)
            self._refuse(at, f"`{shorten(written, 200)}` is not an RFC 9535 JSONPath: {cause}.{advice}")

    def _check_fields(self, at: Path, given: dict[str, Any], known: tuple[str, ...]) -> None:
        for name, _ in entries(given):
            if name not in known:
                near = get_close_matches(name[:100].lower(), known, n=1)
                advice = f"Did you mean `{near[0]}`?" if near else f"Known fields: {', '.join(known)}."
                self._refuse((*at, name), f"Unknown field `{shorten(name, 100)}`. {advice}")

    def _line(self, at: Path) -> int | None:
        return self._lines.of(at) if self._lines else None

    def _refuse(self, at: Path, cause: str) -> NoReturn:
        action = f"Action {int(at[1]) + 1}: " if not self._has_lines and at[:1] == ("actions",) and at[1:] else ""
        raise self._error(action + cause, self._line(at))

    def _error(self, cause: str, line: int | None) -> IngestError:
        details: dict[str, Any] = {"overlay": self._index, "cause": cause} | ({"line": line} if line else {})
        return IngestError(
            f"Overlay {self._index + 1}{f', line {line}' if line else ''}: {cause}", "bad_overlay", **details
        )
