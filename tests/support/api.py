"""An upstream on loopback that records what it receives, and small documents that describe it."""

import json
import threading
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from benchmarks.harness.programs import free_port
from benchmarks.harness.samples import document as document
from benchmarks.harness.samples import parameter as parameter


@dataclass
class Received:
    method: str
    target: str
    headers: Message
    body: bytes
    is_over: bool = False
    """Whether it has been answered, or its sender has hung up."""

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


@dataclass
class Answer:
    body: object = None
    """Bytes as they are, a generator's bytes as it yields them, anything else as JSON."""
    status: int = 200
    headers: dict | None = None


class Api:
    """Gives `answer`, which may be a function of the request."""

    def __init__(self):
        self.received = []
        self.answer = Answer({"ok": True})
        self._server = ThreadingHTTPServer(("127.0.0.1", free_port()), _handler_for(self))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def targets(self):
        return [request.target for request in self.received]


def _handler_for(api):
    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = Received(self.command, self.path, self.headers, body)
            api.received.append(request)
            answer = api.answer(request) if callable(api.answer) else api.answer
            headers, pieces = {"Content-Type": "application/json"}, answer.body
            if not isinstance(pieces, Generator):
                pieces = [answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()]
                headers["Content-Length"] = len(pieces[0])
            self.send_response(answer.status)
            for name, value in (headers | (answer.headers or {})).items():
                for each in value if isinstance(value, list) else [value]:
                    self.send_header(name, each)
            with suppress(ConnectionError):  # The service may have given up.
                self.end_headers()
                for piece in pieces:
                    self.wfile.write(piece)
            request.is_over = True

        do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_QUERY = respond

        def log_message(self, *_):
            pass

    return Handler


def json_content(schema):
    return {"content": {"application/json": {"schema": schema}}}


PET = {"type": "object", "required": ["name"], "properties": {"id": {"type": "string"}, "name": {"type": "string"}}}

PETS = {
    "GET /pets": {
        "operationId": "listPets",
        "summary": "List pets",
        "tags": ["pets"],
        "parameters": [parameter("limit", type="integer")],
        "responses": {"200": {"description": "ok", **json_content({"type": "array", "items": PET})}},
    },
    "POST /pets": {
        "operationId": "createPet",
        "summary": "Add a pet",
        "tags": ["pets"],
        "requestBody": {"required": True, **json_content(PET)},
    },
    "GET /pets/{petId}": {"operationId": "getPet", "summary": "Read a pet", "tags": ["pets"]},
    "DELETE /pets/{petId}": {"operationId": "deletePet", "summary": "Remove a pet", "tags": ["pets", "staff"]},
    "GET /wages": {"operationId": "listWages", "summary": "List wages", "tags": ["staff"]},
}
