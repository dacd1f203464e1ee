"""The one path by which a document becomes a collection: fetch, read, check, store, report."""

import asyncio
from datetime import timedelta

from msgspec import Struct
from msgspec.structs import replace

from app.admin.reports import Report, report_of
from app.core.errors import BridgeError, invalid, limit_error
from app.core.wire import now
from app.runtime.service import Service
from app.storage import revisions, specs, uploads
from app.storage.audit import Record
from app.storage.specs import Collection, Origin
from app.storage.uploads import Upload
from app.upstream.client import Download, DownloadError
from app.upstream.net.addresses import origins_of
from ingest.common.sources import PackedSource
from ingest.diff.differences import Difference
from ingest.load.pages import find_leads, is_viewer
from ingest.model import Problem
from ingest.rows import CollectionRows, MissingFiles, Source

PARALLEL_DOWNLOADS = 8
DOWNLOADS_FOR_A_PAGE = 8
NAMED_IN_A_REFUSAL = 10


class Conditions(Struct, frozen=True):
    strict: bool = False
    preview: bool = False
    refuse_breaking: bool = False


async def publish(service: Service, upload: Upload, source: Source, conditions: Conditions) -> Report:
    rows, packed = await _read(service, upload, source, conditions.strict)
    if conditions.strict:
        _refuse_flaws(rows.problems)
    differences = None
    if conditions.preview or conditions.refuse_breaking:
        current = service.catalog.collections.get(upload.collection_id)
        upload = replace(upload, replaces_revision=current.revision if current else 0)
        old = await service.database.read(revisions.source, current.id, current.revision) if current else None
        differences = (await service.ingest_jobs.difference(old, packed)).differences
        if conditions.refuse_breaking:
            _refuse_breaking(differences)
    if conditions.preview:
        plan = await service.database.read(uploads.plan, upload, rows, packed)
    else:
        plan = await service.feed.write(uploads.store, upload, rows, packed, service.settings.keep_revisions)
    report = await report_of(service, upload, rows, plan)
    return replace(report, preview=conditions.preview, differences=differences)


async def download(service: Service, upload: Upload, origin: Origin) -> Source:
    fetched = await _fetch(service, upload, origin.url)
    if is_viewer(fetched.content):
        fetched = await _document_behind(service, upload, fetched)
    return Source(fetched.content, origin.entry, fetched.url, origin.remote_refs)


async def _document_behind(service: Service, upload: Upload, page: Download) -> Download:
    """The document that a page such as Swagger UI shows. Without one, the page itself, which ingest refuses."""
    leads, url = await asyncio.to_thread(find_leads, page.content, page.url), page.url
    pending, tried, failures = leads.urls, {page.url}, []
    while leads.document is None and len(tried) <= DOWNLOADS_FOR_A_PAGE:
        if (lead := next((each for each in pending if each not in tried), None)) is None:
            break
        tried.add(lead)
        try:
            fetched = await _fetch(service, upload, lead)
        except DownloadError as error:
            # A passing failure must not let a worse lead win.
            if not error.lasting:
                raise
            failures.append(error)
            continue
        leads = await asyncio.to_thread(find_leads, fetched.content, page.url)
        pending, url = leads.urls + pending, fetched.url if leads.document is fetched.content else page.url
    if leads.document is None and failures:
        raise failures[0]
    return page if leads.document is None else Download(leads.document, url)


async def roll_back(service: Service, collection: Collection, number: int, author: str) -> Report:
    """Stores an earlier revision's bytes as a new revision, so that history only ever grows."""
    packed = await service.database.read(revisions.source, collection.id, number)
    upload = _again(collection, author, f"rollback to {number}")
    return await publish(service, upload, await asyncio.to_thread(packed.unpack), Conditions())


async def refresh(service: Service, collection: Collection, author: str, conditions: Conditions) -> Report:
    if collection.origin is None:
        raise invalid("This collection was not added by `url`, so there is nothing to download. Upload it again.")
    upload = _again(collection, author, "refresh")
    try:
        return await publish(service, upload, await download(service, upload, collection.origin), conditions)
    except BridgeError as error:
        if not conditions.preview:
            await service.database.write(specs.note_refresh_error, collection.id, str(error).replace("\0", ""), now())
        raise


