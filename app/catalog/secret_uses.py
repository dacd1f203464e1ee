"""Which settings and downloads name each stored secret."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from app.core.wire import Output
from app.storage.specs import Spec

DOWNLOAD = "url"


class Use(Output):
    domain: str
    field: str
    """The setting that names it, or `url` for the download of a collection's document."""
    collection: str | None = None


def uses_by_secret(specs: Iterable[Spec]) -> dict[str, list[Use]]:
    found = defaultdict(list)
    for spec in sorted(specs, key=lambda spec: spec.domain):
        for name, use in _uses(spec):
            found[name].append(use)
    return found


def _uses(spec: Spec) -> Iterator[tuple[str, Use]]:
    for field, name in spec.settings.secret_fields().items():
        yield name, Use(spec.domain, field)
    for slug, collection in spec.collections.items():
        for field, name in collection.own_settings.secret_fields().items():
            yield name, Use(spec.domain, field, slug)
        if collection.origin and (binding := collection.origin.credential) and binding.secret:
            yield binding.secret, Use(spec.domain, DOWNLOAD, slug)
