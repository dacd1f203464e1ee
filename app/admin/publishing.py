"""The one path by which a document becomes a collection: read, check, store, report."""

import asyncio
import hashlib
from collections.abc import Container
from contextlib import suppress
from copy import copy

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from app.admin.downloads import Downloader
from app.admin.reports import Report, Reporter
from app.catalog.catalog import Catalog
from app.catalog.ingest_jobs import IngestJobs
from app.core.access import KeyRecord
from app.core.errors import BridgeError, invalid
from app.core.expectations import NOT_AS_EXPECTED, check_revision, not_as_expected
from app.core.wire import now
from app.state.change_feed import ChangeFeed
from app.storage import keys, revisions, specs, uploads
from app.storage.database import Database
from app.storage.specs import Collection, Origin
from app.storage.uploads import Plan, Upload
from ingest.common.sources import PackedSource
from ingest.diff.differences import Difference
from ingest.load.upload import is_absent
from ingest.model import Problem
from ingest.rows import CollectionRows, MissingFiles, Overlay, Source

NAMED_IN_A_REFUSAL = 10


class Conditions(Struct, frozen=True):
    strict: bool = False
    preview: bool = False
    refuse_breaking: bool = False
    revision: int | None = None
    """With `digest`, what a preview gave as its `replaces` and `digest`."""
    digest: str | None = None


class Prepared(Struct):
    """A document that has been read, with all that storing it takes."""

    upload: Upload
    rows: CollectionRows
    packed: PackedSource
    differences: list[Difference] | None = None
    digest: str | None = None


