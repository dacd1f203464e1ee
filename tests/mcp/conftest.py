import pytest

from tests.support.server import scope


@pytest.fixture
def agent(admin, domain):
    return admin.holder(scope(f"apis/{domain}/**"))
