"""`$dynamicRef` names the outermost `$dynamicAnchor` of its name among the schemas that led to it.

So one generic schema, such as a page of anything, is converted once for each set of anchors that it is reached with.
"""

from contextlib import suppress
from typing import Any

from ingest.common.values import Path, mapping, objects
from ingest.load.references import Dangling, Place, Resolver

Scope = dict[str, Place]
"""The dynamic anchors in force, by name."""


def anchors_of(node: Any, at: Path) -> Scope:
    """The dynamic anchors that a schema declares, on itself or among its `$defs`."""
    places = [Place("", (*at, "$defs", name), each) for name, each in mapping(mapping(node).get("$defs")).items()]
    named = ((mapping(place.value).get("$dynamicAnchor"), place) for place in [*places, Place("", at, node)])
    return {name: place for name, place in named if type(name) is str}


class DynamicReferences:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._direct: dict[Path, tuple[set[str], list[Place]]] = {}
        self._used: dict[Path, set[str]] = {}

    def scope_for(self, target: Place, scope: Scope) -> Scope:
        """The part of the scope that makes a difference to the target."""
        if not scope:
            return scope
        own, used = anchors_of(target.value, target.path), set(self._names_used(target))
        for name in scope.keys() & used:
            used |= self._names_used(scope[name])
        return {
            name: place
            for name, place in scope.items()
            if name in used and (name not in own or own[name].path != place.path)
        }

    def _names_used(self, start: Place) -> set[str]:
        """The anchors that `$dynamicRef` names in the schema or in any that it leads to."""
        if start.path not in self._used:
            used = self._used[start.path] = set()
            places, seen = [start], {start.path}
            for place in places:
                names, targets = self._references(place)
                used |= names
                places += [target for target in targets if target.path not in seen]
                seen.update(target.path for target in targets)
        return self._used[start.path]

    def _references(self, place: Place) -> tuple[set[str], list[Place]]:
        if place.path not in self._direct:
            names, targets = self._direct[place.path] = set(), []
            for path, node in objects(place.value):
                if type(reference := node.get("$dynamicRef")) is str:
                    names.add(reference.partition("#")[2])
                if type(reference := node.get("$ref")) is str:
                    with suppress(Dangling):
                        targets.append(self._resolver.resolve(reference, "", (*place.path, *path)))
        return self._direct[place.path]
