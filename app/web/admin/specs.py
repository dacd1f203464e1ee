"""Listing, reading, configuring and deleting specs and collections."""

from litestar import delete, get, patch
from litestar.params import FromPath

from app.admin.configuring import configure
from app.admin.overview import CollectionInfo, SpecInfo, SpecInfos, collection_infos, spec_info, spec_infos
from app.core.access import APIS
from app.core.errors import not_found
from app.core.spec_settings import SpecSettings
from app.core.wire import Done
from app.runtime.context import Visit
from app.schemas.structs import struct_schema
from app.storage import specs
from app.storage.specs import Collection, Spec
from app.web.admin.shared import administers, audited, collection_for, documented, may_bind_secrets, spec_for
from app.web.http import JSON, AnyRequest, read_object, visit_of
from ingest.model import Problem

SPEC = "/specs/{domain:str}"
COLLECTION = SPEC + "/{collection:str}"
PATCH = {JSON: struct_schema(SpecSettings) | {"description": "A JSON merge patch: null removes a setting."}}


@get("/specs", summary="List the specs that the key administers", **documented())
async def list_specs(request: AnyRequest) -> SpecInfos:
    visit = visit_of(request.scope)
    listed = [spec for spec in visit.service.catalog.specs.values() if administers(visit.key, spec.domain, "read")]
    if not listed and not visit.key.administers_apis:
        raise not_found()
    return await spec_infos(visit.service, listed)


@get(SPEC, summary="Read a spec", **documented())
async def read_spec(request: AnyRequest, domain: FromPath[str]) -> SpecInfo:
    visit = visit_of(request.scope)
    return await spec_info(visit.service, spec_for(visit, domain, "read"))


@get(COLLECTION, summary="Read a collection", **documented())
async def read_collection(request: AnyRequest, domain: FromPath[str], collection: FromPath[str]) -> CollectionInfo:
    visit = visit_of(request.scope)
    return (await collection_infos(visit.service, [collection_for(visit, domain, collection, "read")]))[0]


@patch(SPEC, summary="Change a spec's settings", **documented(body=PATCH))
async def configure_spec(request: AnyRequest, domain: FromPath[str]) -> SpecInfo:
    with audited(request) as visit:
        warnings = await _configure(request, visit, spec_for(visit, domain, "write"), None)
        info = await spec_info(visit.service, spec_for(visit, domain, "write"))
        info.problems = warnings
        return info


@patch(COLLECTION, summary="Change a collection's settings", **documented(body=PATCH))
async def configure_collection(request: AnyRequest, domain: FromPath[str], collection: FromPath[str]) -> CollectionInfo:
    with audited(request) as visit:
        target = collection_for(visit, domain, collection, "write")
        warnings = await _configure(request, visit, spec_for(visit, domain, "write"), target)
        [info] = await collection_infos(visit.service, [collection_for(visit, domain, collection, "write")])
        info.problems = [*warnings, *(info.problems or ())]
        return info


@delete(SPEC, summary="Delete a spec with its collections", **documented())
async def delete_spec(request: AnyRequest, domain: FromPath[str]) -> Done:
    with audited(request) as visit:
        spec = spec_for(visit, domain, "destructive")
        await visit.service.follower.write(specs.remove, spec.id, None, f"{APIS}/{spec.domain}")
        return Done(True)


@delete(COLLECTION, summary="Delete a collection with its revisions", **documented())
async def delete_collection(request: AnyRequest, domain: FromPath[str], collection: FromPath[str]) -> Done:
    with audited(request) as visit:
        target = collection_for(visit, domain, collection, "destructive")
        await visit.service.follower.write(specs.remove, target.spec_id, target.id, target.path)
        return Done(True)


async def _configure(request: AnyRequest, visit: Visit, spec: Spec, collection: Collection | None) -> list[Problem]:
    changes = await read_object(request)
    warnings = await configure(visit.service, spec, collection, changes, may_bind=may_bind_secrets(visit.key))
    visit.note_subject(", ".join(changes))
    return warnings


ROUTES = [list_specs, read_spec, read_collection, configure_spec, configure_collection, delete_spec, delete_collection]
