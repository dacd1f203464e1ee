import pytest

from tests.upstream.lab import Lab


@pytest.fixture
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture
async def lab(anyio_backend):
    lab = Lab()
    yield lab
    await lab.close()