async def refresh_those_due(service: Service) -> None:
    await service.feed.keep_up()
    scheduled = [c for c in service.catalog.collections.values() if c.origin and c.settings.refresh]
    states = await service.database.read(specs.refresh_states) if scheduled else {}
    for collection in scheduled:
        due = now() - timedelta(seconds=collection.settings.refresh or 0)
        is_due = collection.id in states and states[collection.id].checked_at <= due
        if is_due and await service.database.write(specs.claim_refresh, collection.id, due, now()):
            await _refresh_unattended(service, collection)


async def _refresh_unattended(service: Service, collection: Collection) -> None:
    started, outcome = now(), "ok"
    try:
        report = await refresh(service, collection, "schedule", Conditions())
        if report.revision == collection.revision:
            return
    except BridgeError as error:
        outcome = error.body.code
    action = f"POST /admin/specs/{collection.domain}/{collection.slug}/refresh"
    milliseconds = (now() - started) / timedelta(milliseconds=1)
    service.audit.add(Record(started, "", "", "schedule", "admin", action, outcome, milliseconds))


def _again(collection: Collection, author: str, reason: str) -> Upload:
    return Upload(
        domain=collection.domain,
        name=collection.name,
        author=author,
        reason=reason,
        origin=collection.origin,
        replaces_revision=collection.revision,
    )


async def _read(service: Service, upload: Upload, source: Source, strict: bool) -> tuple[CollectionRows, PackedSource]:
    """Ingest has no network, so it names the files that it lacks, and is run again with them."""
    while True:
        try:
            return await service.ingest_jobs.read(source, upload.domain, upload.name, strict)
        except MissingFiles as missing:
            source = replace(source, remote=await _with_files(service, upload, source.remote, missing.urls))


async def _with_files(
    service: Service, upload: Upload, known: dict[str, bytes | None], urls: list[str]
) -> dict[str, bytes | None]:
    async def content_at(url: str) -> bytes | None:
        try:
            return (await _fetch(service, upload, url)).content
        except DownloadError as error:
            # A passing failure must not be stored as a dangling reference.
            if not error.lasting:
                raise
            return None

    settings, files = service.settings, dict(known)
    if len(files) + len(urls) > settings.max_unpacked_files:
        raise limit_error("The number of referenced files", "max_unpacked_files", settings.max_unpacked_files)
    for start in range(0, len(urls), PARALLEL_DOWNLOADS):
        batch = urls[start : start + PARALLEL_DOWNLOADS]
        files.update(zip(batch, await asyncio.gather(*map(content_at, batch)), strict=True))
        if sum(len(content) for content in files.values() if content) > settings.max_unpacked_bytes:
            raise limit_error("The size of referenced files", "max_unpacked_bytes", settings.max_unpacked_bytes)
    return files


async def _fetch(service: Service, upload: Upload, url: str) -> Download:
    origin = upload.origin
    configured = service.catalog.collections.get(upload.collection_id) or service.catalog.specs.get(upload.domain)
    return await service.upstreams.download(
        url,
        trusted_origin=next(iter(origins_of(origin.url)), None) if origin else None,
        binding=origin.credential if origin else None,
        limit=service.settings.max_upload_bytes,
        network=configured.settings.network if configured else None,
    )


def _refuse_flaws(problems: list[Problem]) -> None:
    if flaws := [f"{problem.pointer}: {problem.message}" for problem in problems if problem.severity != "info"]:
        raise invalid(f"Nothing was stored, because `strict` is set and the document has problems.{_listed(flaws)}")


def _refuse_breaking(differences: list[Difference]) -> None:
    if breaking := [f"{found.endpoint}: {found.message}" for found in differences if found.breaking]:
        reason = "Nothing was stored, because `refuseBreaking` is set and this would break callers."
        raise BridgeError("conflict", reason + _listed(breaking))


def _listed(lines: list[str]) -> str:
    rest = len(lines) - NAMED_IN_A_REFUSAL
    return "".join(f"\n- {line}" for line in lines[:NAMED_IN_A_REFUSAL]) + (f"\n- and {rest} more" if rest > 0 else "")
