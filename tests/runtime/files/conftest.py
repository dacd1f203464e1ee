import pytest

from tests.support.files import add_drive
from tests.support.server import scope


@pytest.fixture
def agent(admin, domain):
    return admin.holder(scope(f"apis/{domain}/**"))


@pytest.fixture
def drive(admin, api, domain):
    return add_drive(admin, domain, api.url)
