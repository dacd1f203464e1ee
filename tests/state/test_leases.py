from contextlib import closing

import pytest

from app.runtime.installation import prepare
from app.settings import Settings
from app.storage import leases
from app.storage.database import Database
from app.storage.database import database_url as url_of


@pytest.fixture
def connection(home, database_url):
    settings = Settings(home=str(home), database_url=database_url or "", secret_key="key", admin_key="k" * 30)
    prepare(settings)
    with closing(Database(url_of(settings))) as database, database.transaction(writing=True) as connection:
        yield connection


def test_a_lease_has_one_holder_until_it_is_released_or_runs_out(connection):
    assert leases.take(connection, "job", "first", 60)
    leases.release(connection, "job", "second")
    assert not leases.take(connection, "job", "second", 60)
    assert leases.take(connection, "other job", "second", 60)
    assert leases.take(connection, "job", "first", -1)
    assert leases.take(connection, "job", "second", 60)
    leases.release(connection, "job", "second")
    assert leases.take(connection, "job", "third", 60)
