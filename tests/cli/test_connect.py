"""`specbridge connect`, and the commands that look after devices."""

import asyncio
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing
from types import SimpleNamespace

import pytest

from app.cli.client import Client
from app.cli.device.gateway import Gateway
from app.cli.device.journal import Journal
from app.cli.device.working import Worker
from app.cli.failures import Unreachable
from app.core.errors import BridgeError
from app.settings import Settings
from benchmarks.harness.devices import Connected, Kills
from benchmarks.harness.programs import free_port
from tests.support.api import PETS, Answer, document
from tests.support.devices import Device, device_key, operation, presence, queued
from tests.support.hosted import Hosted
from tests.support.mounts import found, names, reason
from tests.support.server import eventually, ok, scope

CREDENTIAL = "private-credential-5512"
OPERATIONS = PETS | {"GET /pets/audit": {"operationId": "readAudit", "tags": ["जाँच"]}}
MAILBOX = {"~delivery": "mailbox"}


@pytest.fixture
def connect(tmp_path, api):
    (tmp_path / "zoo.json").write_text(json.dumps(document(OPERATIONS)))

    def connect(url, key, *options, home="device"):
        options = "--base-url", api.url, "--secret-env", "TOKEN", *options
        return Connected(tmp_path / home, url, key, tmp_path / "zoo.json", *options, TOKEN=CREDENTIAL)

    return connect


def test_it_offers_an_api_keeps_its_credential_and_works_off_its_mailbox(connect, home, tmp_path, api):
    port, pets = free_port(), "/device/zoo/pets"
    with Hosted(home, port) as first:
        key = device_key(first.admin, "zoo")
    with connect(first.url, key.key) as device:
        device.wait_for("Trying again")
        with Hosted(home, port) as server:
            admin = server.admin
            device.wait_for("6 tools at /device/zoo")
            assert [each["kind"] for each in ok(admin.get("/device/zoo/~help"))["children"]] == ["tool"] * 3
            api.answer = lambda request: Answer({"saw": request.headers["Authorization"]})
            assert CREDENTIAL not in ok(admin.call(f"{pets}/get_pet", petId="7"))["saw"]
            assert (api.targets, api.received[0].headers["Authorization"]) == (["/pets/7"], f"Bearer {CREDENTIAL}")
            assert reason(admin.call(f"{pets}/create_pet", body={})) == (400, "bad_arguments")
            # A caller may have been kept from the tool whose URL this spells.
            assert (admin.call(f"{pets}/get_pet", petId="audit").status_code, len(api.received)) == (404, 1)
            ok(admin.call(found(admin, "read audit")[0]))
            assert api.targets[-1] == "/pets/audit"

            def ending(answer, tool="create_pet", **arguments):
                api.answer, arguments = answer, arguments or {"body": {"name": "Rex"}}
                return operation(admin, queued(admin.call(f"{pets}/{tool}", arguments | MAILBOX)), wait=20)

            api.answer = Answer({"why": "No such pet"}, 404)
            assert admin.call(f"{pets}/get_pet", petId="8").json()["upstream"]["body"] == {"why": "No such pet"}
            api.answer = Answer({}, 401)
            advice = admin.call(f"{pets}/get_pet", petId="8").json()["message"]
            assert "--secret-env" in advice and "`auth" not in advice
            assert ending(Answer({"id": 2**70}))["result"] == {"id": 2**70}
            for unfit in (Answer("x" * 300_000), Answer(b"[" * 256 + b"]" * 256)):
                assert ending(unfit)["result"]["truncated"]
            assert [ending(Answer({}, status))["state"] for status in (409, 504)] == ["failed", "result_unknown"]
            assert ending(Answer({}), "get_pet", petId="audit")["state"] == "rejected"

            release = threading.Event()
            api.answer = lambda _: Answer({"id": "late"} if release.wait(60) else None)
            api.received.clear()
            slow = queued(admin.call(f"{pets}/create_pet", {"body": {"name": "Slow"}} | MAILBOX))
            eventually(lambda: api.received)
        release.set()
        with Hosted(home, port) as server:
            assert operation(server.admin, slow, wait=30)["result"] == {"id": "late"}
            device.wait_for("Connected", times=2)
            ok(server.admin.call("/system/sk/delete", id=key.key_id))
            assert device.process.wait(20) == 1 and len(api.received) == 1
    kept = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert CREDENTIAL.encode() not in kept and "Traceback" not in device.log


def test_under_a_prefix_it_does_not_run_what_another_journal_claimed_and_stops_cleanly(connect, home, api):
    port = free_port()
    public_url = f"http://127.0.0.1:{port}/bridge"
    with Hosted(home, port, device_lease_seconds=0.5, public_url=public_url) as server:
        admin, tool = server.admin, {"name": "list_pets", "effect": "read", "delivery": "both"}
        with Device(admin, "zoo") as earlier:
            earlier.ready({"nodes": [{"path": "pets", "kind": "tool", "description": "Pets", "cmds": [tool]}]})
            waiting = queued(admin.call("/device/zoo/pets/list_pets", MAILBOX))
            earlier.claim(journal="another")
        with connect(public_url, admin.key, "--read-only") as device:
            ended = operation(admin, waiting, wait=60)
            assert (ended["state"], ended["error"]["reason"], api.received) == ("result_unknown", "journal_lost", [])
            assert names(admin, "device/zoo/pets") == ["list_pets", "get_pet"]
            ok(admin.call("/device/zoo/pets/list_pets"))
            with connect(server.url, admin.key) as twin:
                twin.wait_for("already running")
            device.process.terminate()
            assert device.process.wait(20) == 0, device.log
        eventually(lambda: presence(admin, "zoo") == "offline")


