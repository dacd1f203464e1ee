"""What the relay does on the wire, seen from a stand-in for the service that can hold a call open."""

import json
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue
from threading import Event

import pytest

from tests.support.api import PETS, Answer
from tests.support.server import COMMAND, eventually

DEADLINE = 60


class HoldingService(BaseHTTPRequestHandler):
    """Answers with the request's target, except that it holds a `hold` request until the connection closes."""

    def do_GET(self):
        self._answer({})

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if message["method"] != "hold":
            return self._answer({"jsonrpc": "2.0", "id": message["id"], "result": {"target": self.path}})
        self.server.events.put(("held", message["id"]))
        self.rfile.read()
        return self.server.events.put(("closed", message["id"]))

    def _answer(self, value):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def service():
    with ThreadingHTTPServer(("127.0.0.1", 0), HoldingService) as server:
        server.events, server.url = Queue(), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def relaying(shell, *words):
    """Yields a function that sends a message, and a list that has every answer once the block has ended."""

    def send(message):
        process.stdin.write(json.dumps(message).encode() + b"\n")
        process.stdin.flush()

    pipes, answers = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}, []
    with subprocess.Popen([*COMMAND, "mcp", *words], env=shell.environment, **pipes) as process:
        try:
            yield send, answers
            answers += map(json.loads, process.communicate(timeout=DEADLINE)[0].splitlines())
        finally:
            process.kill()


def request(request_id, method, **params):
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def cancellation(request_id):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}}


def test_a_cancellation_closes_only_that_calls_connection_and_gets_no_answer(alone, service):
    with relaying(alone.using(SPECBRIDGE_KEY="k"), "--url", service.url) as (send, answers):
        for request_id in (0, "0"):
            send(request(request_id, "hold"))
            assert service.events.get(timeout=DEADLINE) == ("held", request_id)
        send(cancellation("unknown"))
        for request_id in ("0", 0):
            send(cancellation(request_id))
            assert service.events.get(timeout=DEADLINE) == ("closed", request_id)
        send(request(1, "ping"))
    assert [answer["id"] for answer in answers] == [1]


def test_a_call_can_be_cancelled_before_it_connects_or_inside_a_batch(alone, service):
    with relaying(alone.using(SPECBRIDGE_KEY="k"), "--url", service.url) as (send, answers):
        send([request(1, "hold"), cancellation(1), request(2, "ping")])
    assert [[answer["id"] for answer in batch] for batch in answers] == [[2]]


def test_strict_schemas_are_asked_of_the_service(alone, service):
    with relaying(alone.using(SPECBRIDGE_KEY="k"), "--url", service.url, "--schemas", "strict") as (send, answers):
        send(request(1, "tools/list"))
    assert answers[0]["result"]["target"] == "/~mcp?tools=auto&schemas=strict"


def test_a_batch_is_answered_as_one_array(shell, api, pets):
    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    get_pet = request("a", "tools/call", name="get_pet", arguments={"petId": "7"})
    with relaying(shell, "--path", pets) as (send, answers):
        send([])
        send([notification])
        send([get_pet, notification, 5, request("b", "ping")])
    empty, (called, malformed, pinged) = answers
    assert empty["error"]["code"] == malformed["error"]["code"] == -32600
    assert (called["id"], called["result"]["isError"], pinged["id"], api.targets) == ("a", False, "b", ["/pets/7"])


def test_without_a_service_a_call_can_be_cancelled_and_each_other_line_is_answered(alone, api):
    release = Event()
    api.answer = lambda received: release.wait(DEADLINE) and Answer({})
    file = alone.folder / alone.write_api("pets.json", PETS)
    with relaying(alone, file, "--base-url", api.url) as (send, answers):
        send(request(1, "tools/call", name="list_pets"))
        eventually(lambda: api.received, DEADLINE)
        for message in (cancellation(1), cancellation(9), 7, request(2, "absent"), request(3, "ping")):
            send(message)
    release.set()
    codes = {answer["id"]: answer.get("error", {}).get("code") for answer in answers}
    assert codes == {None: -32600, 2: -32601, 3: None}
