"""Suggests `effect` overrides for the POSTs whose names say that they only read, or that they delete.

A wrong `read` would let a read-only key write, so any word of doubt yields no suggestion, and none applies by itself.
"""

import re
from collections import defaultdict

from ingest.common.arguments import PLACEHOLDER
from ingest.common.excerpts import listing
from ingest.common.words import part_humps
from ingest.derive.identities import label
from ingest.model import Effect, Operation, Problem

_VERBS: dict[str, Effect] = {
    **dict.fromkeys(("get", "list", "search", "find", "lookup", "describe", "retrieve", "count", "query"), "read"),
    **dict.fromkeys(("delete", "remove", "destroy", "purge", "erase"), "destructive"),
}
_WRITING = """
    add apply approve archive assign cancel change clear close copy create disable edit enable exec execute generate
    import insert invite issue login mark merge modify move new patch put refresh register rename replace reset restore
    revoke run save send set start stop submit subscribe sync trigger undo update upload upsert write and or
"""
_DOUBTS = frozenset(_WRITING.split())
# What reading hands out access, or what a query may also change.
_UNSAFE_READS = frozenset({"token", "credential", "session", "upload", "sql", "graphql"})
_DOING: dict[Effect, str] = {"read": "only read", "destructive": "delete"}
_PREFIXES = frozenset({"post", "batch", "bulk", "multi"})


def suggest_effects(operations: list[Operation]) -> list[Problem]:
    effects: dict[str, set[Effect | None]] = defaultdict(set)
    for operation in operations:
        # As a key of `overrides`, a path with `*` would be a pattern.
        if operation.method == "POST" and "*" not in operation.path:
            effects[label(operation)].add(_plain_effect(operation))
    return [
        suggestion(effect, labels)
        for effect in _DOING
        if (labels := [name for name, found in effects.items() if found == {effect}])
    ]


def suggestion(effect: Effect, labels: list[str]) -> Problem:
    message = (
        f"By their names, these POSTs {_DOING[effect]}: {listing(labels, 200)}. They count as writes."
        f" Check them, and set their `effect` to `{effect}` in the spec's `overrides`."
    )
    details = {"effect": effect, "overrides": {name: {"effect": effect} for name in labels}}
    return Problem("info", "#", message, "effect_suggested", details)


def _plain_effect(operation: Operation) -> Effect | None:
    """Going by the first word of the operationId's last part, of the summary and of the path's last segment."""
    name = re.split("[/.]|_(?=[A-Z])", operation.operation_id)[-1]
    # Go's comments, and so gRPC's summaries, start with the method's name: "Range gets the keys".
    summary = re.sub(r"\A[A-Z]\w* (?=(get|list|retrieve|delete|remove)s )", "", operation.summary.partition(". ")[0])
    summary = summary if name.startswith(operation.summary.partition(" ")[0]) else operation.summary
    segment = re.split("[/:.#=]", PLACEHOLDER.sub("", operation.template.partition("?")[0]).rstrip("/"))[-1]
    in_name, in_summary, in_segment = (_words(text) for text in (name, summary, segment))
    verbs = {*in_name[:1], *(word.removesuffix("s") for word in in_summary[:1])}
    # `POST /list` may make a list, so the path counts only if nothing else is said, or the name agrees.
    verbs.update(word for word in in_segment[:1] if not in_summary and (not in_name or word in in_name))
    if in_segment[:1] != ["query"]:
        verbs.discard("query")
    found = {_VERBS[verb] for verb in verbs if verb in _VERBS}
    words = {word.removesuffix("s") for word in (*_words(operation.operation_id), *in_summary[:12], *in_segment)}
    if len(found) != 1 or words & _DOUBTS:
        return None
    (effect,) = found
    is_creation = any(response.status == "201" for response in operation.responses)
    is_doubtful = is_creation or words & _UNSAFE_READS or "destructive" in map(_VERBS.get, words)
    return None if effect == "read" and is_doubtful else effect


def _words(text: str) -> list[str]:
    return [word for word in re.findall("[a-z]+", part_humps(text[:200]).lower()) if word not in _PREFIXES]
