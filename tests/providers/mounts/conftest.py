import pytest

from tests.support.hosted import Hosted


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A service for tests in which the database plays no part. Each keeps to a `domain` of its own."""
    with Hosted(tmp_path_factory.mktemp("mounts") / "home") as server:
        yield server


@pytest.fixture
def admin(site):
    return site.admin