class Publisher:
    def __init__(
        self,
        database: Database,
        feed: ChangeFeed,
        catalog: Catalog,
        ingest_jobs: IngestJobs,
        downloader: Downloader,
        reporter: Reporter,
        keep_revisions: int,
    ) -> None:
        self._database = database
        self._feed = feed
        self._catalog = catalog
        self._ingest_jobs = ingest_jobs
        self._downloader = downloader
        self._reporter = reporter
        self._keep_revisions = keep_revisions

    def with_downloader(self, downloader: Downloader) -> "Publisher":
        other = copy(self)
        other._downloader = downloader
        return other

    async def publish(
        self, upload: Upload, source: Source, conditions: Conditions, may_lack: Container[str] | None = None
    ) -> Report:
        """Stores a document. `may_lack` names the referenced files that may be missing; by default, any."""
        prepared = await self.prepare(upload, source, conditions, may_lack)
        # Read first, since nothing may fail once the upload has taken effect.
        every_key = await self._database.read(keys.every)
        if conditions.preview:
            plan = await self._database.read(uploads.plan, prepared.upload, prepared.rows, prepared.packed)
        else:
            plan = await self._feed.write(self.store, prepared)
        report = self._reporter.report(prepared.upload, prepared.rows, plan, every_key)
        if conditions.preview:
            report = replace(report, preview=True, replaces=prepared.upload.replaces_revision, digest=prepared.digest)
        return replace(report, differences=prepared.differences)

    async def prepare(
        self, upload: Upload, source: Source, conditions: Conditions, may_lack: Container[str] | None = None
    ) -> Prepared:
        """Reads and checks a document, under the overlays that its collection is to have. It stores nothing."""
        current = self._catalog.collections.get(upload.collection_id)
        kept = current.own_settings.overlays if current else []
        source = replace(source, overlays=kept if upload.overlays is None else upload.overlays)
        upload = replace(upload, expected_revision=conditions.revision)
        source, rows, packed = await self._read(upload, source, conditions.strict, may_lack)
        digest = await digest_of(source) if conditions.preview or conditions.digest else None
        if conditions.digest not in (None, digest):
            raise not_as_expected("The document is not the one that was previewed", digest=digest)
        if conditions.strict:
            _refuse_flaws(rows.problems)
        differences = None
        if conditions.preview or conditions.refuse_breaking:
            current = self._catalog.collections.get(upload.collection_id)
            upload = replace(upload, replaces_revision=current.revision if current else 0)
            old = await self._database.read(revisions.source, current.id, current.revision) if current else None
            differences = (await self._ingest_jobs.difference(old, packed)).differences
            if conditions.refuse_breaking:
                _refuse_breaking(differences)
        return Prepared(upload, rows, packed, differences, digest)

    async def prepare_overlays(self, collection: Collection, overlays: list[Overlay]) -> Prepared:
        """Reads the current revision again, under other overlays."""
        upload = replace(_again(collection, "", "overlays"), overlays=overlays, is_from_storage=True)
        return await self.prepare(upload, await self.source(collection, collection.revision), Conditions())

    def store(self, connection: Connection, prepared: Prepared) -> Plan:
        return uploads.store(connection, prepared.upload, prepared.rows, prepared.packed, self._keep_revisions)

    def idle_denies(self, prepared: Prepared, plan: Plan, every_key: list[KeyRecord]) -> list[Problem]:
        problems = self._reporter.report(prepared.upload, prepared.rows, plan, every_key).problems
        return [problem for problem in problems if problem.reason == "idle_deny"]

    async def publish_url(self, upload: Upload, origin: Origin, conditions: Conditions) -> Report:
        return await self.publish(upload, await self._downloader.document(upload, origin), conditions)

    async def roll_back(self, collection: Collection, number: int, author: str, conditions: Conditions) -> Report:
        """Stores an earlier revision's bytes as a new revision, so that history only ever grows."""
        check_revision(conditions.revision, collection.revision)
        source = await self.source(collection, number)
        # A revision from before origins were kept has only the address that it was downloaded from.
        known = Origin(source.url, source.entry, source.remote_refs) if source.url else None
        origin = await self._database.read(revisions.origin, collection.id, number) or collection.origin or known
        upload = replace(_again(collection, author, f"rollback to {number}"), origin=origin, is_from_storage=True)
        return await self.publish(upload, source, conditions)

    async def refresh(self, collection: Collection, author: str, conditions: Conditions) -> Report:
        """Downloads a collection again. A referenced file that has gone fails it, since its tools would go too."""
        if collection.origin is None:
            raise invalid("This collection was not added by `url`, so there is nothing to download. Upload it again.")
        check_revision(conditions.revision, collection.revision)
        upload = _again(collection, author, "refresh")
        try:
            source = await self._downloader.document(upload, collection.origin)
            files = (await self.source(collection, collection.revision)).remote
            lacking = {url for url, content in files.items() if is_absent(url, content)}
            return await self.publish(upload, source, conditions, lacking)
        except BridgeError as error:
            if not conditions.preview and error.body.reason != NOT_AS_EXPECTED:
                with suppress(BridgeError):
                    said = str(error).replace("\0", "")
                    await self._database.write(specs.note_refresh_error, collection.id, said, now())
            raise

    async def source(self, collection: Collection, number: int) -> Source:
        packed = await self._database.read(revisions.source, collection.id, number)
        return await asyncio.to_thread(packed.unpack)

    async def _read(
        self, upload: Upload, source: Source, strict: bool, may_lack: Container[str] | None
    ) -> tuple[Source, CollectionRows, PackedSource]:
        """Runs ingest. It has no network, so it names the files that it lacks, and is run again with them."""
        while True:
            try:
                return source, *await self._ingest_jobs.read(source, upload.domain, upload.name, strict)
            except MissingFiles as missing:
                files = await self._downloader.with_files(upload, source.remote, missing.urls, may_lack)
                source = replace(source, remote=files)


async def digest_of(source: Source) -> str:
    return await asyncio.to_thread(_digest, source)


def _digest(source: Source) -> str:
    """Hashes a document and the files that it refers to. Addresses are left out, since a signed one always differs."""
    digest = hashlib.sha256(source.content)
    for url in sorted(source.remote):
        digest.update(hashlib.sha256(source.remote[url] or b"").digest())
    return digest.hexdigest()


def _again(collection: Collection, author: str, reason: str) -> Upload:
    return Upload(
        domain=collection.domain,
        name=collection.name,
        author=author,
        reason=reason,
        origin=collection.origin,
        replaces_revision=collection.revision,
    )


def _refuse_flaws(problems: list[Problem]) -> None:
    if flaws := [f"{problem.pointer}: {problem.message}" for problem in problems if problem.severity != "info"]:
        raise invalid(f"Nothing was stored, because `strict` is set and the document has problems.{listed(flaws)}")


def _refuse_breaking(differences: list[Difference]) -> None:
    if breaking := [f"{found.endpoint}: {found.message}" for found in differences if found.breaking]:
        reason = "Nothing was stored, because `refuseBreaking` is set and this would break callers."
        raise BridgeError("conflict", reason + listed(breaking))


def listed(lines: list[str]) -> str:
    rest = len(lines) - NAMED_IN_A_REFUSAL
    return "".join(f"\n- {line}" for line in lines[:NAMED_IN_A_REFUSAL]) + (f"\n- and {rest} more" if rest > 0 else "")
