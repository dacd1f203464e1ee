"""Keeps a path parameter from reaching a forbidden endpoint, as `id: "export"` would reach `/users/export`."""

import posixpath
import re
from collections import defaultdict
from fnmatch import fnmatchcase
from urllib.parse import unquote

from cachetools import LRUCache
from yarl import URL

from app.catalog.catalog import Catalog
from app.catalog.view import Endpoint, rules_in
from app.core.rules import Rules, Segments
from app.storage.specs import Collection, Spec
from app.upstream.messages import Request

CACHED_LISTS = 1000
PLACEHOLDER = re.compile(r"\{[^{}]*\}")
# It stands for a placeholder's value, which no template spells out.
ANY_VALUE = "\0"

Routes = dict[tuple[str, int], set[Segments]]
"""Path templates as glob patterns, by method and number of segments."""


class Shadows:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._known: LRUCache[tuple[str, tuple[Rules, ...]], tuple[Spec, Routes]] = LRUCache(CACHED_LISTS)

    async def reaches_forbidden(self, open_to: tuple[Rules, ...], endpoint: Endpoint, base_url: str, url: str) -> bool:
        """Whether a server could take this URL for another endpoint of the spec, which the rules keep closed."""
        if "{" not in endpoint.path or not (forbidden := await self._forbidden(open_to, endpoint.collection)):
            return False
        path = url.partition("?")[0].removeprefix(base_url.partition("?")[0].rstrip("/"))
        own = _example(endpoint.path)
        methods = (endpoint.method, "GET") if endpoint.method == "HEAD" else (endpoint.method,)
        return any(
            # A template that matches this endpoint's own is the more general one, and a server prefers ours.
            _matches(pattern, reading) and not _matches(pattern, own)
            for reading in _readings(path)
            for method in methods
            for pattern in forbidden.get((method, len(reading)), ())
        )

    async def forbids(self, open_to: tuple[Rules, ...], endpoint: Endpoint, base_url: str, request: Request) -> bool:
        """Whether a URL that the upstream named is of an endpoint of the spec that the rules keep closed."""
        forbidden = await self._forbidden(open_to, endpoint.collection)
        url, base = request.url.partition("?")[0], base_url.partition("?")[0].rstrip("/")
        readings = _readings(url.removeprefix(base) if url.startswith(f"{base}/") else URL(url, encoded=True).raw_path)
        if not url.startswith(f"{base}/"):
            # Another collection may have another base path.
            readings = {reading[start:] for reading in readings for start in range(len(reading))}
        hits = [(p, r) for r in readings for p in forbidden.get((request.method, len(r)), ()) if _matches(p, r)]
        if not hits:
            return False
        view = await self._catalog.view(endpoint.collection)
        rules = [rules_in(endpoint.collection, each) for each in open_to]
        paths = [e.path for e in view.endpoints if e.method == request.method and all(map(e.passes, rules))]
        return any(
            not any(_matches(_pattern(path), reading) and _matches(pattern, _example(path)) for path in paths)
            for pattern, reading in hits
        )

    async def _forbidden(self, open_to: tuple[Rules, ...], collection: Collection) -> Routes:
        spec = self._catalog.specs_by_id.get(collection.spec_id)
        if spec is None:
            return {}
        asked = collection.id, open_to
        known = self._known.get(asked)
        if known is None or known[0] is not spec:
            known = self._known[asked] = spec, await self._list_forbidden(spec, collection, open_to)
        return known[1]

    async def _list_forbidden(self, spec: Spec, own: Collection, rules: tuple[Rules, ...]) -> Routes:
        forbidden: Routes = defaultdict(set)
        for collection in spec.collections.values():
            narrowed = [rules_in(collection, each) for each in rules]
            hides = collection.settings.virtualize and collection.settings.virtualize.hide
            if collection.settings.disabled or (not hides and all(each.pass_all for each in narrowed)):
                continue
            view = await self._catalog.view(collection)
            routes = {(e.method, _pattern(e.path)) for e in view.endpoints if not all(map(e.passes, narrowed))}
            routes |= {(row.method, _pattern(row.path)) for row in view.hidden}
            if collection.id != own.id:
                # The same route in another document, such as an older version, says nothing against this one's.
                routes -= {(e.method, _pattern(e.path)) for e in (await self._catalog.view(own)).endpoints}
            for method, pattern in routes:
                forbidden[method, len(pattern)].add(pattern)
        return dict(forbidden)


def _readings(path: str) -> set[Segments]:
    """Lists how servers read a path: with `%2F` as a slash or not, without `;…` or `.json`, and with `..` resolved."""
    readings = {
        tuple(unquote(segment) for segment in _segments(path, fold=False)),
        _segments(unquote(path), fold=False),
    }
    readings |= {tuple(segment.partition(";")[0].strip() for segment in reading) for reading in readings}
    readings |= {(*reading[:-1], reading[-1].rpartition(".")[0] or reading[-1]) for reading in readings if reading}
    readings |= {_segments(posixpath.normpath("/" + "/".join(reading)), fold=False) for reading in readings}
    return {tuple(segment.casefold() for segment in reading) for reading in readings}


def _route(template: str) -> str:
    return re.split("[?#]", template)[0]


def _example(template: str) -> Segments:
    return _segments(PLACEHOLDER.sub(ANY_VALUE, _route(template)))


def _pattern(template: str) -> Segments:
    literals = (re.sub(r"[*\[]", r"[\g<0>]", text) for text in PLACEHOLDER.split(unquote(_route(template))))
    return _segments("?*".join(literals))


def _segments(path: str, *, fold: bool = True) -> Segments:
    return tuple(segment.casefold() if fold else segment for segment in path.split("/") if segment)


def _matches(pattern: Segments, segments: Segments) -> bool:
    return len(pattern) == len(segments) and all(map(fnmatchcase, segments, pattern))
