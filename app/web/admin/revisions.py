"""A collection's history: its revisions, their documents and differences, rollback and refresh."""

import asyncio
from typing import Annotated, Literal
from urllib.parse import quote

from litestar import Response, get, post
from litestar.params import FromPath
from msgspec import Meta

from app.admin import publishing
from app.admin.reports import Report
from app.core.wire import Input, Output, convert
from app.schemas.structs import struct_schema
from app.storage import revisions
from app.storage.revisions import Revision
from app.web.admin.shared import audited, collection_for, documented, query_of
from app.web.admin.specs import COLLECTION
from app.web.admin.upload import Checks
from app.web.http import JSON, AnyRequest, context_of, read_object
from ingest.diff.differences import Difference

Number = Annotated[int, Meta(ge=1, le=2**31 - 1)]


class RevisionList(Output):
    revisions: list[Revision]


class DocumentQuery(Input):
    form: Literal["original", "bundled", "resolved"] = "original"
    revision: Annotated[Number, Meta(description="By default the current one.")] | None = None


class DiffQuery(Input, rename={"start": "from", "end": "to"}):
    start: Annotated[Number, Meta(description="By default the one before `to`.")] | None = None
    end: Annotated[Number, Meta(description="By default the current one.")] | None = None


class Diff(Output, rename={"start": "from", "end": "to"}):
    start: int
    end: int
    added: list[str]
    removed: list[str]
    changed: list[str]
    differences: list[Difference]


class Rollback(Input):
    revision: Annotated[Number, Meta(description="By default the one before the current one.")] | None = None


@get(f"{COLLECTION}/revisions", summary="List a collection's revisions, newest first", **documented())
async def list_revisions(request: AnyRequest, domain: FromPath[str], collection: FromPath[str]) -> RevisionList:
    context = context_of(request.scope)
    target = collection_for(context, domain, collection, "read")
    return RevisionList(await context.service.database.read(revisions.newest_first, target.id))


@get(
    f"{COLLECTION}/document",
    summary="Download the document as uploaded, bundled or resolved",
    media_type="application/octet-stream",
    **documented(DocumentQuery),
)
async def read_document(request: AnyRequest, domain: FromPath[str], collection: FromPath[str]) -> Response[bytes]:
    context = context_of(request.scope)
    target, query = collection_for(context, domain, collection, "read"), query_of(request, DocumentQuery)
    packed = await context.service.database.read(revisions.source, target.id, query.revision or target.revision)
    if query.form == "original":
        content, name = (await asyncio.to_thread(packed.unpack)).content, target.name
    else:
        content, name = await context.service.ingest_jobs.export(packed, query.form), f"{target.slug}.{query.form}.json"
    return Response(content, headers={"content-disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"})


@get(f"{COLLECTION}/diff", summary="Compare two revisions", **documented(DiffQuery))
async def compare_revisions(request: AnyRequest, domain: FromPath[str], collection: FromPath[str]) -> Diff:
    context = context_of(request.scope)
    target, query = collection_for(context, domain, collection, "read"), query_of(request, DiffQuery)
    end = query.end or target.revision
    start = query.start or end - 1
    database = context.service.database
    old = await database.read(revisions.source, target.id, start) if start else None
    found = await context.service.ingest_jobs.difference(old, await database.read(revisions.source, target.id, end))
    return Diff(start, end, found.added, found.removed, found.changed, found.differences)


@post(f"{COLLECTION}/rollback", summary="Go back to a revision", **documented(body={JSON: struct_schema(Rollback)}))
async def roll_back(request: AnyRequest, domain: FromPath[str], collection: FromPath[str]) -> Report:
    with audited(request) as context:
        target = collection_for(context, domain, collection, "write")
        number = convert(await read_object(request), Rollback).revision or target.revision - 1
        context.note_subject(f"revision {number}")
        return await publishing.roll_back(context.service, target, number, context.key.record.owner)


@post(f"{COLLECTION}/refresh", summary="Download a collection again from its URL", **documented(Checks))
async def refresh(request: AnyRequest, domain: FromPath[str], collection: FromPath[str]) -> Report:
    with audited(request) as context:
        target, checks = collection_for(context, domain, collection, "write"), query_of(request, Checks)
        return await publishing.refresh(context.service, target, context.key.record.owner, checks.conditions)


ROUTES = [list_revisions, read_document, compare_revisions, roll_back, refresh]
