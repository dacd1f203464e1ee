import pytest

pytest.register_assert_rewrite("tests.cli.shell")

from tests.cli.shell import Shell  # noqa: E402
from tests.support.api import PETS, document  # noqa: E402
from tests.support.server import Client, Server, environment, ok  # noqa: E402


@pytest.fixture(scope="session")
def local(tmp_path_factory):
    """A service as a new user starts it: with a generated admin key."""
    with Server(tmp_path_factory.mktemp("cli") / "home", admin_key=None) as server:
        yield server


@pytest.fixture
def admin(local):
    with Client(local.url, (local.home / "admin.key").read_text().strip()) as client:
        yield client


@pytest.fixture
def shell(local, tmp_path):
    return Shell(local.environment, tmp_path)


@pytest.fixture
def alone(tmp_path):
    """A shell whose home has never had a service."""
    return Shell(environment(tmp_path / "home", admin_key=None), tmp_path)


@pytest.fixture
def pets(admin, api, domain):
    """The path of a tag whose tools call `api`."""
    return ok(admin.upload(document(PETS), domain=domain, name="pets.json", baseUrl=api.url))["path"] + "/pets"
