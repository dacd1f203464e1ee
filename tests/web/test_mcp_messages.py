"""Cancellation and batches at `~mcp`."""

from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from threading import Event

import msgspec
import pytest

from benchmarks.mcp_calls import CLIENT, MODERN, MODERN_META
from tests.support.api import Answer
from tests.support.server import eventually, ok, refused, scope


def request(request_id, method, **params):
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def getting(request_id, pet, **params):
    return request(request_id, "tools/call", name="get_pet", arguments={"petId": pet}, **params)


def cancellation(request_id):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}}


@pytest.fixture
def agent(admin, domain, pets):
    return admin.holder(scope(f"apis/{domain}/**"))


@pytest.fixture
def release(api):
    """The upstream holds requests for the pet `slow` until it is set."""
    event = Event()

    def answer(received):
        if received.target.endswith("slow"):
            event.wait(60)
        return Answer({})

    api.answer = answer
    yield event
    event.set()


def outcomes(admin, agent):
    return [record["outcome"] for record in ok(admin.call("/system/audit/list", keyId=agent.key_id))["items"]]


def reason(answer):
    return answer["result"]["structuredContent"].get("reason")


@pytest.mark.parametrize("is_modern", [False, True])
def test_hanging_up_stops_the_call(admin, agent, api, release, is_modern):
    headers = {"authorization": f"Bearer {agent.key}", "content-type": "application/json", "accept": "application/json"}
    if is_modern:
        headers |= {"mcp-protocol-version": MODERN, "mcp-method": "tools/call", "mcp-name": "get_pet"}
    message = getting(1, "slow", **({"_meta": MODERN_META} if is_modern else {}))
    connection = HTTPConnection(agent.url.removeprefix("http://"))
    connection.request("POST", "/~mcp", msgspec.json.encode(message), headers)
    eventually(lambda: api.received)
    connection.close()
    assert eventually(lambda: outcomes(admin, agent)) == ["cancelled"]


def test_a_notification_cancels_only_its_own_clients_request(admin, agent, api, release):
    hello = request(0, "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=CLIENT)
    mine, theirs = ({"mcp-session-id": agent.post("/~mcp", json=hello).headers["mcp-session-id"]} for _ in range(2))
    with ThreadPoolExecutor() as pool:
        cancelled, kept = (pool.submit(agent.post, "/~mcp", json=getting(1, "slow"), headers=h) for h in (mine, theirs))
        eventually(lambda: len(api.received) == 2)
        admin.post("/~mcp", json=cancellation(1), headers=theirs)
        agent.post("/~mcp", json=cancellation("1"), headers=theirs)
        assert agent.post("/~mcp", json=cancellation(1), headers=mine).status_code == 202
        assert reason(ok(cancelled.result())) == "cancelled"
        release.set()
        assert reason(ok(kept.result())) is None


def test_without_a_session_an_id_that_two_requests_share_cancels_neither(agent, api, release):
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(agent.post, "/~mcp", json=getting(each, "slow")) for each in (1, 1, 2)]
        eventually(lambda: len(api.received) == 3)
        for each in (1, 2):
            agent.post("/~mcp", json=cancellation(each))
        assert reason(ok(calls[2].result())) == "cancelled"
        release.set()
        assert [reason(ok(call.result())) for call in calls[:2]] == [None, None]


@pytest.mark.parametrize("headers", [{}, {"mcp-protocol-version": "2025-03-26"}])
def test_a_batch_gets_an_answer_for_each_request(agent, api, headers):
    batch = [getting("a", "1"), cancellation(9), request(2, "ping"), 7, request(3, "absent"), getting(4, "2")]
    answers = ok(agent.post("/~mcp", json=batch, headers=headers))
    assert [(answer["id"], "result" in answer) for answer in answers] == [
        ("a", True),
        (2, True),
        (None, False),
        (3, False),
        (4, True),
    ]
    assert api.targets == ["/pets/1", "/pets/2"]
    notified = agent.post("/~mcp", json=[cancellation(9)], headers=headers)
    assert (notified.status_code, notified.content) == (202, b"")


def test_one_request_of_a_batch_can_be_cancelled(agent, api, release):
    with ThreadPoolExecutor() as pool:
        answers = pool.submit(agent.post, "/~mcp", json=[getting(1, "slow"), getting(2, "2"), getting(3, "3")])
        eventually(lambda: api.received)
        agent.post("/~mcp", json=[cancellation(2), cancellation(1)])
        assert [reason(answer) for answer in ok(answers.result())] == ["cancelled", "cancelled", None]
    assert api.targets == ["/pets/slow", "/pets/3"]


def test_a_batch_that_is_empty_too_long_or_of_a_later_protocol_sends_nothing(agent, api):
    call = getting(1, "1")
    assert agent.post("/~mcp", json=[]).status_code == 400
    assert agent.post("/~mcp", json=[call], headers={"mcp-protocol-version": "2025-11-25"}).status_code == 400
    assert agent.post("/~mcp", json=[call], headers={"accept": "text/html"}).status_code == 406
    for batch in ([call] * 101, [getting(1, "x" * 2**20)]):
        assert "one by one" in refused(agent.post("/~mcp", json=batch), 400, "invalid_argument")
    assert api.received == []