def test_a_key_that_may_not_register_is_not_tried_again(admin):
    async def dial():
        client = Client(admin.url, admin.holder(scope("**")).key, "SPECBRIDGE_KEY")
        async with aclosing(Gateway(Settings(), client, "zoo")) as gateway, gateway.socket():
            pass

    with pytest.raises(BridgeError, match=r"device/zoo/\*\*:register") as caught:
        asyncio.run(dial())
    assert not caught.value.body.retryable


def test_a_lease_that_has_ended_is_not_renewed_again(api, tmp_path):
    """An operation that is claimed just before it expires has a lease of a few milliseconds."""
    moment, caller = "2026-01-01T00:00:00Z", {"keyId": "k", "owner": "o"}
    claim = dict.fromkeys(["operationId", "commandId", "targetPath", "path", "traceId", "leaseId"], "x")
    claim |= dict.fromkeys(["createdAt", "expiresAt", "leaseUntil"], moment)
    claimed = {"serverNow": moment, "operation": claim | {"arguments": {}, "caller": caller, "attempt": 1}}
    ended = {"code": "conflict", "message": "Ended", "retryable": False, "reason": "lease_ended"}
    api.answer = lambda sent: Answer(claimed) if sent.target.endswith("claim") else Answer(ended, 409)

    async def work():
        async def call(*_):
            worker.stop()
            return await asyncio.sleep(0.3, b"1")

        async with aclosing(Gateway(Settings(), Client(api.url, "tbk_device", "SPECBRIDGE_KEY"), "zoo")) as gateway:
            worker = Worker(gateway, SimpleNamespace(tools={}, call=call), journal, print)
            worker.has_work.set()
            await worker.work()

    with closing(Journal(tmp_path / "journal.db")) as journal:
        asyncio.run(work())
    assert [each.rpartition("/")[2] for each in api.targets] == ["claim", "renew", "complete"]


def test_a_proxy_is_not_shown_the_key_and_a_redirect_is_not_followed(api, monkeypatch):
    async def refusal(url, **settings):
        client = Client(url, "tbk_device", "SPECBRIDGE_KEY")
        async with aclosing(Gateway(Settings(**settings), client, "zoo")) as gateway:
            with pytest.raises(Unreachable) as caught:
                async with gateway.socket():
                    pass
        return str(caught.value)

    api.answer = Answer({}, 307, {"Location": f"{api.url}/elsewhere"})
    assert "redirect" in asyncio.run(refusal(api.url)) and len(api.received) == 1
    with socket.create_server(("127.0.0.1", 0)) as proxy, ThreadPoolExecutor() as threads:
        monkeypatch.setenv("https_proxy", f"http://me:sesame@127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        proxy.settimeout(20)
        said = threads.submit(asyncio.run, refusal(api.url.replace("http", "https"), use_proxy_variables=True))
        with proxy.accept()[0] as connection:
            head = connection.recv(65536)
            connection.sendall(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
    assert head.startswith(b"CONNECT") and b"Proxy-Authorization: Basic" in head and b"tbk_device" not in head
    assert "407" in said.result() and "sesame" not in said.result()


def test_devices_and_operations_are_listed_followed_and_removed(shell, admin, domain):
    assert "--base-url must be" in shell.error("connect", "zoo.json", "--base-url", "zoo.internal")
    with Device(admin, domain) as device:
        device.ready()
        tool, terms = f"device/{domain}/tools/later", {"mode": "mailbox", "ttlSeconds": 600, "idempotencyKey": "k"}
        first = shell.json("call", tool, "--delivery", "mailbox", "--ttl", "600", "--idempotency-key", "k")
        assert queued(admin.call(f"/{tool}", {"~delivery": terms})) == first
        second = queued(admin.call(f"/{tool}", MAILBOX))
        [row] = [line.split() for line in shell.run("device", "ls").stdout.splitlines() if line.startswith(domain)]
        assert (row[1], row[-3:]) == ("online", ["3", "2", f"device/{domain}"])
        ok(device.complete(device.claim(), "result_unknown"))
        shown = shell.run("operation", "get", first["operationId"], "--wait", "5")
        assert json.loads(shown.stdout)["state"] == "result_unknown" and "may have taken effect" in shown.stderr
        assert "never ran" in shell.run("operation", "cancel", second["operationId"]).stdout
        listed = shell.json("operation", "ls", "--device", domain, "--state", "cancelled")
        assert [each["operationId"] for each in listed] == [second["operationId"]]
        shell.run("device", "rm", domain)
        assert device.receive()["error"]["reason"] == "unmounted"


def test_queued_writes_survive_kills_of_either_side_and_none_runs_twice(tmp_path):
    """`python -m benchmarks.devices kills` is the long form, on both databases."""
    with Kills(tmp_path, None, seed=1) as run:
        run.kill("device")
        run.kill("service")
        assert run.outcomes()["succeeded", 1] >= 10
