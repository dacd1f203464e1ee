"""Ingesting the paths that `serve` and `mcp` are given."""

import hashlib
from collections.abc import AsyncIterator
from pathlib import Path

from app.admin.configuring import Configurer
from app.admin.folders import LocalDocument, documents_at
from app.admin.publishing import Conditions, Publisher
from app.catalog.catalog import Catalog
from app.core.errors import BridgeError, limit_error
from app.core.wire import now
from app.settings import Settings
from app.state.audit import AuditLog
from app.storage import contents, seeds
from app.storage.audit import Record
from app.storage.database import Database
from app.storage.seeds import Seed
from app.storage.uploads import Upload
from ingest.load.files import pack
from ingest.rows import IngestError

AUTHOR = "serve"


class Seeder:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        catalog: Catalog,
        publisher: Publisher,
        configurer: Configurer,
        audit: AuditLog,
    ) -> None:
        self._settings = settings
        self._database = database
        self._catalog = catalog
        self._publisher = publisher
        self._configurer = configurer
        self._audit = audit

    async def seed(self, paths: list[Path], *, mock: bool) -> AsyncIterator[str]:
        """Yields a line about each document. One that fails never stops the rest."""
        known = await self._database.read(seeds.every)
        for path in paths:
            documents = documents_at(path)
            if not documents:
                yield f"{path}: no API description found"
            for document in documents:
                upload = Upload(domain=document.domain, name=document.file.name, author=AUTHOR, reason="file")
                earlier, is_new = known.get(upload.collection_id), document.domain not in self._catalog.specs
                try:
                    outcome = await self._load(document, upload, earlier, mock)
                except (BridgeError, IngestError, OSError) as error:
                    yield f"{document.file}: not loaded. {error}"
                    continue
                was_mocked = bool(earlier and earlier.mock)
                if mock and (is_new or not was_mocked):
                    await self._turn_mock_on(document.domain)
                if mock != was_mocked:
                    await self._database.write(seeds.note_mock, upload.collection_id, mock)
                yield f"{document.file}: {outcome}{self._mode(upload, mock)}"

    async def _load(self, document: LocalDocument, upload: Upload, earlier: Seed | None, mock: bool) -> str:
        limit = self._settings.max_upload_bytes
        if document.file.stat().st_size > limit:
            raise limit_error("The file", "max_upload_bytes", limit)
        source = pack(document.file)
        upload.seed_digest = hashlib.sha256(source.content).hexdigest()
        if earlier and earlier.digest == upload.seed_digest:
            return "unchanged"
        report = await self._publisher.publish(upload, source, Conditions())
        # The report also says what real calls would lack, which a mock does not need.
        found = await self._database.read(contents.facts, upload.collection_id) if mock else report
        flaws = sum(problem.severity != "info" for problem in found.problems)
        noted = f", {flaws} problem{'s' * (flaws > 1)}" if flaws else ""
        return f"{report.count_methods} endpoint{'s' * (report.count_methods != 1)} at /{report.path}{noted}"

    async def _turn_mock_on(self, domain: str) -> None:
        spec = self._catalog.specs.get(domain)
        if spec and not spec.settings.mock:
            await self._configurer.configure(spec, None, {"mock": True}, may_bind=False)
            record = Record(now(), "", "", AUTHOR, "admin", f"PATCH /admin/specs/{domain}", "ok", 0, subject="mock")
            # The line that is printed for the document already says so.
            self._audit.add(record, quietly=True)

    def _mode(self, upload: Upload, mock: bool) -> str:
        collection = self._catalog.collections.get(upload.collection_id)
        if collection and collection.settings.mock:
            return ", mock"
        return ", calls are real: an admin turned mock mode off" if collection and mock else ""
