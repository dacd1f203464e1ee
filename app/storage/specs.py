"""Specs and their collections: listing them, their settings, and deleting them."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cache, partial

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, Text, bindparam, cast, delete, or_, select, update

from app.core.errors import not_found
from app.core.expectations import not_as_expected
from app.core.spec_settings import SpecSettings, combine
from app.core.upstream_settings import Binding
from app.storage import changes, managed
from app.storage.tables import collections, feedback, specs

_COLUMNS = ("id", "spec_id", "name", "slug", "title", "revision", "count_tags", "count_methods", "updated_at")
# JSON comes as text, so that settings which thousands of collections have in common are decoded once.
_WITH_SPECS = select(
    *collections.c[_COLUMNS],
    cast(collections.c.origin, Text),
    cast(collections.c.settings, Text),
    specs.c.domain,
    cast(specs.c.settings, Text).label("spec_settings"),
).join_from(collections, specs)
_SOME_WITH_SPECS = _WITH_SPECS.where(collections.c.id.in_(bindparam("only")))


class Origin(Struct, rename="camel", omit_defaults=True):
    """How to download a collection again."""

    url: str
    entry: str | None = None
    remote_refs: bool = False
    credential: Binding | None = None


class Collection(Struct, frozen=True, gc=False):
    """Equal to an earlier reading of itself only if nothing changed, which is how caches tell."""

    id: str
    spec_id: str
    domain: str
    name: str
    slug: str
    title: str
    revision: int
    count_tags: int
    count_methods: int
    updated_at: datetime
    origin: Origin | None
    own_settings: SpecSettings
    settings: SpecSettings
    """The settings in force: the spec's, with the collection's own put over them."""

    @property
    def path(self) -> str:
        return f"apis/{self.domain}/{self.slug}"

    @property
    def llm_title(self) -> str:
        return self.settings.llm_title or self.title

    @property
    def source_url(self) -> str | None:
        return self.origin.url if self.origin else None


class Spec(Struct):
    id: str
    domain: str
    settings: SpecSettings
    collections: dict[str, Collection]
    """By slug, in name order."""

    def holding(self, collections: Iterable[Collection]) -> "Spec":
        in_order = sorted(collections, key=lambda collection: (collection.name.casefold(), collection.name))
        return Spec(self.id, self.domain, self.settings, {collection.slug: collection for collection in in_order})


class RefreshState(Struct):
    checked_at: datetime
    error: str | None


def load(connection: Connection, only: Sequence[str] | None = None) -> dict[str, Spec]:
    """Specs by id. Given the ids of collections, only their specs, holding only them."""
    query = _WITH_SPECS if only is None else _SOME_WITH_SPECS
    decoded = cache(partial(msgspec.json.decode, type=SpecSettings))
    combined = cache(lambda of_spec, own: combine(decoded(of_spec), decoded(own)))
    found: dict[str, Spec] = {}
    for row in connection.execute(query, {"only": only}).all():
        id, spec_id, name, slug, title, revision, tags, methods, updated_at, origin, own, domain, of_spec = row
        if (spec := found.get(spec_id)) is None:
            spec = found[spec_id] = Spec(spec_id, domain, decoded(of_spec), {})
        spec.collections[slug] = Collection(
            id=id,
            spec_id=spec.id,
            domain=spec.domain,
            name=name,
            slug=slug,
            title=title,
            revision=revision,
            count_tags=tags,
            count_methods=methods,
            updated_at=updated_at,
            origin=origin and msgspec.json.decode(origin, type=Origin),
            own_settings=decoded(own),
            settings=combined(of_spec, own),
        )
    return {spec.id: spec.holding(spec.collections.values()) for spec in found.values()}


def load_collection(connection: Connection, collection_id: str) -> Collection | None:
    return next((c for spec in load(connection, [collection_id]).values() for c in spec.collections.values()), None)


def change_settings(
    connection: Connection, spec_id: str, collection_id: str | None, change: Callable[[SpecSettings], SpecSettings]
) -> SpecSettings:
    """Changes those of a collection, or of the spec itself if none is given, and gives them as they now are."""
    changes.begin(connection)
    table = collections if collection_id else specs
    this = table.c.id == (collection_id or spec_id)
    stored = connection.scalar(select(table.c.settings).where(this))
    if stored is None:
        raise not_found()
    settings = change(msgspec.convert(stored, SpecSettings))
    connection.execute(update(table).where(this).values(settings=settings))
    affected = [collection_id] if collection_id else collection_ids(connection, spec_id)
    changes.mark(connection, "collection", *affected)
    return settings


def remove(
    connection: Connection,
    spec_id: str,
    collection_id: str | None,
    tree_path: str,
    expected: str | None = None,
    *,
    keeps_spec: bool = False,
) -> None:
    """Deletes a collection, or the whole spec if none is given. A spec goes with its last collection.

    `expected` has the slugs of all the spec's collections, with commas between them. `keeps_spec` is for a caller
    that gives the spec another collection in the same transaction.
    """
    changes.begin(connection)
    slugs = sorted(connection.scalars(select(collections.c.slug).where(collections.c.spec_id == spec_id)))
    if expected is not None and sorted(expected.split(",")) != slugs:
        raise not_as_expected("The spec's collections are not those expected", collections=slugs)
    present = collection_ids(connection, spec_id)
    doomed = [collection_id] if collection_id else present
    domain = tree_path.split("/")[1]
    going = connection.scalars(select(collections.c.slug).where(collections.c.id.in_(doomed)))
    managed.forget(connection, "collection", *(f"{domain}/{slug}" for slug in going))
    connection.execute(delete(collections).where(collections.c.id.in_(doomed)))
    if set(present) <= set(doomed) and not keeps_spec:
        connection.execute(delete(specs).where(specs.c.id == spec_id))
        managed.forget(connection, "spec", domain)
        tree_path = "/".join(tree_path.split("/")[:2])
    below = feedback.c.path.startswith(f"{tree_path}/", autoescape=True)
    connection.execute(delete(feedback).where(or_(feedback.c.path == tree_path, below)))
    changes.mark(connection, "feedback")
    changes.mark(connection, "collection", *doomed)


def claim_refresh(connection: Connection, collection_id: str, due: datetime, now: datetime) -> bool:
    """True for just one of the processes that find the collection unchecked since `due`."""
    waiting = update(collections).where(collections.c.id == collection_id, collections.c.checked_at <= due)
    return connection.execute(waiting.values(checked_at=now)).rowcount == 1


def note_refresh_error(connection: Connection, collection_id: str, error: str, now: datetime) -> None:
    this = collections.c.id == collection_id
    connection.execute(update(collections).where(this).values(checked_at=now, refresh_error=error))


def refresh_states(connection: Connection) -> dict[str, RefreshState]:
    """For each collection that came from a URL."""
    query = select(collections.c.id, collections.c.checked_at, collections.c.refresh_error)
    rows = connection.execute(query.where(collections.c.origin.is_not(None)))
    return {row.id: RefreshState(row.checked_at, row.refresh_error) for row in rows}


def collection_ids(connection: Connection, spec_id: str) -> list[str]:
    return list(connection.scalars(select(collections.c.id).where(collections.c.spec_id == spec_id)))
