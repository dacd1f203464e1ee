"""Reads the documents that a configuration declares. It is the slow part of an `apply`, and changes nothing."""

import asyncio

from msgspec import Struct
from msgspec.structs import replace

from app.admin.config.inputs import not_sent, overlays_of
from app.admin.config.remarks import Remarks
from app.admin.config.shapes import CollectionEntry, Config, Remark, Submission
from app.admin.downloads import Downloader
from app.admin.publishing import Conditions, Prepared, Publisher, digest_of
from app.catalog.ingest_jobs import PROCESSES
from app.core.errors import BridgeError, invalid, limit_error
from app.core.spec_settings import SpecSettings, combine
from app.core.upstream_settings import DEFAULT_BINDING
from app.storage.specs import Collection, Origin, Spec
from app.storage.uploads import Upload
from app.upstream.net.addresses import origins_of, web_url
from app.upstream.routing import check_settings
from ingest.common.values import Path
from ingest.derive import ids
from ingest.rows import Source


class Declared(Struct):
    """A collection in the file."""

    at: Path
    entry: CollectionEntry
    upload: Upload
    present: Collection | None
    prepared: Prepared | None = None
    """None if what is stored needs no reading."""
    is_new_document: bool = False

    def in_overlay(self, remarks: Remarks, index: int, line: int | None, message: str, reason: str) -> Remark:
        """Places a remark in an overlay's own file, if it has one."""
        if not self.entry.overlays:
            return remarks.at((*self.at, "settings", "overlays", str(index)), message, reason)
        if isinstance(file := self.entry.overlays[index], str):
            return remarks.beside(file, line or 1, message, reason)
        return remarks.at((*self.at, "overlays", str(index)), message, reason)


def declared_in(
    config: Config, sent: Submission, specs: dict[str, Spec], author: str, remarks: Remarks
) -> list[Declared]:
    found: dict[str, Declared] = {}
    for domain, spec in config.specs.items():
        for name, entry in spec.collections.items():
            at, present = ("specs", domain, "collections", name), _present(specs.get(domain), name)
            with remarks.checking(*at):
                upload = Upload(domain=domain, name=present.name if present else name, author=author, reason="apply")
                upload.overlays, upload.network = (
                    overlays_of(entry, sent),
                    combine(spec.settings, entry.settings).network,
                )
                upload.origin = _origin(entry) if entry.source or not present else present.origin
                if twin := found.get(upload.collection_id):
                    raise invalid(f"`{name}` is the same collection as `{twin.at[-1]}`.")
                if not (entry.source or present):
                    raise invalid(f"There is no collection `{name}` yet, so it needs a `source`: a file or a URL.")
                found[upload.collection_id] = Declared(at, entry, upload, present)
    return list(found.values())


def _present(spec: Spec | None, name: str) -> Collection | None:
    """Finds a collection by its name, or else by its path segment."""
    if spec is None:
        return None
    named = (each for each in spec.collections.values() if each.id == ids.collection_id(spec.id, name))
    return next(named, None) or spec.collections.get(name.lower())


def _origin(entry: CollectionEntry) -> Origin | None:
    if not (entry.source and entry.is_downloaded):
        return None
    if web_url(entry.source) is None:
        raise invalid("`source` must be a whole http or https URL.", field="source")
    binding = entry.credential
    if binding:
        binding = replace(binding, type=binding.type or "bearer", origins=binding.origins or origins_of(entry.source))
        check_settings(SpecSettings(auth={DEFAULT_BINDING: binding}))
    return Origin(entry.source.strip(), entry.entry, entry.remote_refs, binding)


class Reader:
    def __init__(self, publisher: Publisher, downloader: Downloader, most_bytes: int, *, refreshes: bool) -> None:
        """Without `refreshes`, a URL that a collection already came from is not downloaded again."""
        self._publisher = publisher
        self._downloader = downloader
        self._most_bytes = most_bytes
        self._refreshes = refreshes
        self._turns = asyncio.Semaphore(PROCESSES)

    async def read(self, declared: Declared, sent: Submission, remarks: Remarks) -> None:
        async with self._turns:
            with remarks.checking(*declared.at, "source"):
                try:
                    await self._read(declared, sent)
                except BridgeError as error:
                    if not (remark := _in_its_file(error, declared, remarks)):
                        raise
                    remarks.mistakes.append(remark)

    async def _read(self, declared: Declared, sent: Submission) -> None:
        entry, upload, present = declared.entry, declared.upload, declared.present
        stored = await self._publisher.source(present, present.revision) if present else None
        has_its_origin = bool(present and present.origin == upload.origin)
        if stored and (not entry.source or (upload.origin and has_its_origin and not self._refreshes)):
            source, upload.is_from_storage = stored, True
        elif upload.origin:
            source = await self._downloader.document(upload, upload.origin)
        else:
            source = self._sent(entry, sent)
        is_same = bool(stored and _essence(stored) == _essence(source))
        has_its_setup = has_its_origin and bool(stored and stored.overlays == upload.overlays)
        # Whether the files that it refers to have changed is known only once it has been read.
        if is_same and has_its_setup and (upload.is_from_storage or not (stored and stored.remote)):
            return
        upload.replaces_revision = present.revision if present else 0
        prepared = await self._publisher.prepare(upload, source, Conditions(preview=bool(present)))
        declared.is_new_document = not (stored and is_same and prepared.digest == await digest_of(stored))
        declared.prepared = prepared if declared.is_new_document or not has_its_setup else None

    def _sent(self, entry: CollectionEntry, sent: Submission) -> Source:
        if (document := sent.documents.get(entry.source or "")) is None:
            raise not_sent(entry.source or "", "documents")
        if len(document.content) > self._most_bytes:
            raise limit_error("The document", "max_upload_bytes", self._most_bytes)
        return Source(document.content, document.entry or entry.entry, remote_refs=entry.remote_refs)


def _essence(source: Source) -> tuple[object, ...]:
    return source.content, source.entry, source.remote_refs


def _in_its_file(error: BridgeError, declared: Declared, remarks: Remarks) -> Remark | None:
    details, source = error.body.details, declared.entry.source
    if "overlay" in details:
        return declared.in_overlay(remarks, details["overlay"], details.get("line"), details["cause"], "bad_overlay")
    if "line" in details and source and not declared.entry.is_downloaded:
        return remarks.beside(source, details["line"], str(error), error.body.reason)
    return None
