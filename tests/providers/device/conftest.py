import pytest

from tests.support.devices import Device, device_key
from tests.support.hosted import Hosted, shared_database_url
from tests.support.server import scope


@pytest.fixture(scope="package")
def gateways():
    running = {}
    yield running
    for server in running.values():
        server.__exit__()


@pytest.fixture(params=["sqlite", "postgresql"])
def server(request, gateways, tmp_path_factory):
    """Not the one that other folders share, whose lists of tools these devices would lengthen."""
    if request.param not in gateways:
        folder = tmp_path_factory.mktemp("devices")
        settings = {
            "database_url": shared_database_url(request, folder),
            "secret_key": "shared",
            "device_operations": 5,
        }
        gateways[request.param] = Hosted(folder / "home", **settings).__enter__()
        gateways[request.param].settings = settings
    return gateways[request.param]


@pytest.fixture
def replica(server, gateways, tmp_path_factory):
    """Another on the same database. It lends an operation for a short time only."""
    if server not in gateways:
        home = tmp_path_factory.mktemp("replica") / "home"
        gateways[server] = Hosted(home, **server.settings, device_lease_seconds=0.3).__enter__()
    return gateways[server]


@pytest.fixture
def device(admin, domain):
    with Device(device_key(admin, domain), domain) as connected:
        yield connected.ready()


@pytest.fixture
def agent(admin, domain):
    return admin.holder(scope(f"device/{domain}/**"), owner=f"agent:{domain}")
