import pytest

from tests.support.hosted import Hosted
from tests.support.server import eventually
from tests.support.stores import Shelf, in_bucket, seaweedfs


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with seaweedfs(tmp_path_factory.mktemp("weed")) as server:
        yield server


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A service for tests in which the database plays no part."""
    with Hosted(tmp_path_factory.mktemp("stores") / "home") as server:
        yield server


@pytest.fixture(scope="session")
def replicas(tmp_path_factory, postgres):
    shared = {"database_url": postgres.new_database(), "secret_key": "shared"}
    folder = tmp_path_factory.mktemp("replicas")
    with Hosted(folder / "one", **shared) as one, Hosted(folder / "two", **shared) as two:
        yield one, two


@pytest.fixture
def admin(site):
    return site.admin


@pytest.fixture(params=["sqlite", "postgresql", "s3"])
def mount(request, domain):
    """Mounts a node on each kind of store. Its `peer` is a client of another replica, where there can be one."""
    servers = (
        [request.getfixturevalue("site")] * 2 if request.param == "sqlite" else request.getfixturevalue("replicas")
    )
    one, two = (each.admin for each in servers)

    def mount(kind="context", **config):
        place = in_bucket(one, request.getfixturevalue("s3").url, domain) if request.param == "s3" else {}
        shelf = Shelf.mounted(one, f"kept/{domain}", kind, **place | config)
        shelf.peer = Shelf(two, shelf.path)
        eventually(lambda: shelf.peer.call("list").status_code == 200)
        return shelf

    return mount
