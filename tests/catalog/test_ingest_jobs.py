"""Reading a large document and writing the index each take much memory, so they keep apart."""

import asyncio
import json
from contextlib import closing

import pytest

from app.catalog import ingest_jobs
from app.core.errors import BridgeError
from app.settings import Settings
from ingest.rows import Source
from tests.support.api import PETS, document

SMALL = json.dumps(document(PETS)).encode()
LARGE = SMALL + b" "


@pytest.fixture
def jobs(monkeypatch):
    monkeypatch.setattr(ingest_jobs, "MANY_BYTES", len(SMALL))
    with closing(ingest_jobs.IngestJobs(Settings())) as jobs:
        yield jobs


def read(jobs, content):
    return asyncio.create_task(jobs.read(Source(content), "zoo", "pets", False))


@pytest.mark.parametrize(("size", "expected"), [(len(SMALL), ["during", "after"]), (len(LARGE), ["after"])])
def test_indexing_does_not_begin_until_a_large_document_is_read_or_refused(jobs, size, expected):
    indexed = []

    async def index_at(moment):
        async def index():
            indexed.append(moment)

        await jobs.between_large_reads(index)

    async def run():
        reading = read(jobs, b" " * size)
        await asyncio.sleep(0)
        await index_at("during")
        with pytest.raises(BridgeError, match="empty"):
            await reading
        await index_at("after")

    asyncio.run(run())
    assert indexed == expected


def test_a_large_read_waits_for_indexing_but_not_for_ever(jobs, monkeypatch):
    async def run():
        written = asyncio.Event()
        indexing = asyncio.create_task(jobs.between_large_reads(written.wait))
        await read(jobs, SMALL)
        monkeypatch.setattr(ingest_jobs, "LONGEST_WAIT_FOR_INDEX", 0.01)
        await read(jobs, LARGE)
        monkeypatch.setattr(ingest_jobs, "LONGEST_WAIT_FOR_INDEX", 600)
        _, waiting = await asyncio.wait([read(jobs, LARGE)], timeout=0.5)
        assert waiting
        written.set()
        await asyncio.gather(indexing, *waiting)

    asyncio.run(run())
