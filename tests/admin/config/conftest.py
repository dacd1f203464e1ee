import pytest

from tests.support.configs import apply
from tests.support.hosted import Hosted, shared_database_url
from tests.support.server import ok


@pytest.fixture(scope="package", params=["sqlite", "postgresql"])
def replicas(request, tmp_path_factory):
    """Two on a database of their own, since a configuration concerns all of it."""
    folder = tmp_path_factory.mktemp("config")
    settings = {
        "database_url": shared_database_url(request, folder),
        "secret_key": "shared",
        "allow_hosts": "127.0.0.1",
    }
    with Hosted(folder / "first", **settings) as first, Hosted(folder / "second", **settings) as second:
        yield first, second


@pytest.fixture
def admin(replicas):
    """It finds the service empty."""
    client = replicas[0].admin
    yield client
    ok(apply(client, "specs: {}", prune=1))
    left = ok(client.get("/admin/config"))
    for domain in left["specs"]:
        ok(client.delete(f"/admin/specs/{domain}"))
    for section, module, field in (
        ("mounts", "registry", "path"),
        ("secrets", "secret", "name"),
        ("keys", "sk", "id"),
        ("roles", "role", "name"),
        ("toolsets", "toolset", "name"),
    ):
        for name in left.get(section, ()):
            ok(client.call(f"/system/{module}/delete", {field: name}))
    assert ok(client.get("/admin/managed"))["items"] == []
