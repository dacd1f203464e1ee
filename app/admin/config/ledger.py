"""The account of one `apply`: what differs, what the file manages, and what it no longer declares."""

import os
from collections.abc import Callable, Iterator
from typing import Any, Literal

import msgspec
from msgspec import UNSET
from sqlalchemy import Connection

from app.admin.config.remarks import Remarks
from app.admin.config.shapes import Change, FieldChange, LeftOver
from app.storage import managed
from app.storage.managed import Kind, Mark
from ingest.common.values import Path

# What is below these may be a credential that someone wrote out, or is too long to read in a plan.
UNSHOWN = frozenset({"headers", "cookies", "providerConfig", "ca", "overlays"})
LONGEST_SHOWN = 1000


class Ledger:
    """Notes what is declared and what changes, within one transaction."""

    def __init__(self, connection: Connection, config_name: str, remarks: Remarks, *, prunes: bool) -> None:
        self.connection = connection
        self.remarks = remarks
        self.changes: list[Change] = []
        self.left_over: list[LeftOver] = []
        self.marks = {(mark.kind, mark.name): mark for mark in managed.every(connection)}
        """As they were at the start."""
        self._config_name = config_name
        self._prunes = prunes

    def declare(
        self, kind: Kind, name: str, at: Path, before: Any, after: Any, fingerprint: str | None = None
    ) -> Change | None:
        """Marks something as the file's, and gives the change from `before`, which is None for what is new."""
        earlier = self.marks.get((kind, name))
        if earlier and earlier.config != self._config_name:
            message = f"The {kind} `{name}` was managed by the configuration `{earlier.config}` ({earlier.file})."
            self.remarks.warn(at, f"{message} This one takes it over.", "taken_over")
        is_made = before is None or bool(earlier and earlier.is_made)
        mark = Mark(kind, name, self._config_name, os.path.basename(self.remarks.file), is_made, fingerprint)
        if mark != earlier:
            managed.put(self.connection, mark)
        fields = list(_differing(msgspec.to_builtins(before or {}), msgspec.to_builtins(after), ()))
        return (
            self.note(kind, name, "create" if before is None else "update", fields)
            if fields or before is None
            else None
        )

    def note(
        self, kind: Kind, name: str, action: Literal["create", "update", "delete"], fields: list[FieldChange]
    ) -> Change:
        self.changes.append(Change(kind, name, action, fields, breaking=action == "delete" and kind != "secret"))
        return self.changes[-1]

    def undeclared(self, kind: Kind, declared: Any) -> list[Mark]:
        """Gives what is to be pruned. Whatever an `apply` did not make is just no longer managed."""
        own = [mark for mark in self.marks.values() if mark.kind == kind and mark.config == self._config_name]
        dropped = [mark for mark in own if mark.name not in declared]
        managed.forget(self.connection, kind, *(mark.name for mark in dropped if not mark.is_made))
        made = [mark for mark in dropped if mark.is_made]
        if not self._prunes:
            self.left_over += [LeftOver(kind, mark.name) for mark in made]
        # What is below a path goes before it.
        return made[::-1] if self._prunes else []

    def prune(self, kind: Kind, declared: Any, remove: Callable[[Connection, str], object]) -> None:
        for mark in self.undeclared(kind, declared):
            with self.remarks.checking(f"{kind}s"):
                remove(self.connection, mark.name)
                self.note(kind, mark.name, "delete", [])


def _differing(before: Any, after: Any, at: Path) -> Iterator[FieldChange]:
    if before == after and type(before) is not dict and (type(before) is bool) == (type(after) is bool):
        return
    members = [each for each in (before, after) if each is not UNSET]
    if all(type(each) is dict for each in members) and (any(members) or len(members) == 2):
        before, after = before or {}, after or {}
        for name in {**before, **after}:
            yield from _differing(before.get(name, UNSET), after.get(name, UNSET), (*at, name))
        return
    action: Any = "add" if before is UNSET else "remove" if after is UNSET else "change"
    is_shown = UNSHOWN.isdisjoint(at) and all(_can_be_shown(each, at) for each in members)
    yield FieldChange(".".join(at), action, *((before, after) if is_shown else ()))


def _can_be_shown(value: Any, at: Path) -> bool:
    if at[-1] == "scopes":
        return True
    if type(value) is list:
        return all(type(item) is not dict and _can_be_shown(item, at) for item in value)
    # A URL's query may hold a key.
    return type(value) is not str or (len(value) <= LONGEST_SHOWN and not ("://" in value and "?" in value))
