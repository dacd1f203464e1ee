"""A device whose every frame a test writes itself."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.server import ok, scope

TEXT = {"type": "object", "properties": {"text": {"type": "string"}, "n": {"type": "integer"}}}
COMMANDS = [
    {"name": "peek", "description": "Read the thermometer", "effect": "read", "inputSchema": TEXT},
    {"name": "Print", "description": "Print a label", "delivery": "both", "inputSchema": TEXT},
    {"name": "later", "description": "Defrost overnight", "delivery": "mailbox", "inputSchema": TEXT},
]
EXPOSE = {"nodes": [{"path": "tools", "kind": "tool", "description": "The lab's tools", "cmds": COMMANDS}]}
PATIENCE = 20


def device_key(admin, name):
    return admin.holder(scope(f"device/{name}/**", "register"), owner="device:test")


class Device:
    """`client` gives the service's address and the key. Calls that wait for it are made with `meanwhile`."""

    def __init__(self, client, name, url=None):
        self.client, self.name, self.path = client, name, f"/device/{name}"
        address = f"ws{(url or client.url)[4:]}/system/device/ws?deviceId={name}"
        self._connecting = connect(address, additional_headers={"Authorization": f"Bearer {client.key}"}, proxy=None)
        self._threads = ThreadPoolExecutor()

    def __enter__(self):
        self.socket = self._connecting.__enter__()
        return self

    def __exit__(self, *_):
        self.socket.close()
        self._threads.shutdown()

    def send(self, kind, **fields):
        self.socket.send(json.dumps({"type": kind} | fields))

    def receive(self):
        return json.loads(self.socket.recv(PATIENCE))

    def hello(self, expose=EXPOSE, **fields):
        self.send("hello", **{"deviceId": self.name, "expose": expose} | fields)
        return self.receive()

    def ready(self, expose=EXPOSE, **fields):
        said = self.hello(expose, **fields)
        assert said["type"] == "ready", said
        return self

    def meanwhile(self, function, /, *arguments, **more):
        return self._threads.submit(function, *arguments, **more)

    def answering(self, function, /, *arguments, value="done", **more):
        """Makes a call and answers it. Gives its frame and its response."""
        calling = self.meanwhile(function, *arguments, **more)
        frame = self.receive()
        self.send("result", id=frame["id"], ok=True, value=value)
        return frame, calling.result()

    def is_quiet(self):
        """Whether nothing was sent to it."""
        self.send("ping")
        return self.receive() == {"type": "pong"}

    def close_code(self):
        with pytest.raises(ConnectionClosed) as closed:
            self.receive()
        return closed.value.rcvd.code

    def mailbox(self, action, **fields):
        return self.client.call(f"/~device/mailbox/{action}", deviceId=self.name, **fields)

    def claim(self, **fields):
        return ok(self.mailbox("claim", **fields)).get("operation")

    def complete(self, claim, outcome="succeeded", **fields):
        return self.mailbox("complete", **lease_of(claim), outcome=outcome, **fields)


def lease_of(claim):
    return {"operationId": claim["operationId"], "leaseId": claim["leaseId"]}


def presence(client, name):
    return ok(client.get(f"/device/{name}/~tree"))["presence"]["state"]


def queued(response):
    assert (response.status_code, response.headers.get("x-tb-delivery")) == (202, "mailbox"), response.text
    return response.json()


def operation(client, queued, **more):
    fields = {"deviceId": queued["deviceId"], "operationId": queued["operationId"]}
    return ok(client.call("/~device/operations/get", fields | more))
