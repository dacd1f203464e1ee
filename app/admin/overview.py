"""Specs and collections as an admin reads them."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct
from sqlalchemy import Connection

from app.admin.destinations import Destination, destinations, token_servers
from app.admin.reports import Reporter
from app.catalog.overrides import without_heeded
from app.core.spec_settings import SpecSettings
from app.core.wire import Output
from app.storage import contents, specs
from app.storage.contents import Facts
from app.storage.database import Database
from app.storage.specs import Collection, RefreshState, Spec
from ingest.model import Problem, SecurityScheme


class Description(Output):
    dialect: str
    version: str
    description: str
    servers: list[str]
    security_schemes: dict[str, SecurityScheme]


class CollectionInfo(Output):
    id: str
    name: str
    slug: str
    path: str
    title: str
    revision: int
    count_tags: int
    count_methods: int
    updated_at: datetime
    settings: SpecSettings
    url: str | None = None
    checked_at: datetime | None = None
    refresh_error: str | None = None
    document: Description | None = None
    problems: list[Problem] | None = None
    destinations: list[Destination] | None = None
    token_servers: dict[str, list[str]] | None = None


class SpecInfo(Output):
    id: str
    domain: str
    settings: SpecSettings
    collections: list[CollectionInfo]
    problems: list[Problem] = []


class SpecInfos(Output):
    specs: list[SpecInfo]


class Stored(Struct):
    """What describing collections needs from the database."""

    states: dict[str, RefreshState]
    facts: dict[str, Facts]

    @classmethod
    def read(cls, connection: Connection, collections: Iterable[Collection]) -> "Stored":
        return cls(specs.refresh_states(connection), {c.id: contents.facts(connection, c.id) for c in collections})


class Overview:
    def __init__(self, database: Database, reporter: Reporter) -> None:
        self._database = database
        self._reporter = reporter

    async def specs(self, listed: list[Spec]) -> SpecInfos:
        states = await self._database.read(specs.refresh_states)
        return SpecInfos(
            [
                SpecInfo(spec.id, spec.domain, spec.settings, [_brief(c, states) for c in spec.collections.values()])
                for spec in listed
            ]
        )

    async def spec(self, spec: Spec) -> SpecInfo:
        return self.describe(spec, await self._database.read(Stored.read, spec.collections.values()))

    async def collection(self, collection: Collection) -> CollectionInfo:
        return self._in_full(collection, await self._database.read(Stored.read, [collection]))

    def describe(self, spec: Spec, stored: Stored) -> SpecInfo:
        return SpecInfo(
            spec.id, spec.domain, spec.settings, [self._in_full(c, stored) for c in spec.collections.values()]
        )

    def _in_full(self, collection: Collection, stored: Stored) -> CollectionInfo:
        """Describes a collection with its document's facts, and the problems that it has under today's settings."""
        facts, info = stored.facts[collection.id], _brief(collection, stored.states)
        outline = facts.outline
        info.document = Description(
            outline.dialect, outline.version, outline.description, outline.servers, outline.security_schemes
        )
        flaws = without_heeded(facts.problems, collection.settings)
        info.problems = [*self._reporter.call_problems(collection, outline, facts.usage), *flaws]
        info.destinations = destinations(facts, collection.settings, collection.source_url)
        info.token_servers = token_servers(outline, collection.settings, collection.source_url)
        return info


def _brief(collection: Collection, states: dict[str, RefreshState]) -> CollectionInfo:
    state = states.get(collection.id)
    return CollectionInfo(
        id=collection.id,
        name=collection.name,
        slug=collection.slug,
        path=collection.path,
        title=collection.title,
        revision=collection.revision,
        count_tags=collection.count_tags,
        count_methods=collection.count_methods,
        updated_at=collection.updated_at,
        settings=collection.own_settings,
        url=collection.source_url,
        checked_at=state.checked_at if state else None,
        refresh_error=state.error if state else None,
    )
