import pytest


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def module_database_url(request):
    """An empty database of each kind, for a service that one file's tests share."""
    return request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None


@pytest.fixture(scope="module")
def module_home(tmp_path_factory, module_database_url):
    return tmp_path_factory.mktemp("service") / "home"
