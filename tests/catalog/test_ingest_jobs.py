import asyncio

import pytest

from app.catalog.ingest_jobs import MANY_BYTES, IngestJobs
from app.core.errors import BridgeError
from app.settings import Settings
from ingest.rows import Source


@pytest.mark.parametrize(("size", "is_much"), [(100, False), (MANY_BYTES + 1, True)])
def test_only_a_large_document_counts_as_reading_much_and_only_until_it_is_refused(size, is_much):
    async def read():
        reading = asyncio.create_task(jobs.read(Source(b" " * size), "shop", "main", strict=False))
        await asyncio.sleep(0)
        assert jobs.is_reading_much == is_much
        with pytest.raises(BridgeError, match="empty"):
            await reading

    jobs = IngestJobs(Settings())
    asyncio.run(read())
    jobs.close()
    assert not jobs.is_reading_much
