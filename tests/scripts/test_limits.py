"""A script that goes too far is stopped, and harms nobody else."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPConnection

import psutil
import pytest

from tests.support.api import Answer
from tests.support.hosted import Hosted
from tests.support.server import Server, eventually, ok, refused, scope
from tests.support.steps import audit

LIMITS = {
    "script_cpu_seconds": 0.3,
    "script_bytes": 20_000_000,
    "script_calls": 12,
    "script_calls_at_once": 3,
    "script_output_bytes": 11,
    "script_workers": 2,
    "caller_scripts": 1,
    "caller_bytes": 1_000_000,
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Hosted(tmp_path_factory.mktemp("scripts") / "home", **LIMITS) as hosted:
        yield hosted


def sandboxes(process=None):
    found = []
    for child in psutil.Process(process).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found += [child] if child.name() == "monty" else []
    return found


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def started(client, code):
    """A connection that has asked for a run, and can hang up."""
    connection = HTTPConnection(client.url.removeprefix("http://"))
    connection.request("POST", "/catalog/run", json.dumps({"code": code}), {"authorization": f"Bearer {client.key}"})
    return connection


@pytest.mark.parametrize(
    ("code", "setting"),
    [
        ("while True: pass", "SCRIPT_CPU_SECONDS"),
        ("while True:\n    try:\n        while True: pass\n    except BaseException: pass", "SCRIPT_CPU_SECONDS"),
        ("while True: 7 ** 10**7", "SCRIPT_CPU_SECONDS"),
        ("x = []\nwhile True: x.append('a' * 100_000)", "SCRIPT_BYTES"),
        ("'a' * 10**10", "SCRIPT_BYTES"),
        ("x = [1]\nfor _ in range(40): x = [x, x]\nx", "MAX_REPLY_BYTES"),
        ("['a' * 100_000] * 100_000", "MAX_REPLY_BYTES"),
        ("x = []\nfor _ in range(300): x = [x]\nx", "MAX_NESTING"),
    ],
)
def test_a_limit_stops_the_script_and_names_its_setting(run, code, setting):
    response = run(f"print('begun')\nawait call(DELETE, {{'petId': '1'}})\n{code}")
    refused(response, 400, "invalid_argument")
    details = response.json()["details"]
    assert (details["setting"], details["output"], details["callCount"]) == (f"SPECBRIDGE_{setting}", "begun\n", 1)
    assert ok(run("1 + 1"))["result"] == 2


def test_time_runs_out_while_a_script_waits(server, run, release):
    ok(run("'Starts the worker'"))
    with server.changed(script_seconds=3):
        response = run("print('begun')\nawait call(DELETE, {'petId': 'slow'})")
    assert refused(response, 400, "invalid_argument").startswith("Line 2: The script's time is over the limit")
    details = response.json()["details"]
    assert (details["output"], details["calls"][0]["outcome"]) == ("begun\n", "cancelled")


def test_a_flood_of_calls_ends_at_the_limit_even_if_it_catches_everything(api, run):
    response = run("while True:\n    try: await call(LIST)\n    except BaseException: pass")
    assert refused(response, 400, "invalid_argument").startswith("Line 2: The number of the script's calls is over")
    assert len(api.received) == 12
    assert "SCRIPT_CALLS" in run("import asyncio\nawait asyncio.gather(*[call(LIST) for _ in range(10**4)])").text
    assert len(api.received) == 12


def test_only_so_many_calls_run_at_once(api, run, release):
    code = "import asyncio\nawait asyncio.gather(*[call(GET, {'petId': 'slow'}) for _ in range(10)])"
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, code)
        eventually(lambda: len(api.received) >= 3)
        time.sleep(0.2)
        assert len(api.received) == 3
        release.set()
        assert ok(running.result())["result"] == [{}] * 10


def test_calls_that_a_script_left_waiting_are_not_made(api, run, release):
    code = """import asyncio
try: await asyncio.gather(*[call(GET, {'petId': name}) for name in ['absent'] + ['slow'] * 9])
except RuntimeError: pass"""
    ran = ok(run(code))
    assert (ran["calls"], ran["notes"]) == (3, ["The script ended before 7 more of its calls were made."])


def test_output_is_cut_between_characters(run):
    ran = ok(run("for _ in range(1000): print('éé')\n'done'"))
    assert (ran["result"], ran["output"]) == ("done", "éé\néé\n\n[4989 more bytes were printed]")


def test_replies_that_a_script_has_read_no_longer_count_against_its_caller(agent, api, pets, run):
    api.answer = Answer("x" * 600_000)
    connection = started(agent, run.written("import time\nfor _ in range(4): await call(LIST)\ntime.sleep(60)"))
    eventually(lambda: len(api.received) == 4)
    assert len(ok(agent.call(pets.tools["GET /pets"]))) == 600_000
    connection.sock.setblocking(False)
    with pytest.raises(BlockingIOError):
        connection.sock.recv(1)
    connection.close()


def test_a_caller_that_leaves_stops_its_script_and_its_calls(admin, agent, api, run, release):
    connection = started(agent, run.written("while True:\n  try: await call(GET, {'petId': 'slow'})\n  except: pass"))
    eventually(lambda: api.received)
    connection.close()
    eventually(lambda: len(audit(admin, keyId=agent.key_id, outcome="cancelled")) == 2)
    assert (ok(run("1"))["result"], len(api.received)) == (1, 1)


def test_a_caller_has_only_its_share_of_the_workers(admin, agent, api, domain, run, release, monkeypatch):
    second, third = (admin.holder(scope(f"apis/{domain}/**")) for _ in range(2))
    waiting = "await call(GET, {'petId': 'slow'})"
    with ThreadPoolExecutor(4) as pool:
        running = [pool.submit(run, waiting) for _ in range(3)]
        eventually(lambda: api.received)
        running.append(pool.submit(run, waiting, second))
        eventually(lambda: len(api.received) == 2)
        monkeypatch.setattr("app.runtime.script_workers.LONGEST_WAIT", 0.1)
        assert "SPECBRIDGE_CALLER_SCRIPTS" in refused(run("1"), 429, "rate_limited")
        assert "SPECBRIDGE_SCRIPT_WORKERS" in refused(run("1", third), 429, "rate_limited")
        release.set()
        assert [ok(each.result())["calls"] for each in running] == [1] * 4


def test_workers_leave_when_idle(run, monkeypatch, home):
    monkeypatch.setattr("app.runtime.script_workers.IDLE_SECONDS", 1)
    before = sandboxes()
    with Hosted(home) as hosted:
        ok(run("1", hosted.admin))
        [sandbox] = set(sandboxes()) - set(before)
        worker = sandbox.parent()
        eventually(lambda: has_ended(sandbox) and has_ended(worker))
        assert ok(run("2", hosted.admin))["result"] == 2


def test_the_sandbox_comes_with_the_first_script_and_goes_with_a_loop_whose_caller_left(home):
    with Server(home, script_cpu_seconds=600) as server:
        service = psutil.Process(server.process.pid)
        assert sandboxes(service.pid) == []
        ok(server.admin.call("/catalog/run", code="1"))
        assert not any("monty" in mapped.path for mapped in service.memory_maps())
        [sandbox] = sandboxes(service.pid)
        assert sandbox.nice() > os.nice(0) or sandbox.nice() == 19
        connection = started(server.admin, "while True: pass")
        eventually(lambda: sandbox.cpu_times().user > 0.2)
        assert ok(server.admin.call("/catalog/run", code="2"))["result"] == 2
        connection.close()
        eventually(lambda: has_ended(sandbox))
