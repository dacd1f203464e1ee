import gzip
import json
import threading
import time

import pytest

from benchmarks.harness.mcp import MODES, Mcp
from tests.support.api import Answer, document, parameter
from tests.support.hosted import Hosted
from tests.support.server import eventually, ok, refused, scope
from tests.support.steps import CREDENTIAL, bind_credential

SSE = {"Content-Type": "text/event-stream"}
LIVE = {"accept": "text/event-stream"}
TICK = {"type": "object", "properties": {"tick": {"const": 1}}}
WATCH = {
    "GET /watch": {"responses": {"200": {"description": "ok", "content": {SSE["Content-Type"]: {"schema": TICK}}}}}
}


@pytest.fixture
def watch(upload):
    return upload(WATCH).tools["GET /watch"]


def trickle(*pieces, headers=SSE, then=None):
    """Sends the pieces apart, then ends, or else repeats `then` until the service hangs up."""

    def body():
        for piece in pieces:
            yield piece
            time.sleep(0.02)
        while then:
            yield then
            time.sleep(0.02)

    return lambda _: Answer(body(), headers=headers)


@pytest.mark.parametrize(
    ("content_type", "pieces", "events"),
    [
        (
            "text/event-stream",
            [
                b': hello\r\n\r\nevent: put\r\nid: 7\r\ndata: {"a":\r',
                b"\ndata: 12345678901234567890}\r\n\r\ndata: [DONE]\n\n",
            ],
            [{"event": "put", "id": "7", "data": {"a": 12345678901234567890}}, {"data": "[DONE]"}],
        ),
        ("application/x-ndjson", [b'{"a": "\xc3', b'\xa9"}\n\n{"a"', b": 2}"], [{"a": "é"}, {"a": 2}]),
        ("application/json", [b'{"a":\n"}"}{"a"', b":2}\n"], [{"a": "}"}, {"a": 2}]),
        ("application/json", [b'[{"a":1},', b"2]"], [{"a": 1}, 2]),
        ("text/plain", [b"started\n4", b"2\n"], ["started", "42"]),
    ],
)
def test_a_stream_is_read_to_its_end(admin, api, watch, content_type, pieces, events):
    api.answer = trickle(*pieces, headers={"Content-Type": content_type})
    assert ok(admin.call(watch, {"~stream": {}})) == {"events": events, "ended": True}


def test_a_compressed_stream_is_read(admin, api, watch):
    packed = gzip.compress(b"data: 1\n\ndata: 2\n\n")
    api.answer = trickle(packed[:15], packed[15:], headers=SSE | {"Content-Encoding": "gzip"})
    assert ok(admin.call(watch, {"~stream": True, "~select": "events[].data"})) == [1, 2]


def test_an_endless_stream_stops_at_either_bound_and_is_closed(admin, api, watch):
    api.answer = trickle(then=b"data: 1\n\n")
    result = admin.catalog("invoke", toolPath=watch, stream={"events": 3})["body"]
    assert result == {"events": [{"data": 1}] * 3, "ended": False, "stoppedBy": "events"}
    api.answer = trickle(b"data: 1\n\n", then=b":\n")
    result = ok(admin.call(watch, {"~stream": {"seconds": 1}}))
    assert result == {"events": [{"data": 1}], "ended": False, "stoppedBy": "seconds"}
    eventually(lambda: all(request.is_over for request in api.received))


def test_a_wait_of_zero_beside_a_stream_is_a_field_that_was_only_filled_in(admin, api, watch):
    api.answer = trickle(b"data: 1\n\n")
    assert admin.catalog("invoke", toolPath=watch, stream={}, wait=0)["body"]["events"] == [{"data": 1}]


@pytest.mark.parametrize("content_type", ["text/event-stream", "application/jsonl"])
def test_a_plain_call_of_an_endless_stream_is_told_how_to_read_it(admin, api, watch, content_type):
    api.answer = trickle(headers={"Content-Type": content_type}, then=b"data: 1\n\n")
    assert "`stream`" in admin.call(watch, {"~timeout": 1}).json()["message"]


def test_a_stream_outlasts_the_usual_time_limit(admin, api, watch, domain):
    admin.configure(domain, timeout=0.5)
    api.answer = trickle(*[b":\n"] * 50, b"data: 1\n\n")
    assert ok(admin.call(watch, {"~stream": {"seconds": 30}})) == {"events": [{"data": 1}], "ended": True}


def test_a_stream_that_never_starts_is_a_timeout(admin, api, watch):
    released = threading.Event()
    api.answer = lambda _: released.wait(30) and Answer(b"", headers=SSE)
    try:
        assert "0.3" in refused(admin.call(watch, {"~stream": {}, "~timeout": 0.3}), 503, "unavailable")
    finally:
        released.set()


