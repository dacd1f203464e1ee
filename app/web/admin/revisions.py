"""A collection's history: its revisions, their documents and differences, rollback and refresh."""

import asyncio
import json
from typing import Annotated, Literal
from urllib.parse import quote

from litestar import Response, get, post
from litestar.di import NamedDependency as Given
from litestar.params import QueryParameter
from msgspec import Meta

from app.admin.publishing import Conditions, Publisher
from app.admin.reports import Report
from app.catalog.ingest_jobs import IngestJobs
from app.core.principal import Principal
from app.core.wire import Input, Output, convert
from app.schemas.structs import struct_schema
from app.settings import Settings
from app.storage import revisions
from app.storage.audit import Record
from app.storage.database import Database
from app.storage.revisions import Revision
from app.storage.specs import Collection
from app.web.admin.shared import documented
from app.web.admin.specs import COLLECTION, READS, WRITES
from app.web.admin.upload import EXPECT_DIGEST, EXPECT_REVISION, PREVIEW, REFUSE_BREAKING, STRICT
from app.web.framework import AnyRequest
from app.web.http import JSON, read_object
from ingest.diff.differences import Difference
from ingest.load.files import fitting_name

HIGHEST = 2**31 - 1
CURRENT = "By default the current one."


class RevisionList(Output):
    revisions: list[Revision]


class Diff(Output, rename={"start": "from", "end": "to"}):
    start: int
    end: int
    added: list[str]
    removed: list[str]
    changed: list[str]
    differences: list[Difference]


class Rollback(Input):
    revision: (
        Annotated[int, Meta(ge=1, le=HIGHEST, description="By default the one before the current one.")] | None
    ) = None
    expect_revision: Annotated[int, Meta(ge=0, description=EXPECT_REVISION)] | None = None


@get(f"{COLLECTION}/revisions", summary="List a collection's revisions, newest first", **READS, **documented())
async def list_revisions(target: Given[Collection], database: Given[Database]) -> RevisionList:
    return RevisionList(await database.read(revisions.newest_first, target.id))


@get(
    f"{COLLECTION}/document",
    summary="Download the document as uploaded, bundled or resolved",
    media_type="application/octet-stream",
    **READS,
    **documented(),
)
async def read_document(
    target: Given[Collection],
    database: Given[Database],
    ingest_jobs: Given[IngestJobs],
    form: Annotated[Literal["original", "bundled", "resolved"], QueryParameter()] = "original",
    revision: Annotated[int | None, QueryParameter(ge=1, le=HIGHEST, description=CURRENT)] = None,
) -> Response[bytes]:
    packed = await database.read(revisions.source, target.id, revision or target.revision)
    headers = {}
    if form == "original":
        source = await asyncio.to_thread(packed.unpack)
        content, name = source.content, await asyncio.to_thread(fitting_name, target.name, source.content)
        if fields := {k: v for k, v in {"entry": source.entry, "remoteRefs": source.remote_refs}.items() if v}:
            headers["x-specbridge-read-with"] = json.dumps(fields)
    else:
        content, name = await ingest_jobs.export(packed, form), f"{target.slug}.{form}.json"
    headers["content-disposition"] = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return Response(content, headers=headers)


@get(f"{COLLECTION}/diff", summary="Compare two revisions", **READS, **documented())
async def compare_revisions(
    target: Given[Collection],
    database: Given[Database],
    ingest_jobs: Given[IngestJobs],
    start: Annotated[
        int | None, QueryParameter(name="from", ge=1, le=HIGHEST, description="By default the one before `to`.")
    ] = None,
    end: Annotated[int | None, QueryParameter(name="to", ge=1, le=HIGHEST, description=CURRENT)] = None,
) -> Diff:
    end = end or target.revision
    start = start or end - 1
    old = await database.read(revisions.source, target.id, start) if start else None
    found = await ingest_jobs.difference(old, await database.read(revisions.source, target.id, end))
    return Diff(start, end, found.added, found.removed, found.changed, found.differences)


@post(
    f"{COLLECTION}/rollback",
    summary="Go back to a revision",
    **WRITES,
    **documented(body={JSON: struct_schema(Rollback)}),
)
async def roll_back(
    request: AnyRequest,
    target: Given[Collection],
    principal: Given[Principal],
    record: Given[Record],
    settings: Given[Settings],
    publisher: Given[Publisher],
) -> Report:
    wanted = convert(await read_object(request, settings), Rollback)
    number = wanted.revision or target.revision - 1
    record.subject = f"revision {number}"
    return await publisher.roll_back(target, number, principal.owner, Conditions(revision=wanted.expect_revision))


@post(f"{COLLECTION}/refresh", summary="Download a collection again from its URL", **WRITES, **documented())
async def refresh(
    target: Given[Collection],
    principal: Given[Principal],
    publisher: Given[Publisher],
    strict: Annotated[bool, QueryParameter(description=STRICT)] = False,
    preview: Annotated[bool, QueryParameter(description=PREVIEW)] = False,
    refuse_breaking: Annotated[bool, QueryParameter(name="refuseBreaking", description=REFUSE_BREAKING)] = False,
    revision: Annotated[int | None, QueryParameter(name="expectRevision", ge=0, description=EXPECT_REVISION)] = None,
    digest: Annotated[str | None, QueryParameter(name="expectDigest", description=EXPECT_DIGEST)] = None,
) -> Report:
    return await publisher.refresh(
        target, principal.owner, Conditions(strict, preview, refuse_breaking, revision, digest)
    )


ROUTES = [list_revisions, read_document, compare_revisions, roll_back, refresh]
