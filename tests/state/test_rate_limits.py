import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from benchmarks.harness.programs import free_port, program
from tests.support.api import Answer, Api
from tests.support.hosted import Hosted
from tests.support.server import Client, eventually, ok, refused, scope
from tests.support.steps import add_pets, audit


class Redis:
    def __init__(self, folder):
        self._port = free_port()
        self._command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(self._port), "--dir", folder]
        self.url = f"redis://127.0.0.1:{self._port}/0"

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        eventually(self._is_listening)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0


@pytest.fixture
def redis(tmp_path):
    server = Redis(tmp_path)
    server.start()
    yield server
    server.stop()


def seconds_to_wait(response):
    refused(response, 429, "rate_limited")
    assert response.json()["retryable"]
    return int(response.headers["retry-after"])


def test_a_key_is_limited_alone_and_only_in_what_it_sends(admin, domain, api):
    tool = add_pets(admin, domain, baseUrl=api.url)
    agent, other = (admin.holder(scope("apis/**"), rateLimit="2/hour") for _ in range(2))
    refused(agent.call(tool, limit="many"), 400, "invalid_argument")
    ok(agent.call(tool, {"~dry_run": True}))
    for _ in range(2):
        ok(agent.call(tool))
    assert 3000 < seconds_to_wait(agent.call(tool)) <= 3600
    assert len(api.received) == 2 and audit(admin, keyId=agent.key_id)[0]["outcome"] == "rate_limited"
    ok(agent.get(f"{tool}/~help"))
    ok(other.call(tool))


def test_a_spec_is_limited_across_keys_unless_a_collection_has_its_own_limit(admin, domain, api):
    tool = add_pets(admin, domain, baseUrl=api.url)
    admin.configure(domain, rateLimit="1/hour")
    ok(admin.call(tool))
    assert seconds_to_wait(admin.holder(scope("apis/**")).call(tool))
    admin.configure(f"{domain}/pets", rateLimit="1/day")
    ok(admin.call(tool))
    assert seconds_to_wait(admin.call(tool)) > 3600


def test_calls_that_a_short_window_refuses_do_not_use_up_a_long_one(admin, domain, api):
    tool = add_pets(admin, domain, baseUrl=api.url)
    admin.configure(domain, rateLimit="2/day;1/second")
    ok(admin.call(tool))
    eventually(lambda: admin.call(tool).status_code == 200)
    eventually(lambda: seconds_to_wait(admin.call(tool)) > 3600)


@pytest.mark.parametrize("limit", ["", "often", "0/minute", f"{10**20}/second", f"1/{10**20} days"])
def test_a_limit_that_cannot_be_counted_is_refused(admin, limit):
    response = admin.call("/system/sk/write", owner="ann", scopes=[], rateLimit=limit)
    assert "60/minute" in refused(response, 400, "invalid_argument")


def test_replicas_share_limits_through_redis_and_hold_them_while_it_is_away(tmp_path, postgres, redis, api):
    settings = {"database_url": postgres.new_database(), "redis_url": redis.url}
    starting = [Hosted(tmp_path / name, **settings) for name in ("one", "two")]
    with starting[0] as one, starting[1] as two, ThreadPoolExecutor(8) as pool:
        limited, free = (add_pets(one.admin, domain, baseUrl=api.url) for domain in ("limited", "free"))
        one.admin.configure("limited", rateLimit="5/hour")
        key = one.admin.holder(scope("apis/**"), rateLimit="3/hour").key
        agents = [Client(replica.url, key) for replica in (one, two)]
        eventually(lambda: "5/hour" in two.admin.get("/admin/specs/limited").text)

        for clients, tool, allowed in (([one.admin, two.admin], limited, 5), (agents, free, 3)):
            replies = list(pool.map(Client.call, clients * 8, [tool] * 16))
            waits = [seconds_to_wait(reply) for reply in replies if reply.status_code != 200]
            assert len(waits) == 16 - allowed and min(waits) > 3000

        redis.stop()
        assert "Redis" in refused(one.admin.call(limited), 503, "unavailable")
        assert len(api.received) == 8 and "Redis is unavailable" in one.log
        ok(one.admin.call(free))
        redis.start()
        for replica in (one, two):
            ok(replica.admin.call(limited))


def test_a_hung_upstream_does_not_starve_another(home, api):
    release = Event()
    with Api() as hung, Hosted(home, upstream_connections=2) as server, ThreadPoolExecutor(20) as pool:
        hung.answer = lambda _: release.wait(60) and Answer({})
        stuck, healthy = add_pets(server.admin, "hung", baseUrl=hung.url), add_pets(server.admin, "ok", baseUrl=api.url)
        waiting = [pool.submit(server.admin.call, stuck) for _ in range(20)]
        eventually(lambda: len(hung.received) >= 2)
        for _ in range(10):
            ok(server.admin.call(healthy))
        assert len(hung.received) == 2 and not any(call.done() for call in waiting)
        release.set()
        assert [call.result().status_code for call in waiting] == [200] * 20
