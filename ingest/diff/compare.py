"""Compares two uploads of a collection, and says what breaks callers."""

from collections.abc import Iterator

from msgspec.structs import replace

from ingest.derive.digests import Digests
from ingest.derive.identities import carried_over, identities, label
from ingest.diff.differences import EVERY_ENDPOINT, Comparison, Difference, Note
from ingest.diff.narrowing import Narrowing
from ingest.diff.outlines import outline_changes, server_changes
from ingest.model import REF_PREFIX, Body, Document, Operation, Parameter, Schema

_ASPECTS = {
    "operation_id": "The operationId changed.",
    "summary": "The summary changed.",
    "description": "The description changed.",
    "tags": "The tags changed.",
    "security": "The security requirement changed.",
}


class _Version:
    def __init__(self, document: Document | None) -> None:
        operations = document.operations if document else []
        self.schemas = document.schemas if document else {}
        self.servers = document.outline.servers if document else []
        self.digests = Digests(self.schemas)
        pairs = zip(identities(operations), operations, strict=True)
        self.operations = dict(sorted(pairs, key=lambda pair: (pair[1].path, pair[1].method)))


def compare_documents(old: Document | None, new: Document) -> Comparison:
    before, after = _Version(old), _Version(new)
    for identity, earlier_identity in carried_over(before.operations, after.operations).items():
        before.operations[identity] = before.operations.pop(earlier_identity)
    added = [operation for name, operation in after.operations.items() if name not in before.operations]
    removed = [operation for name, operation in before.operations.items() if name not in after.operations]
    changed = [
        (earlier, operation)
        for name, operation in after.operations.items()
        if (earlier := before.operations.get(name)) and before.digests.of(earlier) != after.digests.of(operation)
    ]
    moved = {operation.operation_id: label(operation) for operation in added if operation.operation_id}
    differences = [Difference(label(operation), True, _removal(operation, moved)) for operation in removed]
    if old:
        differences += [Difference(EVERY_ENDPOINT, *note) for note in outline_changes(old, new)]
    unchanged = {REF_PREFIX + name for name in before.digests.same_schemas(after.digests)}
    for earlier, operation in changed:
        notes = _Notes(before, after, Narrowing(before.schemas, after.schemas, unchanged)).about(earlier, operation)
        differences += [Difference(label(operation), breaking, message) for breaking, message in notes]
    differences += [Difference(label(operation), False, "The tool was added.") for operation in added]
    return Comparison(
        added=list(map(label, added)),
        removed=list(map(label, removed)),
        changed=[label(operation) for _, operation in changed],
        differences=sorted(differences, key=lambda difference: not difference.breaking),
    )


def _removal(operation: Operation, moved: dict[str, str]) -> str:
    if operation.operation_id in moved:
        return f"The tool moved to {moved[operation.operation_id]}, which has another tool path."
    return "The tool was removed."


class _Notes:
    def __init__(self, before: _Version, after: _Version, narrowing: Narrowing) -> None:
        self._before = before
        self._after = after
        self._narrowing = narrowing

    def about(self, old: Operation, new: Operation) -> list[Note]:
        notes = [*self._parameters(old, new), *self._body(old.body, new.body)]
        if old.accept != new.accept or self._differs(old.responses, new.responses):
            notes.append((False, "The replies changed."))
        if old.servers != new.servers:
            effective = old.servers or self._before.servers, new.servers or self._after.servers
            notes += list(server_changes(*effective)) or [(False, "The same servers are declared elsewhere.")]
        if old.deprecated != new.deprecated:
            notes.append((False, f"The tool is {'now' if new.deprecated else 'no longer'} deprecated."))
        notes += [(False, message) for field, message in _ASPECTS.items() if getattr(old, field) != getattr(new, field)]
        return list(dict.fromkeys(notes)) or [(False, "The order or spelling of the parameters changed.")]

    def _parameters(self, old: Operation, new: Operation) -> Iterator[Note]:
        before, after = ({each.argument: each for each in operation.parameters} for operation in (old, new))
        renamed = {name: twin for name, twin in _twins(old, new).items() if name not in after}
        new_names = set(renamed.values())
        for name, parameter in before.items():
            if name in after:
                yield from self._parameter(parameter, after[name])
            elif name in renamed:
                yield True, f"The argument `{name}` is now `{renamed[name]}`."
            else:
                yield True, f"The argument `{name}` was removed."
        for name, parameter in after.items():
            if name not in before and name not in new_names:
                kind = "required" if parameter.required else "optional"
                yield parameter.required, f"The {kind} argument `{name}` was added."

    def _parameter(self, old: Parameter, new: Parameter) -> Iterator[Note]:
        yield from self._argument(new.argument, old.required, new.required, old.schema, new.schema)
        if replace(old, schema={}, required=False) != replace(new, schema={}, required=False):
            yield False, f"`{new.argument}` is described or sent differently."

    def _body(self, old: Body | None, new: Body | None) -> Iterator[Note]:
        if old and new:
            if old.media_type != new.media_type:
                yield True, f"The body is now sent as {new.media_type}, not {old.media_type}."
            yield from self._argument("body", old.required, new.required, old.schema, new.schema)
            if self._differs(*(replace(body, media_type="", schema={}, required=False) for body in (old, new))):
                yield False, "`body` is described or sent differently."
        elif old:
            yield True, "The argument `body` was removed."
        elif new:
            yield new.required, f"The {'required' if new.required else 'optional'} argument `body` was added."

    def _argument(self, name: str, was_required: bool, is_required: bool, old: Schema, new: Schema) -> Iterator[Note]:
        if was_required != is_required:
            yield is_required, f"`{name}` is now {'required' if is_required else 'optional'}."
        if self._differs(old, new):
            losses = [(True, f"`{name}{where}` {message}.") for where, message in self._narrowing.losses(old, new)]
            yield from losses or [(False, f"The schema of `{name}` changed.")]

    def _differs(self, old: object, new: object) -> bool:
        return self._before.digests.of(old) != self._after.digests.of(new)


def _twins(old: Operation, new: Operation) -> dict[str, str]:
    """From each old argument to the one that now fills the same placeholder or sends the same parameter."""
    sent = {(each.name, each.location): each.argument for each in new.parameters if each.location != "path"}
    twins = {each.argument: sent[key] for each in old.parameters if (key := (each.name, each.location)) in sent}
    placeholders = ([each.argument for each in side.parameters if each.location == "path"] for side in (old, new))
    return twins | dict(zip(*placeholders, strict=False))
