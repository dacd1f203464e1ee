"""One caller's share of a process is bounded, and its work ends when it leaves."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support.api import Answer, document, json_content
from tests.support.hosted import Hosted
from tests.support.server import eventually, ok, refused, scope
from tests.support.steps import add_pets, audit

REQUESTS = 3
BACKTRACKING = r"^(?:(\w+\s?)*(?<!\s)|.*!)$"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Hosted(tmp_path_factory.mktemp("callers") / "home", caller_requests=REQUESTS) as hosted:
        yield hosted


@pytest.fixture
def agent(admin):
    return admin.holder(scope("apis/**"))


@pytest.fixture
def held(api):
    """Keeps the upstream from answering a request that has a query, until the event is set."""
    release = threading.Event()
    api.answer = lambda request: ("?" not in request.target or release.wait(60)) and Answer({"ok": True})
    yield release
    release.set()


@contextmanager
def unread_call(client, path, arguments):
    """Sends a call, and hangs up when the block ends."""
    body = json.dumps(arguments)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {client.key}\r\n"
    with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        yield


def test_requests_beyond_a_callers_share_are_refused_and_others_are_not(admin, agent, api, domain, held):
    list_pets = add_pets(admin, domain, baseUrl=api.url)
    with ThreadPoolExecutor(REQUESTS) as pool:
        waiting = [pool.submit(agent.call, list_pets, limit=1) for _ in range(REQUESTS)]
        eventually(lambda: len(api.received) == REQUESTS)
        assert "SPECBRIDGE_CALLER_REQUESTS is 3" in refused(agent.call(list_pets), 429, "rate_limited")
        ok(admin.holder(scope("apis/**")).call(list_pets))
        held.set()
    assert [each.result().status_code for each in waiting] == [200] * REQUESTS
    ok(agent.call(list_pets))


def test_a_call_ends_when_its_caller_hangs_up(admin, agent, api, domain, held):
    with unread_call(agent, add_pets(admin, domain, baseUrl=api.url), {"limit": 1}):
        eventually(lambda: api.received)
    assert [record["outcome"] for record in eventually(lambda: audit(admin, keyId=agent.key_id))] == ["cancelled"]


@pytest.fixture
def endless_check(admin, api, domain):
    """A call whose strings each take a while to check, and which has so many that it would take minutes."""
    schema = {"type": "array", "items": {"type": "string", "pattern": BACKTRACKING}}
    described = document({"POST /words": {"requestBody": json_content(schema)}})
    [tool] = admin.tools(ok(admin.upload(described, domain=domain, baseUrl=api.url))).values()
    return tool, {"body": ["a" * 16 + "!"] * 200_000}


def test_a_calls_heavy_work_has_one_budget(server, agent, api, endless_check):
    tool, arguments = endless_check
    with server.changed(work_seconds=2):
        error = agent.call(tool, arguments).json()
    assert (error["reason"], error["details"]["setting"], api.received) == ("over_limit", "SPECBRIDGE_WORK_SECONDS", [])
    ok(agent.call(tool, body=["word"]))


def test_heavy_work_ends_when_its_caller_hangs_up(admin, agent, endless_check):
    with unread_call(agent, *endless_check):
        agent.catalog("search", query="words")
    [record] = eventually(lambda: audit(admin, keyId=agent.key_id, tool=endless_check[0]))
    assert record["outcome"] == "cancelled"


def test_bulky_arguments_go_out_whole_and_a_builtin_refuses_them(admin, agent, api, domain):
    described = document({"POST /rows": {"requestBody": json_content({"type": "array"})}})
    [tool] = admin.tools(ok(admin.upload(described, domain=domain, baseUrl=api.url))).values()
    rows = [{"n": 10**20 + n, "tags": []} for n in range(20_000)]
    ok(agent.call(tool, body=rows))
    agent.catalog("invoke", toolPath=tool, requestBody=rows)
    assert [json.loads(request.body) for request in api.received] == [rows, rows]
    assert "`query`" in refused(agent.call("/catalog/search", query=rows), 400, "invalid_argument")


def test_a_caller_that_fills_the_store_loses_its_own_replies_first(home, database_url, api):
    with Hosted(home, database_url=database_url, stored_reply_bytes=200_000) as server:
        invocation = {"toolPath": add_pets(server.admin, "zoo", baseUrl=api.url)}
        api.answer = Answer("x" * 40_000)
        modest, greedy = (server.admin.holder(scope("apis/**")) for _ in range(2))
        kept = modest.catalog("invoke", **invocation)["fileRef"]["path"]
        first, *_, last = (greedy.catalog("invoke", **invocation)["fileRef"]["path"] for _ in range(8))
        modest.catalog("response_outline", path=kept)
        greedy.catalog("response_outline", path=last)
        assert greedy.call("/catalog/response_outline", path=first).json()["reason"] == "no_stored_reply"
