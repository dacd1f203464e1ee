"""Listing, reading, configuring and deleting specs and collections."""

from litestar import delete, get, patch
from litestar.params import FromPath

from app.admin.configuring import configure
from app.admin.overview import CollectionInfo, SpecInfo, SpecInfos, collection_infos, spec_info, spec_infos
from app.core.access import APIS
from app.core.errors import not_found
from app.core.spec_settings import SpecSettings
from app.core.wire import Done
from app.runtime.context import RequestContext
from app.schemas.structs import struct_schema
from app.storage import specs
from app.storage.specs import Collection, Spec
from app.web.admin.shared import administers, audited, collection_for, documented, may_bind_secrets, spec_for
from app.web.http import JSON, AnyRequest, context_of, read_object
from ingest.model import Problem

SPEC = "/specs/{domain:str}"
COLLECTION = SPEC + "/{collection:str}"
PATCH = {JSON: struct_schema(SpecSettings) | {"description": "A JSON merge patch: null removes a setting."}}


@get("/specs", summary="List the specs that the key administers", **documented())
async def list_specs(request: AnyRequest) -> SpecInfos:
    context = context_of(request.scope)
    listed = [spec for spec in context.service.catalog.specs.values() if administers(context.key, spec.domain, "read")]
    if not listed and not context.key.administers_apis:
        raise not_found()
    return await spec_infos(context.service, listed)


@get(SPEC, summary="Read a spec", **documented())
async def read_spec(request: AnyRequest, domain: FromPath[str]) -> SpecInfo:
    context = context_of(request.scope)
    return await spec_info(context.service, spec_for(context, domain, "read"))


@get(COLLECTION, summary="Read a collection", **documented())
async def read_collection(request: AnyRequest, domain: FromPath[str], collection: FromPath[str]) -> CollectionInfo:
    context = context_of(request.scope)
    return (await collection_infos(context.service, [collection_for(context, domain, collection, "read")]))[0]


@patch(SPEC, summary="Change a spec's settings", **documented(body=PATCH))
async def configure_spec(request: AnyRequest, domain: FromPath[str]) -> SpecInfo:
    with audited(request) as context:
        warnings = await _configure(request, context, spec_for(context, domain, "write"), None)
        info = await spec_info(context.service, spec_for(context, domain, "write"))
        info.problems = warnings
        return info


@patch(COLLECTION, summary="Change a collection's settings", **documented(body=PATCH))
async def configure_collection(request: AnyRequest, domain: FromPath[str], collection: FromPath[str]) -> CollectionInfo:
    with audited(request) as context:
        target = collection_for(context, domain, collection, "write")
        warnings = await _configure(request, context, spec_for(context, domain, "write"), target)
        [info] = await collection_infos(context.service, [collection_for(context, domain, collection, "write")])
        info.problems = [*warnings, *(info.problems or ())]
        return info


@delete(SPEC, summary="Delete a spec with its collections", **documented())
async def delete_spec(request: AnyRequest, domain: FromPath[str]) -> Done:
    with audited(request) as context:
        spec = spec_for(context, domain, "destructive")
        await context.service.feed.write(specs.remove, spec.id, None, f"{APIS}/{spec.domain}")
        return Done(True)


@delete(COLLECTION, summary="Delete a collection with its revisions", **documented())
async def delete_collection(request: AnyRequest, domain: FromPath[str], collection: FromPath[str]) -> Done:
    with audited(request) as context:
        target = collection_for(context, domain, collection, "destructive")
        await context.service.feed.write(specs.remove, target.spec_id, target.id, target.path)
        return Done(True)


async def _configure(
    request: AnyRequest, context: RequestContext, spec: Spec, collection: Collection | None
) -> list[Problem]:
    changes = await read_object(request)
    warnings = await configure(context.service, spec, collection, changes, may_bind=may_bind_secrets(context.key))
    context.note_subject(", ".join(changes))
    return warnings


ROUTES = [list_specs, read_spec, read_collection, configure_spec, configure_collection, delete_spec, delete_collection]
