"""Ingesting the paths that `serve` and `mcp` are given."""

import hashlib
from collections.abc import AsyncIterator
from pathlib import Path

from app.admin.configuring import configure
from app.admin.folders import LocalDocument, documents_at
from app.admin.publishing import Conditions, publish
from app.core.errors import BridgeError, limit_error
from app.runtime.service import Service
from app.storage import contents, uploads
from app.storage.uploads import Upload
from ingest.load.files import pack
from ingest.rows import IngestError


async def seed(service: Service, paths: list[Path], *, mock: bool) -> AsyncIterator[str]:
    """Yields a line about each document. One that fails never stops the rest."""
    known = await service.database.read(uploads.seed_digests)
    for path in paths:
        documents = documents_at(path)
        if not documents:
            yield f"{path}: no API description found"
        for document in documents:
            try:
                outcome = await _seed_one(service, document, known, mock)
            except (BridgeError, IngestError, OSError) as error:
                yield f"{document.file}: not loaded. {error}"
                continue
            spec = service.catalog.specs.get(document.domain)
            if spec and mock and not spec.settings.mock:
                await configure(service, spec, None, {"mock": True}, may_bind=False)
            yield f"{document.file}: {outcome}{', mock' if spec and (mock or spec.settings.mock) else ''}"


async def _seed_one(service: Service, document: LocalDocument, known: dict[str, str], mock: bool) -> str:
    limit = service.settings.max_upload_bytes
    if document.file.stat().st_size > limit:
        raise limit_error("The file", "max_upload_bytes", limit)
    source = pack(document.file)
    digest = hashlib.sha256(source.content).hexdigest()
    upload = Upload(domain=document.domain, name=document.file.name, author="serve", reason="file", seed_digest=digest)
    if known.get(upload.collection_id) == digest:
        return "unchanged"
    report = await publish(service, upload, source, Conditions())
    # The report also says what real calls would lack, which a mock does not need.
    problems = (await service.database.read(contents.facts, upload.collection_id)).problems if mock else report.problems
    flaws = sum(problem.severity != "info" for problem in problems)
    noted = f", {flaws} problem{'s' * (flaws > 1)}" if flaws else ""
    return f"{report.count_methods} endpoint{'s' * (report.count_methods != 1)} at /{report.path}{noted}"