def test_a_stream_that_breaks_off_gives_its_events_and_the_cause(admin, api, watch):
    api.answer = trickle(b"data: 1\n\ndata: 2", headers=SSE | {"Content-Length": 999})
    result = ok(admin.call(watch, {"~stream": {}}))
    assert (result["events"], result["ended"], result["error"]["code"]) == ([{"data": 1}], False, "unavailable")


def test_a_refusal_is_an_error_and_no_event(admin, api, watch):
    api.answer = Answer({"why": "no"}, 403)
    refused(admin.call(watch, {"~stream": {}}), 403, "permission_denied")
    refused(admin.post(watch, json={}, headers=LIVE), 403, "permission_denied")


@pytest.mark.parametrize("headers", [{}, LIVE], ids=["gathered", "live"])
def test_a_secret_split_across_chunks_is_masked(admin, api, watch, domain, headers):
    bind_credential(admin, domain)
    start, end = CREDENTIAL[:9].encode(), CREDENTIAL[9:].encode()
    api.answer = trickle(b"event: " + start, end + b"\nid: " + start, end + b'\ndata: {"a": "' + start, end + b'"}\n\n')
    text = admin.post(watch, json={"~stream": {}}, headers=headers).text
    assert text.count("***") == 3 and start.decode() not in text and end.decode() not in text


def test_a_flood_stops_at_the_size_limit(home, api):
    with Hosted(home, max_reply_bytes=100_000) as server:
        report = ok(server.admin.upload(document(WATCH), domain="flood", baseUrl=api.url))
        tool = server.admin.tools(report)["GET /watch"]
        for flood, count in ((b"data: " + b"x" * 30_000 + b"\n\n", 3), (b"x" * 30_000, 0)):
            api.answer = trickle(then=flood)
            result = ok(server.admin.call(tool, {"~stream": {"seconds": 60}}))
            assert (len(result["events"]), result["stoppedBy"]) == (count, "size")


def test_events_are_relayed_before_the_stream_ends(admin, api, watch):
    api.answer = trickle(b'event: put\ndata: {"a":\ndata: 1}\n\ndata: two\ndata: lines\n\n', then=b":\n")
    with admin.stream("POST", watch, json={}, headers=LIVE) as response:
        assert response.headers["content-type"] == "text/event-stream"
        lines = response.iter_lines()
        assert [next(lines) for _ in range(6)] == ["event: put", 'data: {"a":1}', "", "data: two", "data: lines", ""]
    eventually(lambda: api.received[0].is_over)


def test_a_relay_ends_with_its_key(admin, api, watch, domain):
    api.answer, agent = trickle(b"data: 1\n\n", then=b":\n"), admin.holder(scope(f"apis/{domain}/**"))
    with agent.stream("POST", watch, json={}, headers=LIVE) as response:
        lines = response.iter_lines()
        assert next(lines) == "data: 1"
        ok(admin.call("/system/sk/delete", id=agent.key_id))
        _, name, data, _ = lines
    assert name == "event: specbridge-error" and json.loads(data.removeprefix("data: "))["code"] == "permission_denied"


def test_a_mock_stream_has_an_event(admin, api, watch, domain):
    admin.configure(domain, mock=True)
    assert ok(admin.call(watch, {"~stream": {}})) == {"events": [{"data": {"tick": 1}}], "ended": True}
    assert admin.post(watch, json={}, headers=LIVE).text == 'data: {"tick":1}\n\n' and not api.received


def test_help_offers_a_stream_where_a_switch_turns_one_on(admin, upload):
    tools = upload(WATCH | {"GET /pods": {"parameters": [parameter("watch", type="boolean")]}, "GET /pod": {}}).tools
    offered = {
        route: "stream" in admin.catalog("inspect", toolPath=tool).get("controls", {}) for route, tool in tools.items()
    }
    assert offered == {"GET /watch": True, "GET /pods": True, "GET /pod": False}


@pytest.mark.parametrize("protocol", MODES)
def test_an_mcp_client_is_told_the_progress(admin, api, watch, protocol):
    api.answer, told = trickle(b"data: 1\n\n", then=b":\n"), []

    async def tell(progress, total, message):
        told.append((progress, message))

    arguments = {"toolPath": watch, "stream": {"seconds": 1}}
    result = Mcp(admin, "/~mcp?tools=lean", protocol).call("invoke", arguments, progress_callback=tell)
    assert json.loads(result.content[0].text)["body"]["events"] == [{"data": 1}]
    assert told[-1][1] == "Events read: 1" and told == sorted(told)
