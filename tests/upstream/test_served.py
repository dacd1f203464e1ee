"""Credentials, cookies and large replies through the whole service."""

import json
import resource
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.core.home import SECRET_KEY
from tests.support.api import PETS, Answer, document
from tests.support.hosted import Hosted
from tests.support.server import Client, Server, ok, scope


def store(admin, name, value):
    return admin.call("/system/secret/set", {"name": name, "value": value})


def test_a_bound_secret_is_not_replaced_by_one_that_cannot_work(admin, api, pets):
    ok(store(admin, pets.domain, "first-token"))
    admin.configure(pets.domain, auth={"default": {"secret": pets.domain}})
    refused = store(admin, pets.domain, "{“clientId”: “a”, “clientSecret”: “hunter22”}")
    assert (refused.status_code, refused.json()["reason"]) == (400, "secret_unusable")
    assert refused.json()["details"]["domain"] == pets.domain and "hunter22" not in refused.text
    ok(admin.call(pets.tools["GET /pets"]))
    ok(store(admin, pets.domain, "second-token"))
    ok(admin.call(pets.tools["GET /pets"]))
    assert [each.headers["Authorization"] for each in api.received] == ["Bearer first-token", "Bearer second-token"]


def test_deleting_a_secret_warns_of_the_specs_that_use_it(admin, pets):
    bound, unused = pets.domain, f"{pets.domain}-unused"
    for name in (bound, unused):
        ok(store(admin, name, "a-token"))
    admin.configure(pets.domain, auth={"default": {"secret": bound}})
    assert ok(admin.call("/system/secret/delete", name=unused)) == {"ok": True}
    [warning] = ok(admin.call("/system/secret/delete", name=bound))["warnings"]
    assert (warning["reason"], warning["details"]) == ("secret_still_bound", {"secret": bound, "domain": pets.domain})


def test_binding_for_a_key_that_does_not_exist_warns(admin, pets):
    with admin.holder(scope("**")) as agent:
        keys = {agent.key_id: "ann", "mistyped": "bob"}
    [warning] = admin.configure(pets.domain, auth={"default": {"keys": keys}})["problems"]
    assert (warning["reason"], warning["details"]["keyId"]) == ("unknown_key", "mistyped")
    assert not admin.configure(pets.domain, auth={"default": {"keys": {"mistyped": None}}}).get("problems")


def test_inspect_masks_a_key_in_the_base_url(admin, api, pets):
    admin.configure(f"{pets.domain}/pets", baseUrl=f"{api.url}/v1/?api_key=hunter22&lang=en")
    shown = admin.catalog("inspect", endpointId=pets.ids["GET /pets"])
    assert shown["baseUrl"] == f"{api.url}/v1?api_key=***&lang=en"
    assert shown["fullUrl"] == f"{api.url}/v1/pets?api_key=***&lang=en"


def test_a_post_that_only_reads_is_retryable(admin, api, pets):
    api.answer = Answer(status=503)
    assert not admin.call(pets.tools["POST /pets"], body={"name": "Rex"}).json()["retryable"]
    admin.configure(pets.domain, overrides={"POST /pets": {"effect": "read"}})
    assert admin.call(pets.tools["POST /pets"], body={"name": "Rex"}).json()["retryable"]


def test_each_caller_has_a_cookie_jar_that_replicas_share(server, admin, api, pets):
    def cookie_sent(client):
        ok(client.call(pets.tools["GET /pets"]))
        return api.received[-1].headers["Cookie"]

    api.answer = lambda request: Answer({}, headers={"Set-Cookie": "sid=made-up; Path=/"} if request.body else {})
    admin.configure(pets.domain, keepCookies=True)
    database_url = server.environment.get("SPECBRIDGE_DATABASE_URL") or f"sqlite:///{server.home}/specbridge.db"
    secret_key = (server.home / SECRET_KEY).read_text().strip()
    with (
        admin.holder(scope("**")) as agent,
        Hosted(server.home.with_name(pets.domain), database_url=database_url, secret_key=secret_key) as replica,
        Client(replica.url, agent.key) as elsewhere,
    ):
        ok(agent.call(pets.tools["POST /pets"], body={"name": "Rex"}))
        assert (cookie_sent(elsewhere), cookie_sent(admin)) == ("sid=made-up", None)
        assert ok(agent.call(pets.tools["GET /pets"], {"~dry_run": True}))["headers"]["Cookie"] == "sid=***"
        admin.configure(pets.domain, keepCookies=False)
        admin.configure(pets.domain, keepCookies=True)
        assert cookie_sent(agent) is None


def test_large_replies_beyond_a_callers_bytes_and_work_time_all_arrive(home, api):
    rows = [{"id": number, "note": "x" * 200} for number in range(6000)]
    api.answer = Answer(json.dumps(rows).encode("utf-16"))
    with Hosted(home, caller_bytes=1_000_000, work_seconds=0.001) as server, ThreadPoolExecutor(4) as threads:
        tool = server.admin.tools(ok(server.admin.upload(document(PETS), domain="pets", baseUrl=api.url)))["GET /pets"]
        assert [ok(each) == rows for each in threads.map(server.admin.call, [tool] * 4)] == [True] * 4


@pytest.mark.skipif(sys.platform != "linux", reason="Reads another process's limits.")
def test_serve_raises_its_limit_of_open_files(home):
    with Server(home, launcher=["sh", "-c", 'ulimit -S -n 256 && exec "$@"', "sh"]) as server:
        soft, hard = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    assert soft == min(hard, 65_536)
