"""Specs and collections as an admin reads them."""

from datetime import datetime

from app.admin.reports import call_problems
from app.catalog.overrides import without_heeded
from app.core.spec_settings import SpecSettings
from app.core.wire import Output
from app.runtime.service import Service
from app.storage import contents, specs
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


class SpecInfo(Output):
    id: str
    domain: str
    settings: SpecSettings
    collections: list[CollectionInfo]
    problems: list[Problem] = []


class SpecInfos(Output):
    specs: list[SpecInfo]


async def spec_infos(service: Service, listed: list[Spec]) -> SpecInfos:
    states = await service.database.read(specs.refresh_states)
    return SpecInfos(
        [
            SpecInfo(spec.id, spec.domain, spec.settings, [_brief(c, states) for c in spec.collections.values()])
            for spec in listed
        ]
    )


async def spec_info(service: Service, spec: Spec) -> SpecInfo:
    return SpecInfo(spec.id, spec.domain, spec.settings, await collection_infos(service, [*spec.collections.values()]))


async def collection_infos(service: Service, collections: list[Collection]) -> list[CollectionInfo]:
    """With their documents' facts, and the problems that they have under today's settings."""
    states = await service.database.read(specs.refresh_states)
    infos = []
    for collection in collections:
        facts = await service.database.read(contents.facts, collection.id)
        outline, info = facts.outline, _brief(collection, states)
        info.document = Description(
            outline.dialect, outline.version, outline.description, outline.servers, outline.security_schemes
        )
        flaws = without_heeded(facts.problems, collection.settings)
        info.problems = [*call_problems(service, collection, outline, facts.usage), *flaws]
        infos.append(info)
    return infos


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
