"""Refresh tokens that work once, with several replicas on one database."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import parse_qs

import pytest
from sqlalchemy import create_engine, make_url

from tests.support.api import PETS, Answer, document
from tests.support.hosted import Hosted
from tests.support.server import eventually, ok


class Issuer:
    """A token server and its API. Only the newest refresh token and the newest access token work."""

    def __init__(self):
        self.rotations = self.reuses = 0
        self.access_token = None
        self._lock = threading.Lock()

    def __call__(self, request):
        with self._lock:
            if request.target != "/token":
                return Answer({}, 200 if request.headers["Authorization"] == f"Bearer {self.access_token}" else 401)
            if parse_qs(request.body.decode())["refresh_token"] != [f"refresh-{self.rotations}"]:
                self.reuses += 1
                return Answer({"error": "invalid_grant"}, 400)
            self.rotations += 1
            self.access_token = f"access-{self.rotations}"
            return Answer({"access_token": self.access_token, "refresh_token": f"refresh-{self.rotations}"})


@pytest.fixture
def issuer(api):
    api.answer = Issuer()
    return api.answer


def bind(admin, api):
    report = ok(admin.upload(document(PETS), domain="pets", baseUrl=api.url))
    ok(admin.call("/system/secret/set", name="login", value={"refreshToken": "refresh-0"}))
    admin.configure("pets", auth={"default": {"secret": "login", "tokenUrl": f"{api.url}/token"}})
    return admin.tools(report)["GET /pets"]


def test_three_replicas_spend_each_refresh_token_once(tmp_path, database_url, api, issuer):
    settings = {"database_url": database_url or f"sqlite:///{tmp_path}/shared.db", "secret_key": "shared"}
    with ExitStack() as stack, ThreadPoolExecutor(9) as threads:
        first = stack.enter_context(Hosted(tmp_path / "first", **settings))
        tool = bind(first.admin, api)
        replicas = [first, *(stack.enter_context(Hosted(tmp_path / name, **settings)) for name in ("second", "third"))]
        for _ in range(5):
            issuer.access_token = None
            for reply in threads.map(lambda replica: replica.admin.call(tool), replicas * 3):
                ok(reply)
    assert (issuer.rotations, issuer.reuses) == (5, 0)


def set_read_only(database_url, value):
    url = make_url(database_url).set(drivername="postgresql+psycopg")
    engine = create_engine(url.set(database="postgres"), isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f'ALTER DATABASE "{url.database}" SET default_transaction_read_only = {value}')
        connection.exec_driver_sql(
            f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{url.database}'"
        )
    engine.dispose()


def test_a_rotation_on_a_read_only_postgresql_is_stored_later(tmp_path, postgres, api, issuer):
    settings = {"database_url": postgres.new_database(), "secret_key": "shared"}
    with Hosted(tmp_path / "first", **settings) as first:
        tool = bind(first.admin, api)
        before = ok(first.admin.call("/system/secret/list"))
        set_read_only(settings["database_url"], "on")
        for _ in range(2):
            issuer.access_token = None
            ok(first.admin.call(tool))
        set_read_only(settings["database_url"], "off")
        eventually(lambda: ok(first.admin.call("/system/secret/list")) != before)
        with Hosted(tmp_path / "second", **settings) as second:
            issuer.access_token = None
            ok(second.admin.call(tool))
    assert (issuer.rotations, issuer.reuses) == (3, 0)
