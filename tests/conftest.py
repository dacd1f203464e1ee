import itertools

import pytest

pytest.register_assert_rewrite("tests.support", "benchmarks.harness")

from benchmarks.harness.programs import Postgres  # noqa: E402
from tests.support.api import PETS, Api, document  # noqa: E402
from tests.support.hosted import Hosted  # noqa: E402
from tests.support.people import Provider, public_site  # noqa: E402
from tests.support.server import ok  # noqa: E402

DATABASES = ["sqlite", "postgresql"]
_domains = itertools.count()


def new_database_url(request):
    """None selects SQLite."""
    return request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as cluster:
        yield cluster


@pytest.fixture(params=DATABASES)
def database_url(request):
    """An empty database of each kind, for a test that starts its own service."""
    return new_database_url(request)


@pytest.fixture(scope="session")
def _servers():
    running = {}
    yield running
    for server in running.values():
        server.__exit__()


@pytest.fixture(params=DATABASES)
def server(request, _servers, tmp_path_factory):
    """A service on each database that many tests share. Each keeps to a `domain` of its own."""
    if request.param not in _servers:
        home = tmp_path_factory.mktemp(request.param) / "home"
        _servers[request.param] = Hosted(home, database_url=new_database_url(request)).__enter__()
    return _servers[request.param]


@pytest.fixture
def admin(server):
    return server.admin


@pytest.fixture
def domain():
    return f"spec-{next(_domains)}"


@pytest.fixture
def api():
    with Api() as upstream:
        yield upstream


class Uploaded:
    def __init__(self, admin, report):
        self.report = report
        self.domain = report["domain"]
        self.path = report["path"]
        listed = admin.catalog("endpoint_by_collection", collectionId=report["collectionId"])["endpoints"]
        self.tools = {f"{e['method']} {e['path']}": e["toolPath"] for e in listed}
        self.ids = {f"{e['method']} {e['path']}": e["id"] for e in listed}


@pytest.fixture
def upload(admin, api, domain):
    """Uploads a document of these operations to the test's domain, with calls going to `api`."""

    def upload(operations, name="pets.json", **more):
        report = ok(admin.upload(document(operations, **more), domain=domain, name=name, baseUrl=api.url))
        return Uploaded(admin, report)

    return upload


@pytest.fixture
def pets(upload):
    return upload(PETS)


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture(scope="module", params=DATABASES)
def module_database_url(request):
    """An empty database of each kind, for a service that one file's tests share."""
    return new_database_url(request)


@pytest.fixture(scope="module")
def module_home(tmp_path_factory, module_database_url):
    return tmp_path_factory.mktemp("service") / "home"


@pytest.fixture(scope="module")
def provider():
    with Provider() as running:
        yield running


@pytest.fixture(scope="module")
def sign_in_site(provider, tmp_path_factory):
    """A service at which people sign in through `provider`."""
    with public_site(tmp_path_factory.mktemp("people") / "home", **provider.settings) as running:
        yield running
