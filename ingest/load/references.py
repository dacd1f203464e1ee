"""Finds what a `$ref` points to."""

from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urljoin

from msgspec import Struct

from ingest.common.values import Path, mapping, objects, steps, text

_MAX_HOPS = 64


class Dangling(Exception):
    """The reference leads nowhere. The message says why, and `reason` is that of the problem to report."""

    def __init__(self, message: str, reason: str = "dangling_reference") -> None:
        super().__init__(message)
        self.reason = reason


class Place(Struct):
    file: str
    path: Path
    value: Any


OpenFile = Callable[[str, str], Place]
"""Given a file's name and an address written in it, returns the top of the file at that address."""


def _no_other_files(_base: str, address: str) -> Place:
    raise Dangling(f"{address} is not part of the document")


class Resolver:
    def __init__(self, root: Place, open_file: OpenFile = _no_other_files) -> None:
        self._open_file = open_file
        self._tops = {root.file: root}
        self._resolved: dict[tuple[str, str], Place] = {}
        self._names: dict[str, dict[str, Place]] = {}
        self._anchors: dict[tuple[str, str, str | None], dict[Path, Place]] = {}
        """By file, name and `$id` (None for any), then by each path that has the anchor below it."""
        self._identified = {_own_address(root.value): root}
        """The files opened so far, by their `$self`."""

    def resolve(self, reference: str, file: str, at: Path, hops: int = 0) -> Place:
        """The target of a reference written in `file` at `at`. The target may be a reference itself."""
        if known := self._resolved.get((file, reference)):
            return known
        if hops > _MAX_HOPS:
            raise Dangling("it leads back to itself")
        address, _, fragment = reference.strip().partition("#")
        if address:
            return self._inside(self._resource(address, file, at), fragment, hops)
        if fragment and not fragment.startswith("/") and (anchored := self._anchored(fragment, file, at)):
            return anchored
        try:
            found = self._resolved[file, reference] = self._inside(self._tops[file], fragment, hops)
        except Dangling:
            # A schema that was pasted in whole still refers to its own `$defs` from its own top.
            path = steps(fragment)
            owners = [place for place in self._ancestors(file, at) if path and path[0] in mapping(place.value)]
            if not owners or path[0] not in ("$defs", "definitions", "properties"):
                raise
            return self._inside(owners[-1], fragment, hops)
        if not fragment:
            del self._resolved[file, reference]
            return next(reversed(self._enclosing_resources(file, at)), found)
        return found

    def known_object(self, reference: Any, file: str) -> Place | None:
        """The target of a reference that was resolved before, if that is an object and no reference itself."""
        place = self._resolved.get((file, reference)) if type(reference) is str else None
        return place if place and type(place.value) is dict and "$ref" not in place.value else None

    def follow(self, place: Place) -> Place:
        """The end of a chain of references."""
        for _ in range(_MAX_HOPS):
            reference = mapping(place.value).get("$ref")
            if type(reference) is not str:
                return place
            place = self.resolve(reference, place.file, place.path)
        raise Dangling("it leads back to itself")

    def _resource(self, address: str, file: str, at: Path) -> Place:
        """The schema or document whose `$id` or `$self` is the address, or else the file that is."""
        identifier = _join([*self._identifiers(file, at), address])
        names = self._named(file)
        if found := names.get(identifier) or names.get(address) or self._identified.get(identifier):
            return found
        top = self._open(file, address, identifier)
        if own := _own_address(top.value):
            self._identified.setdefault(own, top)
        return self._tops.setdefault(top.file, top)

    def _open(self, file: str, address: str, identifier: str) -> Place:
        """Addresses start from a document's `$self`. If that site is closed, its neighbours are sought beside it."""
        own = _own_address(self._tops[file].value)
        if "://" not in own:
            return self._open_file(file, address)
        try:
            return self._open_file(file, identifier)
        except Dangling as error:
            if error.reason != "remote_refs_off":
                raise
            return self._open_file(file, address.removeprefix(_join([own, "."])))

    def _anchored(self, anchor: str, file: str, at: Path) -> Place | None:
        """The anchor of the `$id` around a place. Where there is none, the nearest of that name in the file."""
        self._named(file)
        own = self._anchors.get((file, anchor, _join(self._identifiers(file, at))), {})
        for found in (own, self._anchors.get((file, anchor, None), {})):
            for length in range(len(at), -1, -1):
                if at[:length] in found:
                    return found[at[:length]]
        return None

    def _inside(self, place: Place, fragment: str, hops: int) -> Place:
        if fragment and not fragment.startswith("/") and (anchored := self._anchored(fragment, place.file, place.path)):
            return anchored
        for step in steps(fragment):
            while (child := _child(place, step) or _child(place, unquote(step))) is None:
                reference = mapping(place.value).get("$ref")
                if type(reference) is not str:
                    raise Dangling(f"there is no {unquote(step)!r} at that place")
                hops += 1
                if hops > _MAX_HOPS:
                    raise Dangling("it leads back to itself")
                place = self.resolve(reference, place.file, place.path, hops)
            place = child
        return place

    def _ancestors(self, file: str, at: Path) -> list[Place]:
        places = [self._tops[file]]
        for step in at:
            if (child := _child(places[-1], step)) is None:
                break
            places.append(child)
        return places

    def _enclosing_resources(self, file: str, at: Path) -> list[Place]:
        return [place for place in self._ancestors(file, at) if type(mapping(place.value).get("$id")) is str]

    def _identifiers(self, file: str, at: Path) -> list[str]:
        """The addresses that a place is inside, outermost first. Each is relative to those before it."""
        identified = [place.value["$id"] for place in self._enclosing_resources(file, at)]
        return [_own_address(self._tops[file].value), *identified]

    def _named(self, file: str) -> dict[str, Place]:
        """A file's schemas by `$id`, and itself by `$self`. Its anchors are noted on the way."""
        if file not in self._names:
            top = self._tops[file]
            names = self._names[file] = {own: top} if (own := _own_address(top.value)) else {}
            for path, node in objects(top.value):
                if type(node.get("$id")) is str:
                    names[_join(self._identifiers(file, path))] = Place(file, path, node)
                for keyword in ("$anchor", "$dynamicAnchor"):
                    if type(anchor := node.get(keyword)) is str:
                        self._note_anchor(anchor, Place(file, path, node))
        return self._names[file]

    def _note_anchor(self, anchor: str, place: Place) -> None:
        for resource in (_join(self._identifiers(place.file, place.path)), None):
            below = self._anchors.setdefault((place.file, anchor, resource), {})
            for length in range(len(place.path) + 1):
                below.setdefault(place.path[:length], place)


def _own_address(document: Any) -> str:
    return text(mapping(document).get("$self"))


def _child(place: Place, step: str) -> Place | None:
    value = place.value
    if type(value) is dict and step in value:
        return Place(place.file, (*place.path, step), value[step])
    if type(value) is list and step.isdecimal() and len(step) < 10 and int(step) < len(value):
        return Place(place.file, (*place.path, step), value[int(step)])
    return None


def _join(addresses: list[str]) -> str:
    joined = ""
    for address in addresses:
        try:
            joined = urljoin(joined, address)
        except ValueError:
            joined = address
    return joined.removesuffix("#")
